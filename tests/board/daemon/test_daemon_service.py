"""The daemon as a service: its control, clients, limits, configuration and care of the board."""
import shutil

import pytest

from support.board import PMU
from support.command import ROOT, gap_reasons, of_type
from support.daemon import BUFFER, SOCKET, Daemon
from support.programs import assert_same_flow, single_step
from support.recorder import SETTINGS

CPUS = "/sys/devices/system/cpu"
RUN = "taskset -c {} steps 5 w & wait $!; echo $!\n"


@pytest.fixture
def any_daemon(board, cstrace):
    """For what has nothing to do with the back end."""
    return Daemon(board, cstrace, "auto")


def assert_holds_run(daemon, steps, pid, recording="cstrace.data"):
    """The process is one of RUN, which is taskset until its exec."""
    expected = single_step(steps, 5, "w")
    assert_same_flow(daemon.flow_of(pid, recording)[-len(expected):], expected)


def assert_traces(daemon, steps, cpu):
    pid = daemon.shell(RUN.format(cpu) + "cstrace ctl dump").stdout.strip()
    assert_holds_run(daemon, steps, pid)


def traced_cpus(daemon):
    return [cpu["cpu"] for cpu in daemon.status()["cpus"] if cpu["traced"]]


def test_status_shows_the_cpus_the_sink_and_the_time_that_it_holds(daemon, steps):
    daemon.start(record=[f"buffer-size = {BUFFER}", "cpus = 1,3-5"])
    status = daemon.status()
    sink, = status["sinks"]
    assert (status["state"], status["backend"]) == ("tracing", daemon.backend)
    assert (sink["name"], sink["size"]) == (daemon.board.sink("etr"), BUFFER)
    assert not sink["wrapped"]
    assert traced_cpus(daemon) == [3, 4, 5] and "no trace unit" in status["cpus"][1]["reason"]
    text = daemon.shell("""
        sleep 1; steps 10 4wnl &
        await 'cstrace ctl status | grep -q about'; sleep 0.5
        cstrace ctl stop; kill $!; cstrace ctl status; cstrace ctl dump""").stdout
    assert "stopped" in text and "3-5" in text and f"{sink['name']}, 64.0 KiB" in text
    times = [item["time"] for item in of_type(daemon.cstrace.items("cstrace.data"), "range")
             if item["time"]]
    assert 0.5 < daemon.status()["sinks"][0]["time_held"] / (max(times) - min(times)) < 3


def test_stop_keeps_the_trace_start_begins_anew_and_a_dump_changes_neither(daemon, steps):
    daemon.start()
    first, unseen, second, third = daemon.shell(
        RUN.format(3) + "cstrace ctl stop; cstrace ctl stop\n" +
        RUN.format(3) + "sleep 1; cstrace ctl dump -o stopped; cstrace ctl start\n" +
        RUN.format(4) + "cstrace ctl dump -o /tmp/first\n" +
        RUN.format(5) + "cstrace ctl dump -o running").stdout.split()
    for recording, pids in ("stopped", [first]), ("running", [second, third]):
        traced = {str(item["pid"]) for item in of_type(daemon.cstrace.items(recording), "range")}
        assert traced & {first, unseen, second, third} == set(pids)
        for pid in pids:
            assert_holds_run(daemon, steps, pid, recording)


def test_memory_and_open_files_stay_flat_over_200_dumps_and_2000_processes(daemon, program):
    churn = daemon.board.install(program("churn", "-static"))
    daemon.start(record=[f"buffer-size = {BUFFER}", "cpus = 3-5", "embed-limit = 1"])
    # Each round runs a file of its own, which the daemon must hold for a while and then let go.
    lines = daemon.shell(f"""
        rounds() {{
            for round in $(seq $1); do
                cp {churn} /tmp/churn; taskset -c 3 /tmp/churn 9; rm /tmp/churn
                cstrace ctl dump -o /tmp/dump 2>/dev/null
            done
            cstrace ctl stop; cstrace ctl start
            await '! ls -l /proc/$daemon/fd | grep -q churn'
            echo $(grep -E 'RssAnon|RssShmem' /proc/$daemon/status | tr -dc '0-9 ') \\
                $(ls /proc/$daemon/fd | wc -l) $(grep -c . /proc/$daemon/maps)
        }}
        rounds 20; rounds 200""", timeout=1500).stdout.splitlines()
    before, after = ([int(word) for word in line.split()] for line in lines)
    assert sum(after[:2]) <= sum(before[:2]) + 256  # KiB
    # The C library may keep one more thread's stack, with its guard.
    assert after[2] <= before[2] + 1 and after[3] <= before[3] + 2
    assert daemon.status()["dumps"]["written"] == 220


def test_a_user_is_refused_unless_the_configuration_names_their_group(daemon):
    daemon.start()
    assert "needs root" in daemon.shell("as-user cstrace daemon", status=1).stderr
    refusal = daemon.shell("as-user cstrace ctl dump -o /tmp/mine", status=1).stderr
    assert "may not use" in refusal and not daemon.board.has("/tmp/mine*")
    assert "in effect" in daemon.reload("group = user")
    assert daemon.shell(f"as-user cstrace ctl dump -o /tmp/mine; stat -c '%U %a' /tmp/mine {SOCKET}"
                        ).stdout.split() == ["user", "600", "root", "660"]
    assert "cannot create" in daemon.shell("as-user cstrace ctl dump -o /etc/x", status=1).stderr
    daemon.reload()
    daemon.shell("as-user cstrace ctl stop", status=1)
    assert daemon.status()["state"] == "tracing"


def test_bad_clients_neither_stop_the_daemon_nor_keep_others_waiting(daemon, steps, program):
    daemon.board.install(program("bad_client", "-static"))
    daemon.start()
    answers = daemon.shell(f"bad_client {SOCKET} >/tmp/out &\n"
                           "await 'grep -qs stalling /tmp/out'; cat /tmp/out").stdout.splitlines()
    assert [answer.split()[:2] for answer in answers[:-1]] == [
        [f"{kind}:", "error"] for kind in ("huge", "binary", "hidden", "path", "cut")]
    # They are still connected when others have been served.
    sockets = daemon.shell("cstrace ctl status >/dev/null; ls -l /proc/$daemon/fd | grep -c socket")
    assert 50 < int(sockets.stdout) <= 65
    assert_traces(daemon, steps, 3)
    assert daemon.status()["state"] == "tracing" and not daemon.board.has("/tmp/named")
    assert daemon.end() == 0


def test_dumps_that_are_asked_for_at_once_are_all_written(any_daemon):
    any_daemon.start(record=["embed-limit = 1"])
    any_daemon.shell("""
        for n in 1 2 3 4 5 6 7; do cstrace ctl dump -o /tmp/d$n & all="$all $!"; done
        for pid in $all; do wait $pid; done""")
    assert any_daemon.status()["dumps"]["written"] == 7


def test_the_folder_keeps_to_its_limits_on_count_size_and_rate(any_daemon, steps):
    daemon = any_daemon
    signal = "taskset -c 3 steps 5 w; kill -USR2 $daemon\n"
    daemon.folder.mkdir()
    (daemon.folder / "cstrace-000001-crash.data.kept").write_text("not ours")
    daemon.start("dump-count = 2", "dump-interval = 0")
    daemon.shell("".join(f"{signal}dumped {count}\n" for count in (1, 2, 3)))
    assert daemon.dumps() == ["cstrace-000001-crash.data.kept", "cstrace-000002-signal.data",
                              "cstrace-000003-signal.data"]
    daemon.reload("dump-size = 300K", "dump-interval = 0")
    # The sideband of all that time would not fit.
    daemon.shell("cstrace ctl stop; cstrace ctl start\n" + signal + "dumped 4")
    newest, = daemon.folder.glob("*.data")
    assert newest.name == "cstrace-000004-signal.data" and newest.stat().st_size <= 300 * 1024
    assert "leaves no room for /bin/busybox" in daemon.log()
    daemon.reload("dump-size = 1K", "dump-interval = 0")
    daemon.shell(signal + "logged 'over the dump-size'")
    daemon.reload("dump-interval = 1h")
    daemon.shell(signal + "logged 'less than dump-interval'")
    dumps = daemon.status()["dumps"]
    assert (dumps["written"], dumps["failed"], dumps["skipped"]) == (4, 1, 1)
    assert daemon.dumps()[1:] == [newest.name] and dumps["last"].endswith(newest.name)


def test_a_full_disk_is_told_and_the_trace_is_not_lost(any_daemon, steps):
    any_daemon.start()
    done = any_daemon.shell(RUN.format(3) + "! cstrace ctl dump -o /small/full; cstrace ctl dump")
    assert "No space left" in done.stderr and not any_daemon.board.has("/small/full*")
    assert_holds_run(any_daemon, steps, done.stdout.strip())


def test_a_program_that_was_overwritten_is_not_decoded_with_the_new_code(any_daemon, steps):
    any_daemon.start()
    done = any_daemon.shell("""
        cp $(which steps) /tmp/changed; /tmp/changed 5 3w & wait $!; echo $!
        cstrace ctl status >/dev/null; cat /bin/busybox >/tmp/changed; cstrace ctl dump""")
    assert "/tmp/changed has been written to" in done.stderr
    items = any_daemon.cstrace.items("cstrace.data", "--pid", done.stdout.strip(), status=(0, 1))
    assert "no-image" in gap_reasons(items) and not of_type(items, "range")


def test_a_new_configuration_takes_effect_and_a_bad_one_leaves_the_old(daemon, steps):
    daemon.start("watch = first")
    pid = daemon.shell(RUN.format(3)).stdout.strip()
    for lines, record, reason in ((["wach = x"], [], "flight.conf:6: unknown setting"),
                                  (["function = absent@/bin/busybox"], [], "absent"),
                                  (["group = absent"], [], "no group"),
                                  ([], ["cpus = 1"], "cannot trace CPU 1")):
        log = daemon.reload("# changed", *lines, record=record)
        assert "keeping the old configuration" in log and reason in log
        assert daemon.status()["watch"] == ["first"]
    daemon.reload("watch = second")
    assert daemon.status()["watch"] == ["second"]
    daemon.shell("cstrace ctl dump")
    assert_holds_run(daemon, steps, pid)
    daemon.reload(record=[f"buffer-size = {BUFFER}", "cpus = 4"])
    assert traced_cpus(daemon) == [4]
    assert_traces(daemon, steps, 4)


def test_cpus_are_followed_as_they_go_and_come(daemon, steps):
    """CPU 5 is offline from the start. The triggers too must be back on a CPU that returns."""
    daemon.shell(f"echo 0 >{CPUS}/cpu5/online")
    daemon.start("watch = sh")
    assert traced_cpus(daemon) == [0, 3, 4]
    for cpu, online, cpus in (5, 1, "0,3-5"), (4, 0, "0,3,5"), (4, 1, "0,3-5"):
        daemon.shell(f"echo {online} >{CPUS}/cpu{cpu}/online\n"
                     f"await \"cstrace ctl status | grep -q '^cpus: *{cpus}$'\"")
        assert_traces(daemon, steps, cpu if online else 3)
    daemon.shell("taskset -c 4 sh -c 'kill -SEGV $$' || true; dumped 1")
    assert daemon.dumps() == ["cstrace-000001-crash.data"]


def test_others_are_told_who_holds_the_sink_and_the_board_is_restored(daemon):
    # perf leaves this index at 0, a value that the driver does not let anyone write back.
    daemon.shell(f"for etm in {PMU}/cpu*; do echo 2 >$etm/res_idx; done")
    before = daemon.shell(SETTINGS).stdout
    daemon.start()
    holder = f"is held by cstrace daemon (pid {daemon.status()['pid']})"
    assert holder in daemon.shell("cstrace daemon --config flight.conf", status=1).stderr
    assert holder in daemon.shell("cstrace record -- true", status=125).stderr
    assert daemon.status()["state"] == "tracing"
    daemon.end("KILL")
    assert "no daemon is running" in daemon.shell("cstrace ctl status", status=1).stderr
    daemon.start()
    assert "restored the settings" in daemon.log()
    assert daemon.end() == 0
    assert daemon.shell(SETTINGS).stdout == before and not daemon.board.has(SOCKET)


def test_the_tx2_profile_traces_the_four_a57s(any_daemon, steps):
    shutil.copy(ROOT / "configs/jetson-tx2/flight-recorder.conf", any_daemon.board.folder)
    any_daemon.shell("cstrace daemon --config flight-recorder.conf --dump-folder dumps "
                     ">/dev/null 2>/tmp/log & daemon=$!; logged listening")
    assert traced_cpus(any_daemon) == [0, 3, 4, 5]
    assert_traces(any_daemon, steps, 5)
