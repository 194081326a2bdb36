"""How `record` treats the board: its settings, its other users, its CPUs and its files."""
import pytest

from support.board import DEVICES, PMU
from support.recorder import DATA, SETTINGS, Recorder, assert_same_flows, reference, thread_flows

SIZE = 20
CPUS = "/sys/devices/system/cpu"


class TestOtherSettings:
    @pytest.fixture
    def board(self, boards):
        """With settings that another tool has left, and which would spoil a trace."""
        board = boards(disposable=True)
        board.run(f"""
            for etm in {PMU}/cpu*; do
                cd $etm
                echo 0x8001010 >mode; echo 1 >ns_exlevel_vinst; echo 0xa >syncfreq
                echo 0x55 >cntrldvr; echo 2 >res_idx; echo 0x40001 >res_ctrl; echo 3 >event_ts
                echo 0 >addr_idx; echo '0x1000 0x2000' >addr_range
            done
            cd {DEVICES}
            echo 1 >{board.sink("etf")}/enable_sink
            size={board.sink("etr")}/buffer_size; [ ! -e $size ] || echo 0x200000 >$size""")
        return board

    def test_do_not_reach_the_trace_and_are_back_afterwards(self, recorder, steps):
        before = recorder.shell(SETTINGS).stdout
        recorder.run(f"-- steps {SIZE} w")
        assert recorder.shell(SETTINGS).stdout == before
        recorder.assert_exact(steps, SIZE, "w")

    def test_are_back_after_any_end(self, recorder):
        before = recorder.shell(SETTINGS).stdout
        for signal in ("INT", "TERM", "HUP"):
            after = recorder.shell(recorder.start(f"--cpus {recorder.cpu_list}") +
                                   f"kill -{signal} $recorder; wait $recorder; rm /tmp/said\n"
                                   + SETTINGS)
            assert after.stdout == before
        recorder.shell("dd if=/dev/zero of=/small/filler || true")
        assert "No space left" in recorder.run("-o /small/full -- true", status=125).stderr
        assert recorder.shell(SETTINGS).stdout == before

    def test_are_back_when_the_next_recording_follows_a_kill(self, recorder, steps):
        before = recorder.shell(SETTINGS).stdout
        recorder.shell(recorder.start(f"--cpus {recorder.cpu_list}") +
                       "kill -9 $recorder; wait $recorder || true")
        assert recorder.shell(SETTINGS).stdout != before
        assert "restored the settings" in recorder.run(f"-- steps {SIZE} w").stderr
        assert recorder.shell(SETTINGS).stdout == before
        recorder.assert_exact(steps, SIZE, "w")


def test_the_cycle_threshold_and_what_a_plain_user_changed_are_back(boards, cstrace):
    board = boards(disposable=True)
    if not board.perf_shares_sinks():
        pytest.skip("this kernel has no way back")
    settings = f"({SETTINGS}) | grep -v res_idx"  # a mere cursor, for which the driver refuses 0
    before = board.run(settings).stdout
    for backend in "sysfs", "perf":
        Recorder(board, cstrace, backend).run("--cycle-counts -- true")
        assert board.run(settings).stdout == before
    board.run("echo 1 >/proc/sys/kernel/perf_event_paranoid")
    board.run("as-user cstrace record -o user.data --cycle-counts --return-stack -- true")
    changed = set(board.run(settings).stdout.splitlines()) - set(before.splitlines())
    # The driver clears that one at every use through perf, and only root can write it.
    assert {line for line in changed if "/s_exlevel_vinst:" not in line} == set()


def test_a_child_that_outlives_the_command_is_named(recorder):
    done = recorder.run("-- sh -c 'sleep 99 >/dev/null 2>&1 & echo $!'")
    assert "1 process that it started still ran" in done.stderr
    assert f"cstrace record --pid {done.stdout.strip()}" in done.stderr
    assert "still ran" not in recorder.run("-- sh -c 'true & wait'").stderr


def test_the_back_ends_can_follow_each_other(board, cstrace, steps):
    for backend in ("perf", "sysfs", "perf"):
        recorder = Recorder(board, cstrace, backend)
        recorder.run(f"-- steps {SIZE} w")
        recorder.assert_exact(steps, SIZE, "w")


def test_a_sink_that_sysfs_holds_is_reported_and_left_alone(recorder, steps):
    board = recorder.board
    etr, etm = board.sink("etr"), board.etm(3)
    board.run(f"echo 1 >{DEVICES}/{etr}/enable_sink; echo 1 >{etm}/enable_source; steps {SIZE} 3w")
    before = recorder.shell(SETTINGS).stdout
    done = recorder.run("-- echo ran", status=125)
    assert f"{etr} is in use by another tool" in done.stderr and done.stdout == ""
    assert recorder.shell(SETTINGS).stdout == before
    assert int(board.run(f"echo 0 >{etm}/enable_source; wc -c </dev/{etr}").stdout) > 1000


def test_a_second_recorder_is_told_who_holds_the_sink(recorder, steps):
    done = recorder.shell(f"""
        gate
        {recorder.command} -- steps {SIZE} wprw <&3 >/tmp/out & first=$!
        await 'has_lines /tmp/out 1'
        {recorder.command} -o second -- true 2>&1 || echo status $? of $first
        printf x >&3
        wait $first""")
    *_, status, _, first = done.stdout.split()
    assert status == "125" and f"is held by cstrace record (pid {first})" in done.stdout
    recorder.assert_exact(steps, SIZE, "wprw")


def test_a_cpu_that_goes_offline_and_returns_is_traced_again(recorder, steps):
    cpu = recorder.cpus[1]
    watched = f"ls -l /proc/$recorder/fd | grep -q cpu{cpu}/topology"
    word = f"{cpu}wpr{cpu}ww"
    done = recorder.shell(f"""
        gate
        {recorder.command} -- steps {SIZE} {word} <&3 >/tmp/out & recorder=$!
        await 'has_lines /tmp/out 1'
        echo 0 >{CPUS}/cpu{cpu}/online; echo 0 >{CPUS}/cpu2/online
        await '! {watched}'
        echo 1 >{CPUS}/cpu2/online; echo 1 >{CPUS}/cpu{cpu}/online
        await '{watched}'
        await 'grep -q poll /proc/$recorder/wchan'
        taskset -p -c {cpu} $(pidof steps)
        printf x >&3
        wait $recorder""")
    assert "1 CPU return" in done.stderr
    # The shell's own trace may fill a small sink meanwhile.
    loss, = (loss for loss in recorder.info()["losses"] if loss["cause"] != "drain")
    assert (loss["cause"], loss["cpu"]) == ("hotplug", cpu)
    assert_same_flows(thread_flows(recorder.items()), reference(steps, SIZE, word))


def test_deep_idle_is_held_off_only_while_tracing(recorder):
    latency = "od -A n -t d4 -N 4 /dev/cpu_dma_latency"
    before, during, after = recorder.shell(
        f"{latency}; {recorder.command} -- {latency}; {latency}").stdout.split()
    assert int(during) == 0 and before == after != during


def test_an_existing_file_is_kept_and_a_failed_start_leaves_it(recorder):
    folder = recorder.board.folder
    (folder / DATA).write_text("earlier")
    recorder.run("-- no-such-command", status=127)
    assert (folder / DATA).read_text() == "earlier"
    recorder.run("-- true")
    assert (folder / f"{DATA}.old").read_text() == "earlier"
    assert (folder / DATA).stat().st_mode & 0o777 == 0o600
    assert sorted(path.name for path in folder.glob(f"{DATA}*")) == [DATA, f"{DATA}.old"]


def test_duration_ends_the_recording_and_then_the_command(recorder):
    done = recorder.run("--duration 200ms -- sleep 999", status=128 + 15)
    assert done.stderr.splitlines()[-1].endswith(f"cstrace decode {DATA}")
    assert recorder.info()["trace_bytes"] > 0
