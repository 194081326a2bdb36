"""Writes the first inputs of each fuzz target to FOLDER/TARGET/.

usage: PYTHONPATH=tests python3 tests/fuzz/seeds.py FOLDER
"""
import sys
from pathlib import Path

from support import etm, samples, tracepoints
from support.assembly import assemble
from support.command import ROOT
from support.gdb import packet

CONFIG = b'# comment\n[record]\ncpus = 0,3-5\nfilter = "filter main" ; why\n[daemon]\nsink: etr\n'
REQUESTS = [
    "qSupported", "?", "g", "m10000190,8", "Hg0", "Hc-1", "Ta2", "Z0,10000158,4", "bc", "bs",
    "vCont;s:a2;c", "z0,10000158,4", "c", "qOffsets", "qXfer:threads:read::0,100",
    "qXfer:libraries-svr4:read::0,100", f"vFile:open:{b'/usr/local/bin/orders'.hex()},0,0",
    "vFile:fstat:0", "vFile:pread:0,40,0", "QStartNoAckMode"]


def packed(files):
    """As fuzz_unpack() reads them."""
    return files.get("data", b"") + b"".join(
        f"\n==== {name}\n".encode() + data for name, data in files.items() if name != "data")


def all_of(*groups):
    return {name: packed(make()) for group in groups for name, make in group.items()}


def engine_seeds():
    """A byte of flags, 128 bytes of code for 0x1000, and an unformatted stream."""
    code = assemble("main: bl leaf\n.back: cbz x0, main\n svc 0\n.end: blr x1\n isb\n eret\n"
                    "leaf: ret", address=0x1000)
    call = etm.atoms("EE") + etm.address(code.back, bits=9)
    stream = (etm.start(code.main, tid=7, ticks=5) + call + etm.atoms("E") + call + etm.atoms("N")
              + etm.exception(etm.CALL, code.end) + etm.timestamp(9, size=1)
              + etm.resume(code.end, tid=8) + etm.atoms("E") + etm.exact_match(1) + etm.OVERFLOW)
    return {str(flags): bytes([flags]) + code.code.ljust(128, b"\0") + stream * 2
            for flags in range(8)}


def seeds():
    known = [value for value in vars(tracepoints).values()
             if isinstance(value, tracepoints.Tracepoint)]
    return {
        "perf": all_of(samples.RECORDINGS),
        "snapshot": all_of(samples.SNAPSHOTS),
        "dump": {name: b"\0" + data for name, data in all_of(samples.DUMPS).items()},
        "decode": all_of(samples.RECORDINGS, samples.SNAPSHOTS, samples.DUMPS),
        "engines": engine_seeds(),
        "code": {"a64": samples.program().path.read_bytes(),
                 "shared": assemble("main: bl puts\nret", shared=True).path.read_bytes(),
                 "thumb": assemble("main: bx lr", isa="t32", lines=True).path.read_bytes(),
                 "kallsyms": samples.KALLSYMS.encode()},
        "tracing": {point.name.replace(":", "-"): tracepoints.tracing_data([point])
                    for point in known},
        "debug": {"requests": b"".join(map(packet, REQUESTS)) + b"\3"},
        "config": {"small": CONFIG,
                   **{path.name: path.read_bytes() for path in ROOT.glob("configs/*/*.conf")}},
    }


if __name__ == "__main__":
    for target, inputs in seeds().items():
        folder = Path(sys.argv[1]) / target
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in inputs.items():
            (folder / name).write_bytes(data)
