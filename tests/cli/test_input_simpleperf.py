"""What only Android's simpleperf writes, and modules as Android links them."""
import struct
import subprocess

import pytest

from support import containers, etm, frames, perf_file as pf
from support.command import addresses, gap_reasons, spans
from support.flow import decode
from support.perf_data import PerfData
from support.samples import program, run, run_addresses

OLD_FILES, FILES, BRANCH_LIST, FIRST_RECORDS = 128, 132, 133, 134
MODULE_AT = 0xffff800001000000


def zstd_frame(data):
    return containers.ZSTD_HEADER + containers.zstd_stored(data) + b"\1\0\0"  # the last block


def compress_trace(perf, edit=lambda frame: frame):
    for index, record in enumerate(perf.records):
        if record[:4] == struct.pack("<I", pf.AUXTRACE):
            frame = edit(zstd_frame(record[48:]))
            perf.records[index] = record[:8] + struct.pack("<Q", len(frame)) + record[16:48] + frame
    return perf


def take_first_records(perf, count, compressed):
    """Moves the last records to the section that `simpleperf record -a` has for them."""
    first = b"".join(perf.records[-count:])
    del perf.records[-count:]
    perf.features[FIRST_RECORDS] = (containers.compressed_record(zstd_frame(first)) if compressed
                                    else first)


@pytest.mark.parametrize("system_wide, compressed", [(False, True), (True, False), (True, True)],
                         ids=["-z", "-a", "-a -z"])
def test_compressed_trace_and_the_processes_that_ran_already(cstrace, tmp_path, system_wide,
                                                             compressed):
    perf = PerfData(cpu_wide=True, config=etm.CONTEXT_IDS)
    perf.comm(7, "running", time=0)
    perf.map(7, program(), time=0)
    if system_wide:
        take_first_records(perf, 2, compressed)
    for cpu in 0, 3, 0:
        perf.chunk({cpu: run()}, cpu=cpu)
    if compressed:
        containers.compress(compress_trace(perf))
    flow = decode(cstrace, perf.write(tmp_path))
    assert (addresses(flow.items), flow.gap_reasons) == (run_addresses() * 3, [])
    assert cstrace.json("info", "perf.data")["threads"][0]["name"] == "running"


def test_corrupt_compressed_trace_is_a_gap_and_spares_the_rest(cstrace, tmp_path):
    perf = PerfData()
    perf.process(7, program())
    perf.chunk({0: run()})
    perf.chunk({0: run()})
    edits = iter([lambda frame: frame[:6] + b"\7" * 9, lambda frame: frame])
    items = cstrace.items(compress_trace(perf, lambda frame: next(edits)(frame)).write(tmp_path))
    assert addresses(items) == run_addresses() and "damaged" in gap_reasons(items)


def test_compressed_trace_that_expands_without_end_is_refused(cstrace, tmp_path):
    perf = PerfData()
    perf.chunk(frames.frames((0x10, run())))
    bomb = containers.ZSTD_HEADER + containers.zstd_repeated(0) * 100_000
    path = compress_trace(perf, lambda _: bomb).write(tmp_path)
    assert "beyond the limit" in cstrace.run("info", path, status=1).stderr


def test_a_file_of_branch_counts_says_why_it_has_no_trace(cstrace, tmp_path):
    perf = PerfData()
    perf.features[FIRST_RECORDS], perf.features[BRANCH_LIST] = b"", b"counts"
    assert "--decode-etm" in cstrace.run("decode", perf.write(tmp_path), status=1).stderr


def android_module(folder, align, imports):
    """Its PLT comes first. `probe`, 8 bytes into .text, calls `leaf` and returns."""
    calls = "".join(f"bl import{index}\n" for index in range(imports))
    (folder / "fan.s").write_text(f"""
        .section .plt, "ax", %nobits; .skip 1
        .section .text.ftrace_trampoline, "ax", %nobits; .skip 1
        .section .code, "ax"; .balign {align}
        .type leaf, %function; .type probe, %function
leaf:   nop; ret; .size leaf, 8
probe:  bl leaf; ret; .size probe, 8
{calls}""")
    for command in (["as", "fan.s", "-o", "fan.ko"], ["objcopy", "-R", ".text", "fan.ko"],
                    ["objcopy", "--rename-section", ".code=.text", "fan.ko"]):
        subprocess.run(["aarch64-linux-gnu-" + command[0], *command[1:]], cwd=folder, check=True)


def module_recording(text):
    perf = PerfData(kernel=True)
    perf.comm(7, "insmod")
    perf.map_kernel(MODULE_AT, 0x8000, "/lib/modules/fan.ko", offset=0)
    perf.chunk({0: etm.start(text + 8, 7, el=1) + etm.atoms("EE") + etm.address(text + 12)
                + etm.atoms("E")})
    return perf


def assert_module_ran(cstrace, path, text):
    flow = decode(cstrace, path, "--image", "fan.ko")
    assert spans(flow.items) == [(text + 8, text + 12), (text, text + 8), (text + 12, text + 16)]
    assert (flow.turns("symbol"), flow.gap_reasons) == (["probe", "leaf", "probe"], [])


@pytest.mark.parametrize("imports, offset", [(3, 0x1000), (400, 0x2000)])
def test_code_lies_after_as_many_pages_as_the_plt_needs(cstrace, tmp_path, imports, offset):
    android_module(tmp_path, 4096, imports)
    text = MODULE_AT + offset
    assert_module_ran(cstrace, module_recording(text).write(tmp_path), text)


@pytest.mark.parametrize("evidence", ["kallsyms", "files", "old files", None])
def test_code_that_is_not_page_aligned_lies_where_the_recording_says(cstrace, tmp_path, evidence):
    android_module(tmp_path, 4, 3)
    text, path = MODULE_AT + 0x6c, b"/lib/modules/fan.ko"
    perf = module_recording(text)
    if evidence == "kallsyms":
        symbols = f"{text:x} t leaf\t[fan]\n".encode()
        containers.split_record(perf, containers.KERNEL_SYMBOLS,
                                struct.pack("<I", len(symbols)) + symbols)
    elif evidence == "files":  # of `probe`: path, type, address, {offset in memory}
        file = bytes([0x0a, len(path)]) + path + b"\x10\x01\x18\x08\x3a\x02\x08\x74"
        perf.features[FILES] = struct.pack("<I", len(file)) + file
    elif evidence == "old files":
        file = path + b"\0" + struct.pack("<IQIQI2sQ", 1, 8, 1, 0, 4, b"f", 0x74)
        perf.features[OLD_FILES] = struct.pack("<I", len(file)) + file
    if evidence:
        assert_module_ran(cstrace, perf.write(tmp_path), text)
    else:
        said = cstrace.run("decode", perf.write(tmp_path), "--image", "fan.ko", status=1).stderr
        assert "cannot be laid out" in said
