"""Writes a recording that is nearly all sideband: threads that sleep in system calls."""
import array
import sys
from pathlib import Path

from bench.tracegen.emulate import ROOT
from bench.tracegen.generate import CPUS, FIRST_PID, START_NS, Trace

sys.path.append(str(ROOT / "tests"))
from support import etm, tracepoints  # type: ignore[import]  # noqa: E402
from support.assembly import assemble  # type: ignore[import]  # noqa: E402
from support.perf_data import PerfData  # type: ignore[import]  # noqa: E402

THREADS_PER_CPU = 8
TURN_NS = 10_000
ROUND_NS = THREADS_PER_CPU * TURN_NS
ROUNDS_PER_BLOCK = 100  # as the recorder does, it writes a while of one CPU, then of the next
RECORDS_PER_TURN = 4
NANOSLEEP = 101


def one_round(perf: PerfData, cpu: int, tids: range) -> bytes:
    first = len(perf.records)
    for turn, tid in enumerate(tids):
        time = START_NS + turn * TURN_NS
        perf.switch(tid, out=False, time=time, cpu=cpu)
        perf.sample(tracepoints.SYS_EXIT, tid, time=time + 1000, cpu=cpu, id=NANOSLEEP)
        perf.sample(tracepoints.SYS_ENTER, tid, time=time + 8000, cpu=cpu, id=NANOSLEEP)
        perf.switch(tid, out=True, time=time + 9000, cpu=cpu)
    records = b"".join(perf.records[first:])
    del perf.records[first:]
    return records


def repeated(round_: bytes, first: int) -> bytes:
    """A block of rounds, each with its times moved on."""
    words = array.array("Q", round_)
    block = words * ROUNDS_PER_BLOCK
    for at, word in enumerate(words):
        if 0 <= word - START_NS < ROUND_NS:
            start = word + first * ROUND_NS
            block[at::len(words)] = array.array(
                "Q", range(start, start + ROUNDS_PER_BLOCK * ROUND_NS, ROUND_NS))
    return block.tobytes()


def busy(folder: Path, records: int) -> Trace:
    """Only the first turn is traced. A file that is already in `folder` is used again."""
    trace = Trace(folder / f"busy-{records}.data", 1, 0)
    if trace.path.exists():
        return trace
    code = assemble("main: svc 0\n.after: b main")
    perf = PerfData(cpu_wide=True, exact_time=True, cpus=CPUS)
    for pid in range(FIRST_PID, FIRST_PID + len(CPUS) * THREADS_PER_CPU):
        perf.process(pid, code, time=START_NS - 1000)
    rounds = [one_round(perf, cpu, range(first, first + THREADS_PER_CPU)) for cpu, first
              in zip(CPUS, range(FIRST_PID, 2 * FIRST_PID, THREADS_PER_CPU))]
    count = records // (len(CPUS) * THREADS_PER_CPU * RECORDS_PER_TURN)
    for first in range(0, count, ROUNDS_PER_BLOCK):
        perf.records += [repeated(round_, first) for round_ in rounds]
    perf.chunk({CPUS[0]: etm.start(code.main, FIRST_PID, ticks=START_NS + 2000)
                + etm.exception(etm.CALL, code.after) + etm.timestamp(START_NS + 7000)},
               time=START_NS + (count + ROUNDS_PER_BLOCK) * ROUND_NS)
    perf.write(trace.path)
    return trace
