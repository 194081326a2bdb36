"""Each trigger of the daemon, and `record --snapshot`: what is in the recording that they leave."""
import re

import pytest

from support.command import addresses, gap_reasons, of_type
from support.daemon import BUFFER, Daemon
from support.programs import BARE, assert_same_flow, in_bare_text, single_step, symbols
from support.stock_perf import perf

LONG = 400  # a size of work that fills the sink several times


@pytest.fixture
def crash(board, program):
    board.install(program("crash", *BARE))
    return program("crash", *BARE)


# Works without end on CPU 4, with naps that leave the test some time on a loaded machine.
BUSY = "steps 10 4wnl >/dev/null & busy=$!\n"


def assert_ends_in_the_crash(cstrace, recording, pid, crash):
    """`crash s` stores to an unmapped address. The reference run ends with that instruction."""
    expected = single_step(crash, "s")
    items = [item for item in cstrace.items(recording) if item.get("tid") == int(pid)]
    assert (items[-1]["type"], int(items[-1]["address"], 16)) == ("exception", expected[-1])
    assert_same_flow(in_bare_text(addresses(items)), expected[:-1])
    calls = cstrace.run("decode", recording, "--pid", pid, "--last", 40).stdout
    assert re.search(r"halve.*\bmain\b.*\b_start\b", calls, re.DOTALL), calls


def test_a_watched_crash_is_the_threads_last_item_though_another_cpu_is_busy(daemon, steps, crash):
    daemon.start("watch = cra*")
    pid, busy = daemon.shell(BUSY + """
        await 'cstrace ctl status | grep -q about'
        taskset -c 3 crash s & pid=$!
        wait $pid || true
        dumped 1; kill $busy; echo $pid $busy""").stdout.split()
    assert daemon.dumps() == ["cstrace-000001-crash.data"]
    dump = daemon.folder / daemon.dumps()[0]
    assert_ends_in_the_crash(daemon.cstrace, dump, pid, crash)
    assert daemon.flow_of(busy, dump)
    assert f"SIGSEGV in crash (pid {pid}, tid {pid})" in daemon.cstrace.run("info", dump).stdout
    assert dump.stat().st_mode & 0o777 == 0o600


def test_a_crash_is_dumped_while_its_core_dump_still_holds_off_the_exit(daemon, crash):
    daemon.start("watch = /usr/local/bin/crash")
    pid = daemon.shell("""
        printf '#!/bin/sh\\nread -r line </tmp/gate\\n' >/tmp/keeper; chmod +x /tmp/keeper; gate
        cd /proc/sys/kernel; echo '|/tmp/keeper' >core_pattern; echo 1 >core_pipe_limit
        taskset -c 3 crash s & pid=$!
        dumped 1
        echo core >core_pattern; echo 0 >core_pipe_limit
        grep -q crash /proc/$pid/maps; echo >&3; echo $pid""").stdout.strip()
    assert_ends_in_the_crash(daemon.cstrace, daemon.folder / daemon.dumps()[0], pid, crash)


def test_only_a_deadly_signal_in_a_watched_process_is_a_crash(daemon, crash):
    daemon.start("watch = sh", "dump-interval = 0")
    daemon.shell("""
        crash s || true
        sh -c 'trap : SEGV; kill -SEGV $$'
        sh -c 'kill -TERM $$' || true
        sh -c 'kill -ABRT $$' || true
        dumped 1""")
    assert daemon.end() == 0
    assert len(daemon.dumps()) == 1
    assert re.search(r"SIGABRT in sh .* on CPU 2, which is not traced", daemon.log())


@pytest.mark.parametrize("trigger, recording", [
    ("cstrace ctl dump", "cstrace.data"),
    ("kill -USR2 $daemon; dumped 1", "dumps/cstrace-000001-signal.data"),
], ids=["ctl", "SIGUSR2"])
def test_a_dump_has_old_processes_code_though_their_files_are_gone(
        daemon, steps, trigger, recording):
    """One began before the daemon, one before the sink's oldest byte, and one has just died.

    Each works for more than the 4 KiB between two syncs.
    """
    start = """
        cp $(which steps) /tmp/{0}; mkfifo /tmp/{0}.in
        /tmp/{0} 5 {1}prwwwwwwwwwwwwwwwwpr <>/tmp/{0}.in >/tmp/{0}.out & echo $!
        await 'has_lines /tmp/{0}.out 1'; cstrace ctl status >/dev/null 2>&1 || true; rm /tmp/{0}
        """
    pids = daemon.shell(start.format("before", 3)).stdout.split()
    daemon.start()
    pids += daemon.shell(
        start.format("early", 4) + f"steps {LONG} 5w" + start.format("dead", 5) + f"""
        for name in before early dead; do
            printf x >/tmp/$name.in; await "has_lines /tmp/$name.out 2"
        done
        kill -9 $!; wait $! || true
        {trigger}""").stdout.split()
    work = symbols(steps)["work"]
    expected = [address for address in single_step(steps, 5, "w") if address in work]
    for pid in pids:
        flow = [address for address in daemon.flow_of(pid, recording) if address in work]
        assert_same_flow(flow[-len(expected):], expected)
    assert "wrapped" in gap_reasons(daemon.cstrace.items(recording))


@pytest.mark.parametrize("probe", ["auto", "breakpoint"])
@pytest.mark.parametrize("flags", [BARE, ("-pie", "-nostdlib", "-ffreestanding")],
                         ids=["fixed", "movable"])
def test_a_call_of_a_named_function_is_dumped(daemon, program, probe, flags):
    built = program("steps", *flags)
    daemon.board.install(built)
    daemon.start("function = nap@/usr/local/bin/steps", f"probe = {probe}")
    pid = daemon.shell(f"""
        gate; steps {LONG} 3wprnr <&3 >/tmp/out & pid=$!
        await 'has_lines /tmp/out 1'; cstrace ctl status | grep -q ' 0 written'
        printf x >&3; dumped 1; echo $pid""").stdout.strip()
    dump = daemon.folder / "cstrace-000001-call.data"
    assert f"call of nap in steps (pid {pid}" in daemon.cstrace.run("info", dump).stdout
    calls = daemon.cstrace.run("decode", dump, "--pid", pid, "--last", 99).stdout
    assert re.search(r"halve.*read_byte", calls, re.DOTALL), calls
    has_uprobes = daemon.board.has("/sys/bus/event_source/devices/uprobe")
    assert daemon.status()["functions"][0]["probe"] == (
        "uprobe" if probe == "auto" and has_uprobes else "breakpoint")


def test_other_code_at_a_breakpoints_address_is_no_call(daemon, steps):
    daemon.shell("cp $(which steps) /tmp/twin")
    daemon.start("function = work@/tmp/twin", "probe = breakpoint")
    pid = daemon.shell("steps 1 3w; /tmp/twin 1 3wnn & wait $!; dumped 1; echo $!").stdout.strip()
    assert f"call of work in twin (pid {pid}," in daemon.log()
    assert daemon.status()["dumps"]["skipped"] == 0


def test_a_snapshot_keeps_the_last_moments_before_the_exit(daemon, steps):
    daemon.shell(f"cstrace record --backend {daemon.backend} --buffer-size {BUFFER} --snapshot "
                 f"-- steps {LONG} 3w")
    items = daemon.cstrace.items("cstrace.data")
    flow, whole = addresses(items), single_step(steps, LONG, "3w")
    assert set(gap_reasons(items)) == {"wrapped"} and BUFFER < len(flow) < len(whole)
    assert_same_flow(flow, whole[-len(flow):])


def test_a_snapshot_ends_at_a_childs_crash_though_the_command_goes_on(daemon, steps, crash):
    done = daemon.shell(BUSY + f"""
        cstrace record --backend {daemon.backend} --buffer-size {BUFFER} --snapshot -- sh -c '
            taskset -c 3 crash s & echo $!; wait; sleep 0.2; steps {LONG} w; exit 7'""", status=7)
    assert "kept the last moments before SIGSEGV in crash" in done.stderr
    assert_ends_in_the_crash(daemon.cstrace, "cstrace.data", done.stdout.strip(), crash)


def test_an_unprivileged_users_snapshot_ends_in_the_crash(board, cstrace, crash):
    Daemon(board, cstrace, "perf").shell("""
        echo 2 >/proc/sys/kernel/perf_event_paranoid
        as-user cstrace record --snapshot -- crash s""", status=128 + 11)
    pid = of_type(cstrace.items("cstrace.data"), "range")[0]["pid"]
    assert_ends_in_the_crash(cstrace, "cstrace.data", pid, crash)


def test_stock_perf_reads_a_dump_with_its_events(board, cstrace, steps):
    daemon = Daemon(board, cstrace, "auto")
    daemon.start(record=["events = syscalls", "cpus = 3"])
    pid = daemon.shell("steps 5 3w & wait $!; echo $!; cstrace ctl dump").stdout.strip()
    text = perf(board.folder, "script", "-f", "-i", "cstrace.data", "--no-itrace", "--pid", pid)
    assert re.search(rf"steps +{pid} .*sys_enter: NR 172 ", text)  # getpid
    assert daemon.status()["backend"] == "sysfs"


def test_a_name_cannot_forge_a_line_of_the_log(daemon, crash):
    daemon.start("watch = *")
    daemon.shell("""name=$(printf '/tmp/x\\nforged'); cp $(which crash) "$name"
                    taskset -c 3 "$name" s || true; dumped 1""")
    assert "forged" in daemon.log() and "\nforged" not in daemon.log()
