"""A small input of each form, with all the parts that it can have: seeds for mutation and fuzzing.

Each sample is {file name: bytes}; the input is its file "data", or else the folder.
"""
import functools

from support import containers, etm, frames, perf_data, perf_file as pf, trailer, tracepoints
from support.assembly import assemble
from support.snapshot import Snapshot

KALLSYMS = ("ffff800008000000 T _text\nffff800008000010 T _stext\nffff800008000020 t helper\n"
            "ffff800008000040 T _etext\nffff800000900000 t probe\t[sensor]\n")
KERNEL_TEXT = 0xffff800008000000


@functools.cache
def program():
    return assemble("""
    main:   bl      leaf
    .back:  cbnz    x0, main
            svc     0
    .end:   blr     x1
    .after: b       main
    leaf:   ret
    .last:
    """, lines=True)


def run(tid=7, ticks=None):
    """Two calls of leaf, and a system call."""
    code = program()
    call = etm.atoms("EE") + etm.address(code.back)
    return (etm.start(code.main, tid, ticks) + call + etm.atoms("E") + call + etm.atoms("N")
            + etm.exception(etm.CALL, code.end))


def run_addresses():
    code = program()
    return [code.main, code.leaf, code.back] * 2 + [code.back + 4]


def busy_recording(**options):
    """Two threads on two CPUs, with every kind of sideband."""
    perf = perf_data.PerfData(cpu_wide=True, **options)
    perf.process(7, program(), time=100)
    perf.map_kernel(KERNEL_TEXT, 0x40)
    perf.fork(7, 8, thread=True)
    perf.hardware_id(0, frames.trace_id(0), sink=5)
    perf.run(7, 0, 200, 300, preempted=True)
    perf.run(8, 3, 210, 310)
    perf.run(7, 1, 320, 350)
    perf.sample(tracepoints.SYS_ENTER, 7, id=64, time=250)
    perf.sample(tracepoints.SYS_EXIT, 7, id=64, ret=-2, time=260)
    perf.sample("minor-faults", 8, chain=[perf_data.CONTEXT_USER, program().leaf], time=270, cpu=3)
    perf.chunk({0: run(7, 205), 3: run(8, 215)}, time=400)
    perf.fork(7, 9, time=410)
    perf.run(9, 4, 420, 500)
    perf.chunk({4: run(9, 425) + etm.OVERFLOW + run(9, 450)}, flags=perf_data.TRUNCATED, time=600)
    perf.lost(1)
    perf.exit(8)
    perf.list_build_id(program().path, program().build_id)
    return perf


def own_recording():
    perf = busy_recording()
    perf.trailer += [
        trailer.fact("recorder", "cstrace"), trailer.cpu(0), trailer.cpu(1, traceable=False),
        trailer.target(7), trailer.clock_pair(100, 100, 10**9), trailer.loss(400, 405),
        trailer.pause(401, 405), trailer.chunk_span(100, 400), trailer.chunk_span(405, 600),
        trailer.address_filter("filter main"), trailer.note("hello"),
        trailer.kernel_text(KERNEL_TEXT, bytes(0x40)), trailer.kernel_symbols(KALLSYMS),
        trailer.code(program())]
    return perf


def per_thread(flags=0, **options):
    perf = perf_data.PerfData(**options)
    containers.thread_map(perf, 7)
    perf.process(7, program())
    for _ in range(2):
        perf.chunk(run() if flags & perf_data.RAW else {0: run()}, flags=flags)
    return perf


def simpleperf():
    perf = busy_recording(version=0)
    text = KALLSYMS.encode()
    containers.split_record(perf, containers.KERNEL_SYMBOLS,
                            len(text).to_bytes(4, "little") + text, piece=101)
    containers.meta_info(perf, simpleperf_version="1", event_type_info="cs-etm,8,0")
    del perf.features[pf.FEATURE_TRACING_DATA]
    return perf


def snapshot(form="coresight", **core):
    shot = Snapshot()
    shot.core(0, program(), **core)
    shot.core(1, program())
    shot.device("stm", "trace_source", "STM", {"STMTCSR(0x3A0)": 0x200005})
    shot.device("ptm", "trace_source", "PTM1.1", {"ETMCR": 0, "ETMTRACEIDR": 0x21})
    shot.device("etm3", "trace_source", "ETM3.5", {"ETMCR": 0, "ETMTRACEIDR": 0x22})
    old_sync = bytes(5) + b"\x80"
    shot.buffer(frames.frames((0x10, run()), (0x12, run()), (0x20, b"\xff" * 11 + b"\x0f\x0f\x03"),
                              (0x21, old_sync + b"\x08\x00\x00\x40\x00\x20\x84"),
                              (0x22, old_sync + b"\x08\x20\x00\x00\x40\x00\x84"))
                if form == "coresight" else run(),
                ["etm_0", "etm_1", "stm", "ptm", "etm3"][:5 if form == "coresight" else 1],
                form=form)
    texts = {name: "".join(f"[{title}]\n" + "".join(f"{k}={v}\n" for k, v in items.items())
                           for title, items in sections.items()).encode()
             for name, sections in shot.ini.items()}
    return {**texts, **shot.files}


def killed():
    return dict(zip(("data", "data.part"), containers.unfinished(own_recording(), told=5)))


def several_files():
    perf = busy_recording()
    moved, perf.records[1:4] = perf.records[1:4], []
    return {"data": bytes(perf), "data.0": b"".join(moved)}


def framed():
    return frames.interleaved({0x10: run(), 0x16: run()})


RECORDINGS = {
    "cstrace": lambda: {"data": bytes(own_recording())},
    "killed": killed,
    "cpu-wide": lambda: {"data": bytes(busy_recording(exact_time=True))},
    "per-thread": lambda: {"data": bytes(per_thread())},
    "trbe": lambda: {"data": bytes(per_thread(perf_data.RAW, registers=etm.ETE))},
    "snapshot-mode": lambda: {"data": bytes(per_thread(snapshot=True))},
    "pipe": lambda: {"data": containers.piped(busy_recording())},
    "zstd": lambda: {"data": bytes(containers.compress(busy_recording(), piece=500))},
    "several-files": several_files,
    "simpleperf": lambda: {"data": bytes(simpleperf())},
}
SNAPSHOTS = {
    "snapshot": snapshot,
    "snapshot-ete": lambda: snapshot("source_data", registers=etm.ETE),
}
DUMPS = {
    "dump": lambda: {"data": framed()},
    "dump-tpiu": lambda: {"data": frames.through_port(framed())},
    "dump-unformatted": lambda: {"data": run()},
}


def write(files, folder):
    """Returns the path of the input."""
    folder.mkdir(exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder / "data" if "data" in files else folder
