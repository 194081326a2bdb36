"""Recordings that outgrow the sink: pausing to drain, a full disk, and a recorder that is killed.

The programs never nap, so only a hold keeps them from outrunning the recorder. A loaded host delays
the guest's timers by milliseconds, which a sink of BUFFER outlasts.
"""
import pytest

from support.command import addresses, gap_reasons, of_type
from support.programs import assert_same_flow
from support.recorder import DATA, SETTINGS, Recorder, reference, thread_flows

SIZE = 60
BUFFER = 1 << 20
PAUSING = f"--pause-to-drain --buffer-size {BUFFER}"
WORK = 400  # about three times the buffer
LONG_RUN = "w" * WORK

# `halt` stops the thread that drains until `go_on`, so that a hold lasts until its deadline.
# `in_a_hold N` does that, and returns while N gates, whose priority is 98, keep their CPUs.
STALLING = """
halt() { : >/tmp/stalled; stall $recorder >/tmp/stalled & stall=$!; await '[ -s /tmp/stalled ]'; }
go_on() { kill -9 $stall; wait $stall || true; }
holding() { [ $(cat /proc/$recorder/task/*/stat | grep -c ') R .* 98 1 ') = $1 ]; }
in_a_hold() {
    halt
    for look in 1 2 3 4 5; do holding $1 && holding $1 && return; usleep 20000; done
    go_on; in_a_hold $1
}
"""


@pytest.fixture
def any_recorder(board, cstrace):
    """For what does not depend on the back end."""
    return Recorder(board, cstrace, "auto")


@pytest.fixture
def stall(board, program):
    board.install(program("stall", "-static"))


def work_in(steps, count):
    """The instructions of so many `w` steps, from single-stepping."""
    once, twice = (len(reference(steps, SIZE, word)[0]) for word in ("w", "ww"))
    return count * (twice - once)


def assert_paused_and_lost_nothing(recorder, said):
    """A thread's own event empties the sink whenever a gate looks, and may need no pause."""
    follows_thread = recorder.has_one_cpu or recorder.follows_thread
    assert ("; nothing lost" if follows_thread else "pauses; nothing lost") in said.splitlines()[-1]


def assert_has_all_work(recorder, said, count, *options):
    assert_paused_and_lost_nothing(recorder, said)
    report = recorder.cstrace.json("report", DATA, *options)
    calls = {row["name"]: row["calls"] for row in report["functions"]}
    assert calls["work"] == count
    return report


def test_pausing_keeps_the_exact_flow(recorder, steps):
    word = "w" * 150
    done = recorder.run(f"{PAUSING} -- steps {SIZE} {word}")
    assert_paused_and_lost_nothing(recorder, done.stderr)
    recorder.assert_exact(steps, SIZE, word)


@pytest.mark.parametrize("options", ["", "--per-thread"])
def test_pausing_loses_nothing_of_many_times_the_buffer(recorder, steps, options):
    recorder.follows_thread = bool(options) and "perf" in recorder.command
    done = recorder.run(f"{PAUSING} {options} -- steps {SIZE} {LONG_RUN}")
    account = assert_has_all_work(recorder, done.stderr, WORK, "--strict")["account"]
    assert account["trace_bytes"] > 2 * BUFFER
    assert account["instructions"] == len(reference(steps, SIZE, "w")[0]) + work_in(steps, WORK - 1)


@pytest.mark.parametrize("offline", ["", "1 2"], ids=["untraced CPUs", "all CPUs traced"])
def test_pausing_holds_four_busy_threads(recorder, steps, offline):
    words = [f"{cpu}" + "w" * (WORK // 2) for cpu in recorder.cpus]
    done = recorder.shell(f"""
        for cpu in {offline}; do echo 0 >/sys/devices/system/cpu/cpu$cpu/online; done
        {recorder.command} {PAUSING} -- steps {SIZE} {' '.join(words)}""")
    assert_has_all_work(recorder, done.stderr, 2 * WORK, "--strict")


def test_pausing_drains_a_sink_on_the_chip(recorder, steps):
    words = [f"{cpu}" + "wnn" * 30 for cpu in recorder.cpus]  # 32 KiB outlast no late timer
    done = recorder.run(f"--pause-to-drain --sink etf -- steps 12 {' '.join(words)}")
    assert_has_all_work(recorder, done.stderr, 120, "--strict")


def test_pausing_holds_a_process_that_is_not_the_command(recorder, steps):
    done = recorder.shell(f"""
        stand_aside
        {recorder.start(f"{PAUSING} --cpus {recorder.cpu_list}")}
        taskset -c {recorder.cpu_list} steps {SIZE} {LONG_RUN}
        kill -INT $recorder; wait $recorder; cat /tmp/said >&2""")
    assert_has_all_work(recorder, done.stderr, WORK)


def test_a_pause_interrupts_no_system_call(any_recorder, steps):
    """A call that is interrupted is made again, so its instruction would show twice."""
    recorder, naps = any_recorder, "n" * 200
    recorder.run(f"{PAUSING} -- steps {SIZE} {naps} {LONG_RUN}")
    first = min(thread["tid"] for thread in recorder.info()["threads"] if thread["target"])
    flow = addresses(of_type(recorder.items("--tid", first), "range"))
    assert_same_flow(flow, reference(steps, SIZE, naps, "w")[0])


def test_pausing_holds_a_process_that_a_debugger_has(board, cstrace, steps, program):
    recorder = Recorder(board, cstrace, "sysfs")  # perf empties one CPU's sink at every switch
    recorder.board.install(program("stepper", "-static"))
    done = recorder.shell(f"""
        gate; stand_aside
        taskset -c 5 stepper -c steps {SIZE} pr{LONG_RUN} <&3 >/tmp/out &
        await 'has_lines /tmp/out 1'
        {recorder.start(f"{PAUSING} --cpus 5 --pid $(pidof steps)")}
        printf x >&3
        wait $recorder; cat /tmp/said >&2""")
    assert_has_all_work(recorder, done.stderr, WORK)


def test_pausing_with_the_kernel_traced_loses_nothing(recorder, steps):
    done = recorder.run(f"{PAUSING} --kernel -- steps {SIZE} {'w' * 100}")
    assert_has_all_work(recorder, done.stderr, 100)


def test_without_priority_ptrace_pauses_and_passes_signals_on(board, cstrace, steps, program):
    word = "wn" * 45  # ptrace is a race, which a loaded host would lose without the naps
    script = (f"trap 'echo caught' USR1; kill -USR1 $$; steps {SIZE} {word}; "
              "sleep 99 & kill -STOP $!; "
              "until grep -q ') [Tt]' /proc/$!/stat; do :; done; kill -CONT $!; kill $!; exit 7")
    (board.folder / "script").write_text(script)
    board.install(program("no_priority", "-static"))
    done = board.run(f"no_priority cstrace record {PAUSING} -- sh script", status=7)
    assert done.stdout == "caught\n"
    assert "paused with ptrace" in done.stderr
    expected, = reference(steps, SIZE, word)
    child = thread_flows(cstrace.items(DATA))[1]
    assert_same_flow(child[-len(expected):], expected)


def test_pauses_count_as_neither_run_time_nor_sleep(any_recorder, steps):
    recorder = any_recorder
    recorder.run(f"{PAUSING} --events sched -- steps {SIZE} {LONG_RUN}")
    info = recorder.info()
    drains = [loss["end_time"] - loss["start_time"] for loss in info["losses"]]
    assert len(drains) >= 2
    # The kernel's own threads preempt it too, now and then for longer than a drain takes.
    sleeps = of_type(recorder.items(view="events"), "sleep")
    slept_through = [loss for loss in info["losses"] for sleep in sleeps if sleep["duration"] and
                     sleep["time"] <= loss["start_time"] and
                     sleep["time"] + sleep["duration"] >= loss["end_time"]]
    assert sleeps and len(slept_through) < len(drains) / 2
    ran, = (thread["run_time"] for thread in info["threads"] if thread["target"])
    assert ran < info["end_time"] - info["start_time"] - sum(drains)


def test_a_hold_ends_by_itself_when_the_recorder_stalls(any_recorder, steps, stall):
    recorder = any_recorder
    done = recorder.shell(STALLING + f"""
        gate; stand_aside
        {recorder.command} {PAUSING} -- steps {SIZE} pr{LONG_RUN}pr <&3 >/tmp/out & recorder=$!
        await 'has_lines /tmp/out 1'
        halt
        printf x >&3
        await 'has_lines /tmp/out 2'
        size=$(stat -c %s {DATA}); go_on
        await '[ $(stat -c %s {DATA}) -gt $((size + 200000)) ]'
        printf x >&3
        wait $recorder""")
    assert "the CPUs were let go" in done.stderr
    assert "; lost " in done.stderr.splitlines()[-1]
    assert "record with --pause-to-drain" not in done.stderr
    assert {"wrapped", "lost"} & set(gap_reasons(recorder.items()))  # lost, if it was in a drain


def assert_decodes_to_a_prefix(recorder, steps, at_least):
    flow, = thread_flows(recorder.items())
    assert len(flow) > at_least
    assert_same_flow(flow[:at_least], reference(steps, SIZE, "w" * 45)[0][:at_least])


def test_a_killed_recorder_leaves_the_program_running_and_the_rest_mendable(recorder, steps):
    recorder.run("-- steps 1 w")  # some drivers never again show the values that they started with
    before = recorder.shell(SETTINGS).stdout
    # On Linux 6.12, a write to the shared folder that is killed can store the wrong bytes.
    done = recorder.shell(f"""
        gate; stand_aside
        cd /tmp
        {recorder.command} {PAUSING} -- steps {SIZE} {"w" * 45}rp <&3 >/tmp/out & recorder=$!
        await '[ -f {DATA} ] && [ $(stat -c %s {DATA}) -gt 250000 ]'
        kill -9 $recorder; wait $recorder || true
        cd - >/dev/null; mv /tmp/{DATA}* .
        printf x >&3
        await 'has_lines /tmp/out 1'
        cstrace list""")
    assert "restored the settings that cstrace record" in done.stderr
    assert recorder.shell(SETTINGS).stdout == before
    assert (recorder.board.folder / f"{DATA}.part").exists()
    assert_decodes_to_a_prefix(recorder, steps, 50000)


def test_a_program_resumes_when_the_recorder_is_killed_in_a_hold(recorder, steps, stall):
    recorder.needs_all_of_perf()
    recorder.shell(STALLING + f"""
        stand_aside
        {recorder.command} {PAUSING} -- steps {SIZE} wpl >/tmp/out & recorder=$!
        await 'has_lines /tmp/out 1'
        in_a_hold {len(set(recorder.cpus))}
        kill -9 $recorder
        lines=$(grep -c . /tmp/out)
        await "has_lines /tmp/out $((lines + 2))"
        go_on; wait $recorder || true
        cstrace list""")


def test_a_full_disk_leaves_a_file_that_decodes_up_to_there(recorder, steps):
    done = recorder.run(f"{PAUSING} -o /small/{DATA} -- steps {SIZE} {LONG_RUN}p", status=125)
    assert f"cannot write /small/{DATA}" in done.stderr and "No space left" in done.stderr
    assert done.stdout == "step\n"
    assert recorder.shell("cp /small/* .; ls /run/cstrace").stdout == "lock\n"
    assert_decodes_to_a_prefix(recorder, steps, 50000)
