"""The real gdb steps through recordings."""
import re
import subprocess

import pytest

from support import etm, samples, small_run
from support.assembly import assemble
from support.command import ROOT
from support.emulated import compile_program, executed
from support.encoder import encode
from support.gdb import (debug, functions_in, gdb_arguments, line_in, outputs_of, packet, places_in,
                         replies_in, walk)
from support.hostile import hostile_recording
from support.perf_data import one_thread
from support.story import KERNEL, Story

CRASH = ROOT / "tests/data/crash.data"
SOURCE = """
#include <stdlib.h>
static volatile int total;
static const char greeting[] = "hello";
__attribute__((noipa)) static void add(int amount)
{
    total += amount;
}
__attribute__((always_inline)) static inline void add_twice(int amount)
{
    add(amount);
    add(amount + 1);
}
static int compare(const void *a, const void *b) { return *(const char *)a - *(const char *)b; }
int main(void)
{
    char letters[] = "trace";
    add_twice(greeting[total]);
    qsort(letters, 5, 1, compare);
    add(letters[0]);
    return 0;
}
"""
LOOP = """
main:   bl      leaf
.back:  nop
.again: b       main
leaf:   nop
.leave: ret
caller: svc     0
.after: nop
.done:  nop
"""


@pytest.fixture
def real(tmp_path):
    """A recording of a program with the C library, and the addresses of its stepped run."""
    program = compile_program(SOURCE)
    ran = executed(program)
    (tmp_path / "program.c").write_text(SOURCE)
    return one_thread(tmp_path, program, encode(program, ran)), ran, program


def test_stepping_either_way_gives_the_single_stepped_run(cstrace, real):
    path, ran, program = real
    count = len(ran) - 1 - ran.index(program.main)
    _, back, forth = debug(cstrace, path, walk("reverse-stepi", count), walk("stepi", count))
    assert count > 500
    assert places_in(back)[::-1] == ran[-count - 1:]
    # Forwards, gdb takes an exclusive load and its store in one step.
    atomic = [place for name, start in program.labels.items() if name.startswith("__aarch64_")
              for place in range(start, start + 64, 4)]
    steps, wanted = ([place for place in flow if place not in atomic]
                     for flow in (places_in(forth), ran[-count - 1:]))
    assert steps[:len(wanted)] == wanted and set(steps[len(wanted):]) <= {ran[-1]}


def test_a_breakpoint_stops_at_each_pass_either_way(cstrace, real):
    path, ran, program = real
    passes = ran.count(program.compare)
    *_, back, forth = debug(cstrace, path, "break *compare", walk("reverse-continue", passes + 1),
                            walk("continue", passes + 1))
    assert places_in(back) == [ran[-1], *[program.compare] * passes, ran[0]]
    assert places_in(forth) == [ran[0], *[program.compare] * passes, ran[-1]]


def test_lines_are_stepped_either_way(cstrace, real):
    moves = {
        "reverse-continue": "add(letters[0]);", "step": "total += amount;", "finish": "return 0;",
        "reverse-next": "add(letters[0]);", "reverse-next ": "qsort(letters, 5, 1, compare);",
        "next": "add(letters[0]);", "next ": "return 0;", "reverse-step": "}",
        "reverse-finish": "add(letters[0]);"}
    outputs = debug(cstrace, real[0], "tbreak 20", *moves)
    assert list(map(line_in, outputs[2:])) == list(moves.values())


def test_a_backtrace_has_the_inlined_frames_and_their_source(cstrace, real):
    *_, backtrace, up, listing, code = debug(cstrace, real[0], "break add", "reverse-continue",
                                             "reverse-continue", "bt", "up", "list",
                                             "disassemble add")
    assert functions_in(backtrace) == ["add", "add_twice", "main"]
    assert line_in(up) == "add(amount + 1);" and "add(amount);" in listing and "\tret" in code


def test_only_code_and_constants_are_known_and_nothing_can_be_written(cstrace, real):
    *_, constant, variable, argument, register, store, move, pc = debug(
        cstrace, real[0], "break *add", "reverse-continue", "print greeting", "print total",
        "print amount", "print $x5", "set var *(char *)add = 0", "set var $pc = main", "print $pc")
    assert '"hello"' in constant
    assert "<unavailable>" in argument and "<unavailable>" in register
    assert "Cannot access memory" in variable and "Cannot access memory" in store
    assert "Could not write" in move and "<add>" in pc


def test_a_crash_has_its_signal_and_its_data_for_that_moment_only(cstrace):
    start, backtrace, value, _, earlier, again = debug(cstrace, CRASH, "bt", "print amount",
                                                       "reverse-stepi", "print $x1", "continue")
    assert "got SIGSEGV" in start and "received signal SIGSEGV" in again
    assert functions_in(backtrace)[:3] == ["charge", "bill", "main"]
    assert value.endswith("= 75") and "<unavailable>" in earlier


def test_each_thread_has_its_own_place_and_steps_by_itself(cstrace, tmp_path):
    story = Story(assemble(LOOP))
    first = story.start("main").run("leave")
    second = first.spawn(8, is_thread=True).at("main").run("leave back again")
    first.run("back again main leave").exception()
    second.exception()
    _, listing, _, first_steps, _, second_steps = debug(cstrace, story.write(tmp_path),
                                                        "info threads", "thread 1",
                                                        walk("reverse-stepi", 2), "thread 2",
                                                        walk("reverse-stepi", 2))
    assert re.findall(r'Thread (\d+) "prog"', listing) == ["7", "8"]
    assert places_in(first_steps) == [story[label] for label in ("leaf", "main", "again")]
    assert places_in(second_steps) == [story[label] for label in ("back", "leave", "leaf")]


def test_a_gap_stops_a_run_once_and_says_what_it_is(cstrace, tmp_path):
    story = Story(assemble(LOOP))
    story.start("main").run("leave back").lose_trace().at("leaf").run(
        "leave back again").exception()
    _, gap, start, gap_again, end = debug(cstrace, story.write(tmp_path), *["reverse-continue"] * 2,
                                          *["continue"] * 2)
    assert "a gap (overflow) comes before this" in gap
    assert "a gap (overflow) comes after this" in gap_again
    assert "the start of" in start and "the end of" in end


def test_steps_and_backtraces_go_through_the_kernel(cstrace, tmp_path):
    story = Story(
        assemble(LOOP), kernel=assemble("entry: bl serve\n.out_: eret\nserve: nop\n.served_: ret",
                                        address=KERNEL))
    story.start("caller").exception(etm.CALL).at("entry").run("served_ out_ after done").exception()
    _, steps, _, backtrace = debug(cstrace, story.write(tmp_path), walk("reverse-stepi", 5),
                                   "stepi 2", "bt")
    assert places_in(steps) == [
        story[label] for label in ("after", "out_", "served_", "serve", "entry", "caller")]
    assert functions_in(backtrace) == [
        "serve", "entry", "<signal handler called>", "caller", "[unknown]"]


@pytest.mark.parametrize("files",
                         [samples.DUMPS["dump-unformatted"], samples.SNAPSHOTS["snapshot-ete"]],
                         ids=["dump", "snapshot"])
def test_other_inputs_are_stepped_with_an_image(cstrace, tmp_path, files):
    ran = samples.run_addresses()
    _, steps, place = debug(cstrace, samples.write(files(), tmp_path / "in"),
                            walk("reverse-stepi", len(ran) - 1), "bt",
                            options=["--image", samples.program().path])
    assert places_in(steps)[::-1] == ran and functions_in(place) == ["main"]


@pytest.mark.parametrize("options, thread, label", [
    ([], 8, "out"), (["--pid", 7], 7, "out"), (["--pid", 7, "--time", "0.001"], 7, "main"),
    (["--call", "leaf:2"], 7, "leaf"), (["--call", "leaf:3"], 8, "leaf")])
def test_options_choose_where_it_starts(cstrace, tmp_path, options, thread, label):
    _, current, place = debug(cstrace,
                              small_run.two_processes().write(tmp_path), "thread", walk("", 0),
                              options=options)
    assert f"(Thread {thread})" in current and places_in(place) == [small_run.program()[label]]


def test_ctrl_c_stops_a_long_run(cstrace, tmp_path):
    code = assemble("main: nop\nb main")
    path = one_thread(tmp_path, code, etm.start(code.main, tid=7) + etm.atoms("E" * 24) * 1000000)
    # The run takes seconds, and the signal comes as soon as it has begun.
    interrupt = (
        "python import os, subprocess; "
        "gdb.events.cont.connect(lambda event, once=[1]: once and once.pop() and "
        "subprocess.Popen(['sh', '-c', 'sleep 0.1; kill -INT %d' % os.getpid()]))")
    *_, stop, step = debug(cstrace, path, interrupt, "reverse-continue", walk("reverse-stepi", 1))
    assert "SIGINT" in stop and "the start of" not in stop
    assert sorted(places_in(step)) == [code.main, code.main + 4]


def test_an_ide_can_start_the_server_from_its_own_gdb(cstrace, real):
    path, ran, program = real
    *_, backtrace, steps = outputs_of([
        "gdb-multiarch", program.path, *gdb_arguments([
            f"target remote | {cstrace.path} debug --server {path}", "break *add",
            "reverse-continue", "bt",
            walk("reverse-stepi", 5)])])
    last = len(ran) - 1 - ran[::-1].index(program.add)
    assert functions_in(backtrace) == ["add", "main"] and places_in(steps) == ran[last:last - 6:-1]


def test_a_bad_packet_gets_an_error_and_the_next_is_served(cstrace):
    bad = [
        "m", "m10", "mzz,4", "m10000000,0", "m" + "f" * 40 + ",4", "Hg777", "Hx", "vCont;q", "Z0,",
        "bx", "T", "M10000000,1:00", "G00", "P0=00", "X10000000,0:", "Z2,1000,4",
        "qXfer:threads:read::zz"]
    done = cstrace.run("debug", "--server", CRASH,
                       input=b"".join(map(packet, bad)) + b"$?#00" + packet("m10000000,4"))
    *errors, last = replies_in(done.stdout.encode())
    assert [error[0] for error in errors] == ["E"] * len(bad)
    assert last == b"\x7fELF".hex() and "-+$" in done.stdout


def test_the_server_gives_out_no_file_of_the_host(cstrace):
    done = cstrace.run("debug", "--server", CRASH,
                       input=packet(f"vFile:open:{str(CRASH).encode().hex()},0,0"))
    assert replies_in(done.stdout.encode()) == ["F-1,2"]


def test_names_stay_text(cstrace, tmp_path):
    (tmp_path / "in").mkdir()
    outputs = debug(cstrace, hostile_recording(tmp_path / "in"), "info threads", "info files",
                    "reverse-stepi 4", "bt")
    assert "<b>" in outputs[1] and "main" in outputs[-1]
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f]|^\[dump9", "\n".join(outputs), re.MULTILINE)


def test_a_script_in_a_recorded_file_is_not_run(cstrace, tmp_path):
    code = assemble(small_run.SOURCE + '.section .debug_gdb_scripts, "MS", %progbits, 1\n'
                    '.asciz "\\4script\\nprint(\'script\', \'ran\')"\n.text')
    (tmp_path / ".gdbinit").write_text("set auto-load safe-path /\n")
    by_itself = subprocess.run(
        ["gdb-multiarch", "-batch", "-iex", "set auto-load safe-path /", code.path],
        capture_output=True, text=True)
    done = cstrace.run("debug", small_run.recording(tmp_path, code), "--", "-batch", "-ex", "bt")
    assert "script ran" in by_itself.stdout
    assert "script ran" not in done.stdout and "main" in done.stdout


def test_a_missing_gdb_is_named_with_its_package(cstrace):
    assert "apt install gdb-multiarch" in cstrace.run("debug", CRASH, env={"PATH": "/nowhere"},
                                                      status=1).stderr
