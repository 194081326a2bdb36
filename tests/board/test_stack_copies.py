"""Whole stacks after gaps, and crashes, from a real kernel's copies of registers and stacks."""
import re

import pytest

from support.command import of_type
from support.positions import LAST, assert_same_as_unindexed, at_times, indexes
from support.recorder import DATA, Recorder, small_etr_board
from support.story import folded

ROUNDS = 1500000
# The C library's own functions have no symbols.
TRUE_STACK = re.compile(r"nested;(_start;__libc_start_main;(libc[^;]+;)main;sort;qsort_r;"
                        r"(libc[^;]+;)+compare"
                        r"|(libc[^;]+;){2}beside);spin(;leaf)?")


@pytest.fixture
def small(boards, program, cstrace, backend):
    board = small_etr_board(boards)
    board.install(program("nested", "-fomit-frame-pointer", "-pthread"))
    recorder = Recorder(board, cstrace, backend)
    recorder.needs_all_of_perf()
    return recorder


def share_of_whole_stacks(cstrace):
    """Of the instructions in the busy loop. Every stack that claims to be whole must be true."""
    busy = {stack: count for stack, count in folded(cstrace, DATA).items() if ";spin" in stack}
    whole = [stack for stack in busy if "[unknown]" not in stack]
    assert [stack for stack in whole if not TRUE_STACK.fullmatch(stack)] == []
    return sum(busy[stack] for stack in whole) / sum(busy.values())


@pytest.mark.parametrize("options", ["--buffer-size 1M", "--sample 5ms/20ms"])
def test_stacks_are_whole_after_gaps_and_in_windows(board, program, cstrace, backend, options):
    board.install(program("nested", "-fomit-frame-pointer", "-pthread"))
    board.run(f"cstrace record --backend {backend} {options} -- nested {ROUNDS}")
    assert cstrace.json("report", DATA)["account"]["instructions"] < 2 * ROUNDS * 11
    assert share_of_whole_stacks(cstrace) > 0.7


def test_starting_in_the_middle_changes_no_stack_event_or_gap(board, program, cstrace):
    board.install(program("nested", "-fomit-frame-pointer", "-pthread"))
    board.run(f"cstrace record --backend sysfs --buffer-size 1M --events sched,faults "
              f"-- nested {ROUNDS}")
    times = [item["time"] for item in cstrace.items(DATA, view="events") if item["type"] == "gap"]
    commands = at_times(min(times), max(times))
    # The shortest stretches may lie within a drain, and then there is nothing to show.
    filled = [command for command in commands
              if cstrace.run("report", DATA, *command[-2:], status=(0, 1)).returncode == 0]
    assert len(filled) >= 2
    for command in *LAST, *filled, ("report", "--view", "sleep", *commands[0][-2:]):
        assert_same_as_unindexed(cstrace, DATA, command)
    assert indexes(cstrace)


def test_a_running_process_gets_its_callers_unless_the_copies_are_left_out(
        board, program, recorder, cstrace):
    recorder.needs_all_of_perf()
    board.install(program("nested", "-fomit-frame-pointer", "-pthread"))
    recorder.shell(f"""
        stand_aside
        SECRET=hunter2 taskset -c {recorder.cpu_list} nested 10000000000 & busy=$!
        await '[ $(ls /proc/$busy/task | wc -l) = 2 ]'
        await '[ $(cut -d" " -f14 /proc/$busy/stat) -gt 5 ]'
        {recorder.command} --pid $busy --duration 50ms
        {recorder.command} --pid $busy --duration 50ms --stack-copy 0 -o without.data
        kill $busy""")
    assert share_of_whole_stacks(cstrace) > 0.7
    assert all("[unknown]" in stack for stack in folded(cstrace, "without.data"))
    assert b"hunter2" in (board.folder / DATA).read_bytes()
    assert b"hunter2" not in (board.folder / "without.data").read_bytes()


def ending_of(cstrace):
    items = cstrace.items(DATA, "--last", 3, view="calls")
    frames = [frame["function"] for frame in of_type(items, "backtrace")[-1]["frames"]]
    assert frames[-1] == "_start"
    telling = "[unknown]", "store", "abort", "end", "compare", "sort", "main"
    return [name for name in frames if name in telling], [
        (item["name"], item["fault_address"], item["handled"]) for item in of_type(items, "signal")]


@pytest.mark.parametrize("ending, innermost, signal", [
    ("store", "store", ("SIGSEGV", "0x1018", False)),
    ("handler", "store", ("SIGSEGV", "0x1018", True)),
    ("call", "[unknown]", ("SIGSEGV", "0x40", False)),
    ("abort", "abort", ("SIGABRT", None, False)),
])
def test_a_snapshot_ends_at_the_first_fatal_signal(small, cstrace, ending, innermost, signal):
    small.run(f"--snapshot --buffer-size 32K -- nested 200000 {ending} && exit 1; true")
    assert ending_of(cstrace) == ([innermost, "end", "compare", "sort", "main"], [signal])


def test_a_snapshot_can_pass_over_a_fault_that_the_program_handles(small, cstrace):
    small.run("--snapshot --ignore-handled --buffer-size 32K "
              "-- nested 200000 survive || [ $? = 134 ]")
    frames, signals = ending_of(cstrace)
    assert (frames[0], signals[-1]) == ("abort", ("SIGABRT", None, False))


def snapshot_as_user(boards, program, command):
    board = small_etr_board(boards)
    if not board.perf_shares_sinks():
        pytest.skip("this kernel's perf interface is for root alone")
    board.install(program("nested", "-fomit-frame-pointer", "-pthread"))
    board.run("echo 2 >/proc/sys/kernel/perf_event_paranoid")
    # A user's copies come from a timer alone, so the sink must hold several of its periods.
    board.run(f"""as-user cstrace record --snapshot --buffer-size 512K -o /tmp/user.data \\
                  -- {command} || mv /tmp/user.data {DATA}""")


def test_a_user_gets_whole_stacks_and_the_signal(boards, program, cstrace):
    snapshot_as_user(boards, program, f"nested {ROUNDS} store")
    assert share_of_whole_stacks(cstrace) > 0
    assert cstrace.run("decode", DATA, "--last", 1).stdout.endswith(" got SIGSEGV\n")


def test_a_users_trace_goes_on_after_a_full_sink_on_cpu_0(boards, program, cstrace):
    """There Linux 6.1 leaves the event on, and starts it again with no room in its ring."""
    snapshot_as_user(boards, program, f"taskset -c 0 nested {ROUNDS} nap")
    assert any("end;spin" in stack for stack in folded(cstrace, DATA))
    assert "the sink was busy" not in cstrace.run("report", DATA).stderr
