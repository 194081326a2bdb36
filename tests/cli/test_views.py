"""The plain views of `cstrace decode`, as text and as JSON."""
import re

import pytest

from support import etm, frames, small_run
from support.assembly import assemble
from support.command import addresses, of_type, spans
from support.emulated import compile_program, executed
from support.encoder import encode
from support.perf_data import PerfData, one_thread
from support.snapshot import Snapshot


@pytest.fixture
def code():
    return small_run.program()


def lines(cstrace, path, view, *args, **options):
    """The view's lines, with runs of spaces made one."""
    done = cstrace.run("decode", path, "--view", view, *args, **options)
    return [" ".join(line.split()) for line in done.stdout.splitlines()]


def branches(cstrace, path, *args):
    return [(int(branch["from"], 16), branch["to"] and int(branch["to"], 16))
            for branch in of_type(cstrace.items(path, *args, view="branches"), "branch")]


def test_ranges_show_their_size_function_and_file(cstrace, tmp_path):
    assert lines(cstrace, small_run.recording(tmp_path), "ranges") == [
        "CPU 0 program[7] " + rest for rest in (
            "400000..400008 2 main (program)",
            "400014..40001c 2 leaf (program)",
            "400008..400010 2 main+0x8 (program)",
            "400004..400008 1 main+0x4 (program)",
            "400014..40001c 2 leaf (program)",
            "400008..400010 2 main+0x8 (program)",
            "400010..400014 1 main+0x10 (program)",
            "-- exception: call, returns to 400014 leaf")]


def test_a_range_in_json_has_the_promised_fields(cstrace, tmp_path, code):
    items = cstrace.items(small_run.recording(tmp_path))
    assert spans(items) == code.spans(small_run.RANGES)
    assert items[2] == {
        "type": "range", "source": 0, "trace_id": 0x10, "cpu": 0, "pid": 7, "tid": 7, "time": None,
        "start": "0x400008", "end": "0x400010", "insns": 2, "isa": "A64",
        "symbol": "main", "offset": 8, "file": str(code.path)}
    assert [item["type"] for item in items[-2:]] == ["exception", "account"]


def test_times_are_seconds_in_text_and_nanoseconds_in_json(cstrace, tmp_path):
    path = small_run.two_processes().write(tmp_path)
    shown = lines(cstrace, path, "ranges")
    assert shown[0].startswith("0.001000000 CPU 0 first[7] 400000..")
    assert shown[8].startswith("0.002000000 CPU 3 second[8] 400000..")
    assert cstrace.items(path)[0]["time"] == 1_000_000


def test_branches_are_the_taken_ones_with_their_targets(cstrace, tmp_path):
    assert lines(cstrace, small_run.recording(tmp_path), "branches") == [
        "CPU 0 program[7] " + rest for rest in (
            "call 400004 main+0x4 -> 400014 leaf",
            "return 400018 leaf+0x4 -> 400008 main+0x8",
            "cond 40000c main+0xc -> 400004 main+0x4",
            "call 400004 main+0x4 -> 400014 leaf",
            "return 400018 leaf+0x4 -> 400008 main+0x8",
            "-- exception: call, returns to 400014 leaf")]


def test_a_branch_in_json_names_both_ends(cstrace, tmp_path, code):
    branch = cstrace.items(small_run.recording(tmp_path), view="branches")[2]
    assert branch == {
        "type": "branch", "source": 0, "trace_id": 0x10, "cpu": 0, "pid": 7, "tid": 7, "time": None,
        "kind": "jump", "conditional": True,
        "from": "0x40000c", "from_symbol": "main", "from_offset": 12, "from_file": str(code.path),
        "to": "0x400004", "to_symbol": "main", "to_offset": 4, "to_file": str(code.path)}


def test_a_branch_keeps_its_target_among_timestamps_and_other_threads(cstrace, tmp_path, code):
    perf = PerfData(cpu_wide=True, exact_time=True)
    perf.process(7, code)
    perf.process(8, code)
    perf.chunk({0: small_run.packets(code, 7, 1000), 3: small_run.packets(code, 8, 1050)},
               time=5000)
    found = of_type(cstrace.items(perf.write(tmp_path), view="branches"), "branch")
    for tid in 7, 8:
        assert [(int(b["from"], 16), int(b["to"], 16)) for b in found if b["tid"] == tid] == \
            code.spans("loop-leaf leave-back test-loop loop-leaf leave-back")


def test_an_interrupt_right_after_a_branch_tells_its_target(cstrace, tmp_path, code):
    packets = etm.start(code.main, tid=7) + etm.atoms("E") + etm.exception(etm.IRQ, code.leaf)
    assert branches(cstrace, one_thread(tmp_path, code, packets)) == [(code.loop, code.leaf)]


@pytest.mark.parametrize("between", [b"", etm.OVERFLOW + etm.sync()], ids=["filter", "overflow"])
def test_a_target_is_not_guessed_across_a_break(cstrace, tmp_path, code, between):
    packets = (etm.start(code.leaf, tid=7) + etm.atoms("E") + between + etm.resume(code.back, 7)
               + etm.atoms("N"))
    assert branches(cstrace, one_thread(tmp_path, code, packets)) == [(code.leave, None)]


def test_a_branch_into_missing_code_has_its_target_and_then_the_gap(cstrace, tmp_path, code):
    packets = etm.start(code.leaf, tid=7) + etm.atoms("E") + etm.address(0x900000) + etm.atoms("E")
    branch, gap = cstrace.items(one_thread(tmp_path, code, packets), view="branches")[:2]
    assert (branch["to"], branch["to_symbol"], gap["reason"]) == ("0x900000", None, "no-image")


def test_a_branch_into_another_file_names_it(cstrace, tmp_path, code):
    library = assemble("helper: ret", shared=True, name="libhelp.so").moved(0x7f0000000)
    perf = PerfData()
    perf.process(7, code, library)
    perf.chunk({0: etm.start(code.leaf, tid=7) + etm.atoms("E") + etm.address(library.helper)
                + etm.atoms("E")})
    assert lines(cstrace, perf.write(tmp_path), "branches")[0].endswith(
        f"-> {library.helper:x} helper (libhelp.so)")


def test_one_library_at_two_addresses_shows_each(cstrace, tmp_path):
    library = small_run.program(shared=True)
    first, second = library.moved(0x10000000), library.moved(0x20000000)
    perf = PerfData(cpu_wide=True, exact_time=True)
    perf.process(7, first)
    perf.process(8, second)
    perf.chunk({0: small_run.packets(first, 7, 1000), 3: small_run.packets(second, 8, 2000)},
               time=5000)
    assert spans(cstrace.items(perf.write(tmp_path))) == \
        first.spans(small_run.RANGES) + second.spans(small_run.RANGES)


def test_insns_are_disassembled(cstrace, tmp_path):
    assert lines(cstrace, small_run.recording(tmp_path), "insns")[1:6] == [
        "CPU 0 program[7] " + rest for rest in (
            "400004 main+0x4 bl #0x400014",
            "400014 leaf nop",
            "400018 leaf+0x4 ret",
            "400008 main+0x8 subs x0, x0, #1",
            "40000c main+0xc b.ne #0x400004")]


def test_only_the_insns_view_needs_capstone(cstrace, tmp_path):
    for major in 4, 5, 6:
        (tmp_path / f"libcapstone.so.{major}").touch()
    path, broken = small_run.recording(tmp_path), {"LD_LIBRARY_PATH": str(tmp_path)}
    assert cstrace.items(path, env=broken) == cstrace.items(path)
    said = cstrace.run("decode", path, "--view", "insns", env=broken, status=1).stderr
    assert "cannot disassemble" in said and "install the package libcapstone" in said


def test_thumb_insns_have_their_own_sizes(cstrace, tmp_path):
    code = assemble("main: nop\n.wide: add.w r0, r1, r2\n.stop: b main", isa="t32")
    path = one_thread(tmp_path, code, etm.start(code.main, tid=7, thumb=True) + etm.atoms("E"))
    found = of_type(cstrace.items(path, view="insns"), "insn")
    assert [(int(insn["address"], 16), insn["text"].split()[0]) for insn in found] == \
        [(code.main, "nop"), (code.wide, "add.w"), (code.stop, "b")]


SOURCE = """int twice(int x)
{
    return 2 * x;
}

int main(void)
{
    return twice(0);
}
"""


@pytest.fixture
def compiled(tmp_path):
    """A C program's true addresses, and a recording of them."""
    (tmp_path / "program.c").write_text(SOURCE)
    program = compile_program('#line 1 "/proc/self/cwd/program.c"\n' + SOURCE, "-O0")
    truth = executed(program)
    return truth, one_thread(tmp_path, program, encode(program, truth))


def test_every_view_agrees_with_a_single_stepped_run(cstrace, compiled):
    truth, path = compiled
    assert addresses(cstrace.items(path)) == truth
    insns = of_type(cstrace.items(path, view="insns"), "insn")
    assert [int(insn["address"], 16) for insn in insns] == truth
    leaps = [(start, end) for start, end in branches(cstrace, path) if end != start + 4]
    assert leaps == [(start, end) for start, end in zip(truth, truth[1:]) if end != start + 4]


def test_source_lines_come_before_their_instructions(cstrace, compiled):
    shown = [line.split(" ", 3)[3] for line in lines(cstrace, compiled[1], "insns", "--source")]
    assert [int(line.split()[0].split(":")[1]) for line in shown
            if line.startswith("program.c:")] == [7, 8, 2, 3, 4, 9]
    assert re.match(r"\w+ twice\+0x8 ldr", shown[shown.index("program.c:3 // return 2 * x;") + 1])
    insns = of_type(cstrace.items(compiled[1], "--source", view="insns"), "insn")
    assert {insn["line"] for insn in insns if insn["symbol"] == "twice"} == {2, 3, 4}


def test_source_without_debug_information_says_so(cstrace, tmp_path):
    done = cstrace.run("decode", small_run.recording(tmp_path), "--view", "insns", "--source")
    assert "no source lines were found" in done.stderr


def test_packets_have_their_offsets_names_and_bytes(cstrace, tmp_path, code):
    found = of_type(cstrace.items(small_run.recording(tmp_path), view="packets"), "packet")
    assert [(packet["offset"], packet["packet"]) for packet in found[:3]] == \
        [(0, "I_ASYNC"), (12, "I_TRACE_INFO"), (15, "I_TRACE_ON")]
    assert bytes.fromhex("".join(packet["bytes"] for packet in found)) == small_run.packets(code)
    assert lines(cstrace, small_run.recording(tmp_path), "packets")[2].startswith(
        "CPU 0 0x10 15 04 I_TRACE_ON")


def test_events_need_no_code(cstrace, tmp_path, code):
    (tmp_path / "dump.bin").write_bytes(frames.frames((0x10, small_run.packets(code))))
    items = cstrace.items("dump.bin", view="events")
    assert [(c["exception_level"], c["context_id"]) for c in of_type(items, "context")] == [(0, 7)]
    assert [(e["name"], e["address"]) for e in of_type(items, "exception")] == \
        [("call", hex(code.end))]
    assert hex(code.back) in [item["address"] for item in of_type(items, "address")]
    text = "\n".join(lines(cstrace, "dump.bin", "events"))
    assert "-- context: EL0, non-secure, AArch64, context ID 7" in text
    assert "-- at 400008" in text and "-- exception: call, returns to 400014" in text


def test_a_snapshot_has_no_column_of_threads(cstrace, tmp_path, code):
    snapshot = Snapshot()
    snapshot.core(0, code)
    snapshot.buffer({0: small_run.packets(code)})
    assert lines(cstrace, snapshot.write(tmp_path / "s"), "ranges")[0] == \
        "etm_0 400000..400008 2 cpu_0_0.bin"


@pytest.mark.parametrize("length", [63, 64, 65, 300_000])
def test_a_name_of_any_length_is_shown_whole(cstrace, tmp_path, length):
    name = "f" * length
    code = assemble(f"{name}: b {name}")
    path = one_thread(tmp_path, code, etm.start(code[name], tid=7) + etm.atoms("EEEE"))
    assert lines(cstrace, path, "branches")[:3] == \
        [f"CPU 0 program[7] jump 400000 {name} -> 400000 {name}"] * 3


def test_more_instructions_than_the_cache_holds_are_all_shown(cstrace, tmp_path):
    count = 70_000
    code = assemble(f"main:\n.rept {count - 1}\nnop\n.endr\nb main")
    path = one_thread(tmp_path, code, etm.start(code.main, tid=7) + etm.atoms("EE"))
    assert [int(line.split()[3], 16) for line in lines(cstrace, path, "insns")] == \
        2 * list(range(code.main, code.main + 4 * count, 4))


def test_the_kernels_events_stand_in_their_places_with_their_durations(cstrace, tmp_path):
    shown = lines(cstrace, small_run.with_kernel(tmp_path), "events", "--tid", "7")
    assert re.search(r"exception: call.*\n0.000001200 CPU 0 program\[7\] nanosleep.* <3.2 us>\n"
                     r"0.000001300 .* <3.0 us>\n0.000004500 .* trace on\n"
                     r".* exception: data-fault.*\n.* minor-fault at 0x5000", "\n".join(shown))


def test_min_duration_keeps_the_slow_events_and_the_gaps(cstrace, tmp_path):
    items = cstrace.items(small_run.with_kernel(tmp_path), "--tid", "7", "--min-duration", "3.1us",
                          view="events")
    assert [item["type"] for item in items] == ["syscall", "gap", "account"]


def test_last_shows_the_final_ranges_and_then_the_backtrace(cstrace, tmp_path, code):
    packets = (etm.start(code.main, tid=7) + etm.atoms("EE") + etm.address(code.back)
               + etm.atoms("EE") + etm.exception(etm.DATA_FAULT, code.leave))
    path = one_thread(tmp_path, code, packets)
    items = cstrace.items(path, "--last", 3)
    assert spans(items) == code.spans("loop-back leaf-leave")
    assert [item["type"] for item in items[2:]] == ["exception", "backtrace", "account"]
    assert [frame["function"] for frame in items[3]["frames"]][:2] == ["leaf", "main"]
    assert branches(cstrace, path, "--last", 3) == [(code.loop, code.leaf)]
    insns = of_type(cstrace.items(path, "--last", 3, view="insns"), "insn")
    assert [int(insn["address"], 16) for insn in insns] == [code.loop, code.leaf]
