"""Writes recordings of a process with many live mappings."""
import sys
from pathlib import Path

from bench.tracegen.emulate import ROOT
from bench.tracegen.generate import FIRST_PID

sys.path.append(str(ROOT / "tests"))
from support import etm  # type: ignore[import]  # noqa: E402
from support.assembly import assemble  # type: ignore[import]  # noqa: E402
from support.perf_data import PerfData  # type: ignore[import]  # noqa: E402
from support.story import MMAP, Story  # type: ignore[import]  # noqa: E402

FIRST_ADDRESS = 0x7000_0000_0000
SPACING = 0x10000
READ_WRITE, ANONYMOUS = 3, 0x22


def touched(folder: Path, count: int) -> Path:
    """It maps each page, faults on it, and unmaps none."""
    story = Story(assemble("main: nop\n.call: svc 0\nnop\n.store: str x0, [x1]\nb main"))
    thread = story.start("main")
    for address in range(FIRST_ADDRESS, FIRST_ADDRESS + count * SPACING, SPACING):
        thread.run("call").syscall(MMAP, (0, 4096, READ_WRITE, ANONYMOUS), address)
        thread.run("store").fault(address)
    return Path(story.write(folder / f"touched-{count}.data"))


def executed(folder: Path, count: int) -> Path:
    """It has one library at many addresses, and runs each copy."""
    library, perf = assemble("entry: nop\nret", shared=True), PerfData()
    copies = [library.moved(FIRST_ADDRESS + index * SPACING) for index in range(count)]
    perf.process(FIRST_PID, *copies)
    perf.chunk({0: b"".join(etm.start(copy.entry, FIRST_PID) + etm.atoms("E") for copy in copies)})
    return Path(perf.write(folder / f"executed-{count}.data"))
