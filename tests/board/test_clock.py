"""The recorder measures the timestamps: times agree with a program's own readings of the clock."""
import re

import pytest

from support.command import of_type
from support.daemon import Daemon
from support.programs import symbols
from support.recorder import DATA

MS = 1_000_000


@pytest.fixture
def stopwatch(board, program):
    board.install(program("stopwatch", "-static"))
    return program("stopwatch", "-static")


def assert_laps_are_on_time(cstrace, recording, stopwatch, said):
    items = cstrace.items(recording, "--all-processes", view="events")
    clock, lap = items[-1]["clock"], symbols(stopwatch)["lap"]
    times = [item["time"] for item in of_type(items, "exception")
             if item["name"] == "call" and int(item["address"], 16) in lap]
    assert clock["method"] == "measured" and "31.2" in clock["description"]
    assert clock["error"] < MS
    for time, (before, after) in zip(times, re.findall(r"lap (\d+) (\d+)", said), strict=True):
        assert int(before) - clock["error"] <= time <= int(after) + clock["error"]
    assert times


@pytest.mark.parametrize("options", ["", "--snapshot"])
def test_a_recording_of_one_busy_thread_has_true_times(recorder, stopwatch, options):
    if options:
        recorder.needs_all_of_perf()
    said = recorder.run(f"{options} -- stopwatch").stdout
    assert_laps_are_on_time(recorder.cstrace, DATA, stopwatch, said)


def test_so_has_an_unprivileged_one(board, cstrace, stopwatch):
    if not board.perf_shares_sinks():
        pytest.skip("on this kernel, choosing a sink needs root")
    board.run("echo 2 >/proc/sys/kernel/perf_event_paranoid")
    said = board.run("as-user cstrace record -- stopwatch").stdout
    assert_laps_are_on_time(cstrace, DATA, stopwatch, said)


def test_so_has_each_dump_of_the_daemon(board, cstrace, backend, stopwatch):
    daemon = Daemon(board, cstrace, backend)
    daemon.start(record=["buffer-size = 4M"])
    said = daemon.shell("""cstrace ctl dump; cstrace ctl stop; cstrace ctl start
                           taskset -c 3 stopwatch; cstrace ctl dump""").stdout
    assert daemon.end() == 0
    assert_laps_are_on_time(cstrace, DATA, stopwatch, said)
