"""What the host commands share: the input, filters, the account, exit status and their output."""
import os
import pty
import re
import signal
import socket
import subprocess
import time

import pytest

from support import etm, small_run
from support.assembly import assemble
from support.command import SANITIZERS, of_type, spans
from support.perf_data import one_thread

RANGES = "--view", "ranges"
QUIET_TIME = 0.3  # seconds for which a decode shows no progress


@pytest.fixture
def two(tmp_path):
    return small_run.two_processes().write(tmp_path)


@pytest.fixture
def with_gap(tmp_path):
    code = small_run.program()
    return one_thread(tmp_path, code,
                      small_run.packets(code) + etm.OVERFLOW + small_run.packets(code))


@pytest.fixture
def long_run(tmp_path):
    """A loop whose listing is far more than a pipe holds."""
    code = assemble("main: b main")
    return one_thread(tmp_path, code, etm.start(code.main, tid=7) + etm.atoms("E" * 24) * 50_000)


def start(cstrace, *args, **options):
    return subprocess.Popen([cstrace.path, *args], env={**os.environ, **SANITIZERS},
                            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options})


def test_the_input_is_cstrace_data_by_default(cstrace, tmp_path):
    assert "no cstrace.data here" in cstrace.run("decode", status=1).stderr
    small_run.recording(tmp_path).rename(tmp_path / "cstrace.data")
    assert "400000..400008" in cstrace.run("decode", *RANGES).stdout


@pytest.mark.parametrize("args, words", [
    (["other.data"], "one input at a time"),
    (["--time", "5"], "START,END"),
    (["--time", "2,1"], "the end must come after the start"),
    (["--jobs", "0"], "at least one job"),
    (["--pid", "self"], "not a number"),
    (["--view", "ranges", "--source"], "--view insns"),
    (["--view", "events", "--last", "3"], "--view calls"),
    (["--view", "ranges", "--min-duration", "1ms"], "--view calls"),
    (["--view", "packets", "--pid", "7"], "only --cpus"),
])
def test_wrong_usage_is_status_2_and_says_what_is_right(cstrace, two, args, words):
    done = cstrace.run("decode", two, *args, status=2)
    assert words in done.stderr and not done.stdout


@pytest.mark.parametrize("args, tid", [
    (["--pid", "8"], 8), (["--tid", "7"], 7), (["--cpus", "3-5"], 8),
    (["--time", "0.0015,"], 8), (["--time", ",1.5ms"], 7), (["--time", "+1.2ms,+2ms"], 8),
    (["--time", " 0.0015, 2sec"], 8), (["--time", "+1200\u00b5s , +2 MS"], 8),
    (["--cpus", " 3 - 5 "], 8), (["--pid", " 0x8"], 8),
])
def test_a_filter_keeps_one_of_two_processes(cstrace, two, args, tid):
    items = cstrace.items(two, *args)
    assert {item["tid"] for item in items[:-1]} == {tid}
    assert spans(items) == small_run.program().spans(small_run.RANGES)
    assert (items[-1]["instructions"], items[-1]["threads"]) == (small_run.INSTRUCTIONS, 1)


@pytest.mark.parametrize("view, kind, count",
                         [("ranges", "range", 2), ("insns", "insn", 4), ("branches", "branch", 2)])
def test_switches_limit_a_plain_view_to_one_function(cstrace, tmp_path, view, kind, count):
    items = of_type(cstrace.items(small_run.recording(tmp_path), "--switch-on", "leaf",
                                  "--switch-off", "leaf", view=view), kind)
    assert [item.get("symbol") or item["from_symbol"] for item in items] == ["leaf"] * count


def test_a_filter_that_leaves_nothing_is_a_failure(cstrace, two):
    done = cstrace.run("decode", two, *RANGES, "--pid", "9", status=1)
    assert "no instruction passed the filters" in done.stderr


def test_time_is_refused_for_a_trace_without_times(cstrace, tmp_path):
    done = cstrace.run("decode", small_run.recording(tmp_path), "--time", "1,2", status=1)
    assert "cannot select by time" in done.stderr


def test_the_account_ends_the_command(cstrace, with_gap):
    totals, gap, share, engines, clock = cstrace.run("decode", with_gap,
                                                     *RANGES).stderr.splitlines()[-5:]
    assert share == "incomplete: an unknown share of the running time was decoded"
    assert totals.startswith("decoded ") and totals.endswith(", 24 instructions, 1 thread; 1 gap")
    assert gap.split()[:2] == ["overflow", "1"]
    assert engines.startswith("engines: fast path ") and "timestamps" in clock


def test_json_ends_with_the_same_account(cstrace, with_gap):
    account = cstrace.items(with_gap)[-1]
    assert (account["type"], account["instructions"], account["gaps"]) == ("account", 24, 1)
    assert [(sum["reason"], sum["count"]) for sum in account["gap_causes"]] == [("overflow", 1)]
    assert account["clock"]["method"] == "none"
    assert account["trace_bytes"] == cstrace.json("info", with_gap)["trace_bytes"]


def test_only_the_bytes_of_each_engine_differ_between_engines(cstrace, two):
    fast, slow = (cstrace.items(two, "--engine", engine) for engine in ("auto", "opencsd"))
    size = 2 * len(small_run.packets(small_run.program(), ticks=0))
    assert fast[-1].pop("engines") == {"fast": size, "opencsd": 0}
    assert slow[-1].pop("engines") == {"fast": 0, "opencsd": size}
    assert fast == slow


def test_strict_gives_status_3_only_for_a_gap(cstrace, with_gap, tmp_path):
    cstrace.run("decode", with_gap, *RANGES, "--strict", status=3)
    cstrace.run("decode", small_run.recording(tmp_path), *RANGES, "--strict", status=0)


@pytest.mark.parametrize("view, status", [("calls", 1), ("ranges", 1), ("branches", 1),
                                          ("insns", 1), ("events", 0), ("packets", 0)])
def test_without_code_only_packets_and_events_succeed(cstrace, tmp_path, view, status):
    path = small_run.recording(tmp_path, path="/gone/program")
    done = cstrace.run("decode", path, "--view", view, "--strict", status=status)
    assert view == "packets" or "/gone/program" in done.stderr and "--symfs" in done.stderr


@pytest.mark.parametrize("view", ["calls", "ranges", "branches", "insns", "events", "packets"])
def test_a_full_disk_is_an_error(cstrace, two, view):
    with open("/dev/full", "w") as full, \
            start(cstrace, "decode", two, "--view", view, stdout=full) as child:
        assert b"No space left on device" in child.stderr.read()
    assert child.returncode == 1


@pytest.mark.parametrize("view", ["branches", "packets"])
@pytest.mark.parametrize("ignores_sigpipe", [False, True])
def test_it_stops_without_a_word_when_its_reader_leaves(cstrace, long_run, view, ignores_sigpipe):
    with start(cstrace, "decode", long_run, "--view", view,
               restore_signals=not ignores_sigpipe) as child:
        assert child.stdout.readline()
        child.stdout.close()
        assert child.stderr.read() == b""
    assert child.returncode in (-signal.SIGPIPE, 1)


def test_a_listing_larger_than_the_buffer_loses_nothing(cstrace, long_run):
    done = cstrace.run("decode", long_run, *RANGES)
    assert done.stdout == done.stdout[:done.stdout.index("\n") + 1] * 1_200_000
    assert "\r" not in done.stderr


def test_progress_shows_on_a_terminal_and_is_erased(cstrace, tmp_path):
    """Its output is a socket that is left unread for a while: a long decode on any machine."""
    code = assemble("main: ret")
    leaps = (etm.atoms("E") + etm.address(code.main)) * 400
    path = one_thread(tmp_path, code, (etm.start(code.main, tid=7) + leaps) * 1500)
    terminal, screen = pty.openpty()
    reader, writer = socket.socketpair()
    with start(cstrace, "decode", path, *RANGES, stdout=writer, stderr=screen) as child, reader:
        writer.close()
        assert len(reader.recv(15_000_000, socket.MSG_WAITALL)) == 15_000_000
        time.sleep(QUIET_TIME)
        while reader.recv(1 << 20):
            pass
    os.write(screen, b"the end")
    seen = b""
    while b"the end" not in seen:
        seen += os.read(terminal, 4096)
    os.close(terminal)
    os.close(screen)
    assert child.returncode == 0
    assert re.search(rb"\r\033\[Kdecoding: \d+% of [\d.]+ MiB\r\033\[Kdecoded ", seen)


def test_a_view_with_nothing_to_write_still_notices_that_its_reader_left(cstrace, tmp_path):
    code = assemble("main: b.eq main\nb.eq main")
    stretch = etm.start(code.main, tid=7) + etm.atoms("N") + etm.address(code.main + 4) * 400
    path = one_thread(tmp_path, code, stretch * 200)
    assert cstrace.run("decode", path, "--view", "branches").stdout == ""
    reader, writer = os.pipe()
    os.close(reader)
    with start(cstrace, "decode", path, "--view", "branches", stdout=writer) as child:
        os.close(writer)
        assert child.stderr.read() == b""
    assert child.returncode == -signal.SIGPIPE
