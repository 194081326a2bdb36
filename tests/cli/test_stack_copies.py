"""Copies of stacks give the frames from before a gap, and a crash its signal and address."""
import subprocess

import pytest

from support import etm, trailer
from support.assembly import assemble
from support.command import of_type
from support.story import STACK, Story, folded

SIGILL, SIGABRT, SIGSEGV = 4, 6, 11
NOT_MAPPED, BY_TKILL = 1, -6
SAVES_LINK = ".cfi_startproc; str x30, [sp, -16]!; .cfi_def_cfa_offset 16; .cfi_offset x30, -16"

# No function keeps a frame pointer.
CODE = f"""
first:      .cfi_startproc; .cfi_undefined x30
            bl      main
.in_first:  .cfi_endproc
main:       {SAVES_LINK}
            bl      serve
.in_main:   bl      serve
.later:     .cfi_endproc
serve:      {SAVES_LINK}
.loop:      bl      leaf
.in_serve:  cbz     x0, .loop
.bad_call:  blr     x1
.after_bad: ret
            .cfi_endproc
leaf:       .cfi_startproc
            nop
.in_leaf:   ret
            .cfi_endproc
no_tables:  bl      serve
.in_bare:   nop
handler:    {SAVES_LINK}
.handling:  nop
.handled:   ret
            .cfi_endproc
restorer:   mov     x8, 139
            svc     0
"""
BELOW_SERVE = ("in_main", 0, "in_first", 0)
WHOLE = {"first;main;serve": 3, "first;main;serve;leaf": 3}
CUT = {"[unknown];serve": 3, "[unknown];serve;leaf": 3}


@pytest.fixture
def story():
    return Story(assemble(CODE))


@pytest.fixture
def stacks(cstrace, tmp_path, story):
    return lambda: {stack.removeprefix("prog;"): count
                    for stack, count in folded(cstrace, story.write(tmp_path)).items()}


def in_leaf(story):
    """A thread that is found in serve, and interrupted in its second call of leaf."""
    return story.start("loop").run("in_leaf in_serve loop in_leaf").exception()


def test_a_copy_completes_what_ran_before_it(story, stacks):
    in_leaf(story).copy_stack(*BELOW_SERVE, x30="in_serve")
    assert stacks() == WHOLE


def test_each_stretch_of_trace_gets_its_own_callers(story, stacks):
    thread = in_leaf(story).copy_stack(*BELOW_SERVE,
                                       x30="in_serve").run("in_serve").lose_trace(10**6)
    thread.at("loop").run("in_leaf").exception().copy_stack("in_bare", 0, x30="in_serve")
    assert stacks() == {"first;main;serve": 3, "first;main;serve;leaf": 4,
                        "[unknown];no_tables;serve": 1, "[unknown];no_tables;serve;leaf": 1}


@pytest.mark.parametrize("words, changes", [
    (BELOW_SERVE, dict(x30="in_main")),
    (BELOW_SERVE, dict(pc="leaf")),
    (BELOW_SERVE, dict(after=-10**6)),
    (("loop", 0, "in_first", 0), {}),
    ((0x1234, 0), {}),
    ((), {}),
], ids=["another caller", "another place", "another time", "after no call", "no code", "no stack"])
def test_a_copy_that_does_not_fit_adds_no_frame(story, stacks, words, changes):
    thread = in_leaf(story)
    thread.copy_stack(*words, **{"x30": "in_serve",
                                 **changes}).story.wait(2 * 10**6 * ("after" in changes))
    assert stacks() == CUT


def test_a_copy_that_ends_early_leaves_the_rest_unknown(story, stacks):
    in_leaf(story).copy_stack("in_main", 0, x30="in_serve")
    assert stacks() == {"[unknown];main;serve": 3, "[unknown];main;serve;leaf": 3}


def test_a_signed_return_address_is_followed(story, stacks):
    in_leaf(story).copy_stack(story["in_main"] | 0x2b << 48, 0, "in_first", 0, x30="in_serve")
    assert stacks() == WHOLE


def test_unwinding_passes_through_a_signal_frame(story, stacks):
    registers = [0] * 30 + ["in_serve", STACK + 16 + 312 + 33 * 8, "leaf"]
    story.start("handling").run("handled").exception().copy_stack(
        "restorer", 0, *[0] * (312 // 8), *registers, *BELOW_SERVE)
    assert stacks() == {"first;main;serve;leaf;handler": 1}


def test_a_call_that_is_open_at_the_copy_is_still_seen_whole(cstrace, tmp_path, story):
    in_leaf(story).copy_stack(*BELOW_SERVE,
                              x30="in_serve").run("in_serve loop in_leaf in_serve").exception()
    items = cstrace.items(story.write(tmp_path), view="calls")
    assert [(item["depth"], item["by"], item["instructions"]) for item in of_type(items, "exit")
            if item["function"] == "leaf"] == [(2, "return", 2), (2, "return", 2), (3, "return", 2)]


def last(cstrace, path, *options):
    return cstrace.run("decode", path, "--last", 2, *options).stdout.splitlines()


@pytest.mark.parametrize("timed", [True, False])
def test_last_names_the_signal_below_a_whole_backtrace(cstrace, tmp_path, timed):
    story = Story(assemble(CODE), timed=timed)
    thread = story.start("loop").run("in_leaf in_serve bad_call")
    story.programs[0].labels["nothing"] = 0x40
    thread.run("nothing").exception(etm.INSTRUCTION_FAULT)
    thread.signal(SIGSEGV, NOT_MAPPED, *BELOW_SERVE, x30="after_bad")
    lines = last(cstrace, story.write(tmp_path))
    assert "instruction-fault" in lines[1]
    assert lines[2:] == [
        "final backtrace of prog[7]:", "  #0  [unknown]", "  #1  serve+0xc in program",
        "  #2  main+0x4 in program", "  #3  first+0x0 in program",
        "prog[7] got SIGSEGV at 40, fault address 0x40 (not mapped)"]


ACCESSES = {
    "ldr x0, [x1]": 0x1000,
    "str w0, [x1, 24]": 0x1018,
    "ldr q0, [x1, 32]": 0x1020,
    "ldrb w0, [x1, 4095]": 0x1fff,
    "ldur x0, [x1, -8]": 0xff8,
    "ldr x0, [x1, -8]!": 0xff8,
    "ldr x0, [x1], 8": 0x1000,
    "ldr x0, [x1, x2]": 0x1003,
    "ldrh w0, [x1, x2, lsl 1]": 0x1006,
    "ldr w0, [x1, w3, sxtw 2]": 0xffc,
    "ldrb w0, [x1, w3, uxtw]": 0x100000fff,
    "ldr q0, [x1, x2, lsl 4]": 0x1030,
    "ldrsw x0, [x1, 8]": 0x1008,
    "stp x29, x30, [sp, -32]!": STACK - 32,
    "ldp w4, w5, [x1, 8]": 0x1008,
    "ldp q0, q1, [x1, -32]": 0xfe0,
    "ldp x4, x5, [x1], 16": 0x1000,
    "ldpsw x4, x5, [x1, 8]": 0x1008,
    "stnp d0, d1, [x1, 16]": 0x1010,
    "ldaxr w0, [x1]": 0x1000,
    "ldadd x2, x0, [x1]": 0x1000,
    "ld1 {v0.16b}, [x1], 16": 0x1000,
    "ldapur x0, [x1, 3]": 0x1003,
    "dc zva, x1": 0x1000,
    "add x0, x1, 8": None}


@pytest.mark.parametrize("snapshot, callers", [(True, "first;main"), (False, "[unknown]")])
def test_a_gap_after_a_crash_hides_nothing_in_a_snapshot(cstrace, tmp_path, snapshot, callers):
    story = Story(assemble(CODE), snapshot=snapshot)
    thread = story.start("loop").run("in_leaf in_serve loop in_leaf").exception()
    story.wait(30 * 10**6)
    thread.signal(SIGABRT, BY_TKILL, *BELOW_SERVE, x30="in_serve")
    story.wait(10**6)
    thread.encoder.put(etm.timestamp(story.time))
    thread.lose_trace()
    assert folded(cstrace, story.write(tmp_path)) == {
        f"prog;{callers};serve": 3, f"prog;{callers};serve;leaf": 3}


def test_the_fault_address_follows_from_the_instruction_and_the_registers(cstrace, tmp_path):
    story = Story(
        assemble("main: nop\n" + "".join(f".at{i}: {text}\n" for i, text in enumerate(ACCESSES))))
    thread = story.start("main").run("at0").exception(etm.DATA_FAULT)
    for i in range(len(ACCESSES)):
        thread.signal(SIGSEGV, NOT_MAPPED, pc=f"at{i}", x1=0x1000, x2=3, x3=0x55ffffffff)
    signals = of_type(cstrace.items(story.write(tmp_path), "--last", 1, view="calls"), "signal")
    assert dict(zip(ACCESSES, (item["fault_address"] for item in signals))) == {
        text: address and hex(address) for text, address in ACCESSES.items()}


@pytest.mark.parametrize("view", ["calls", "branches"])
@pytest.mark.parametrize("number, code, options, said", [
    (SIGABRT, BY_TKILL, {}, "SIGABRT at {0:x} leaf+0x4 (sent by a process)"),
    (SIGSEGV, BY_TKILL, {}, "SIGSEGV at {0:x} leaf+0x4 (sent by a process)"),
    (SIGILL, 1, dict(has_handler=True),
     "SIGILL at {0:x} leaf+0x4, fault address {0:#x} (undefined instruction); it has a handler"),
])
def test_the_thread_that_got_the_signal_comes_last(cstrace, tmp_path, story, view, number, code,
                                                   options, said):
    in_leaf(story).signal(number, code, *BELOW_SERVE, x30="in_serve", **options)
    story.start("loop", tid=8, cpu=3).run("in_leaf").exception()
    lines = last(cstrace, story.write(tmp_path), "--view", view)
    assert [line for line in lines if "backtrace" in line][-1] == "final backtrace of prog[7]:"
    assert lines[-1] == "prog[7] got " + said.format(story["in_leaf"])
    assert not any("got SIG" in line for line in last(cstrace, story.write(tmp_path), "--tid", 8))


def test_a_signal_from_the_exit_status_claims_no_thread(cstrace, tmp_path, story):
    in_leaf(story)
    story.perf.trailer.append(trailer.signal(story.time, 7, -1, SIGSEGV, 0))
    assert last(cstrace, story.write(tmp_path))[-1] == "the process of prog[7] got SIGSEGV"


def test_a_frame_in_a_stripped_file_has_the_address_that_addr2line_takes(cstrace, tmp_path):
    full = assemble(CODE, lines=True)
    stripped = full.copy(tmp_path / "stripped")
    subprocess.run(["aarch64-linux-gnu-strip", stripped.path], check=True)
    story = Story(stripped)
    in_leaf(story).copy_stack(*BELOW_SERVE, x30="in_serve")
    addresses = [
        line.split("stripped+")[1] for line in last(cstrace, story.write(tmp_path)) if "#" in line]
    assert addresses == [hex(at) for at in (full.in_leaf, full.loop, full.in_main - 4, full.first)]
    names = subprocess.check_output(["aarch64-linux-gnu-addr2line", "-fe", full.path, *addresses],
                                    text=True)
    assert names.splitlines()[::2] == ["leaf", "serve", "main", "first"]


def test_a_filtered_function_has_its_first_call_counted(cstrace, tmp_path, story):
    story.perf.trailer.append(trailer.address_filter("leaf"))
    thread = story.start("leaf")
    for _ in range(3):
        thread.at("leaf").run("in_leaf in_serve")
    thread.at("leaf").run("in_leaf").exception()
    rows = cstrace.json("report", story.write(tmp_path))["functions"]
    assert [row["calls"] for row in rows if row["name"] == "leaf"] == [4]
