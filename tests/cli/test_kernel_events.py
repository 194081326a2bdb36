"""System calls, faults, sleeps and tracepoints: their stacks, their sums, and how they read."""
import random
import struct

import pytest

from support import etm, perf_file, trailer
from support.assembly import assemble
from support.command import of_type
from support.story import (BRK, GETPID, MMAP, MUNMAP, NANOSLEEP, READ, RESTART, WRITE, Story,
                           folded)
from support.tracepoints import SCHED_SWITCH, SCHED_WAKEUP, Tracepoint

MS = 10**6
EBADF, ERESTART_RESTARTBLOCK = 9, 516
ANONYMOUS, IN_HARD_IRQ = 0x22, 0x08
WORK_START = Tracepoint("work:job_start", 300, (("int job", "i"), ("void * queue", "Q"),
                                                ("char label[8]", "8s")))
WORK_END = Tracepoint("work:job_end", 301, (("int job", "i"),))


@pytest.fixture(scope="module")
def code():
    """_start calls `one` and `two` in turn for ever. Each makes a system call, then a store."""
    return assemble("""
    _start: bl      one
    .a:     bl      two
    .b:     b       _start
    one:    bl      kernel
    .c:     ret
    two:    bl      kernel
    .d:     ret
    kernel: nop
    .svc:   svc     0
            nop
    .store: str     x0, [x1]
            ret""")


ONE, TWO = ["_start", "one", "kernel"], ["_start", "two", "kernel"]
TO_TWO, TO_ONE = "c a svc", "d b svc"


@pytest.fixture
def rows(cstrace, tmp_path):
    """The chosen members of each row of a report."""
    def of(story, view, members, *options):
        report = cstrace.json("report", story.write(tmp_path), "--view", view, *options)
        return [tuple(row[member] for member in members.split())
                for row in report["sleeps" if view == "sleep" else view]]
    return of


def test_system_calls_are_summed_by_name_and_stack(rows, code):
    story = Story(code)
    thread = story.start("_start").run("svc").syscall(WRITE, takes=100)
    thread.run(TO_TWO).syscall(WRITE, takes=50, result=-EBADF)
    thread.run(TO_ONE).syscall(WRITE, takes=300).run(TO_TWO).syscall(MMAP, (0, 8192), 0x7000, 20)
    assert rows(story, "syscalls", "name stack count errors total average min max bytes") == [
        ("write", ONE, 2, 0, 400, 200, 100, 300, None), ("write", TWO, 1, 1, 50, 50, 50, 50, None),
        ("mmap", TWO, 1, 0, 20, 20, 20, 20, 8192)]


def test_min_duration_keeps_the_slow_calls(rows, code):
    story = Story(code)
    story.start("_start").run("svc").syscall(READ, takes=999).run(TO_TWO).syscall(READ, takes=1000)
    assert rows(story, "syscalls", "stack", "--min-duration", "1us") == [(TWO,)]


def alternate(thread, calls):
    """Calls of getpid from `one` and of write from `two`."""
    for _ in range(calls):
        thread.syscall(GETPID).run(TO_TWO).syscall(WRITE).run(TO_ONE)
    return thread


@pytest.mark.parametrize("drift", [-10, 10])
def test_order_ties_calls_when_the_clocks_drift_apart(rows, code, drift):
    story = Story(code)
    thread = story.start("_start").run("svc")
    for _ in range(20):
        alternate(thread, 1).story.wait(10)
        story.skew += drift
    assert rows(story, "syscalls", "name stack count") == [("getpid", ONE, 20), ("write", TWO, 20)]


def test_order_alone_ties_calls_in_a_trace_without_timestamps(rows, code):
    story = Story(code, timed=False)
    alternate(story.start("_start").run("svc"), 3)
    assert rows(story, "syscalls", "name stack count") == [("getpid", ONE, 3), ("write", TWO, 3)]


def test_calls_in_a_gap_have_no_stack_and_later_ones_their_own(cstrace, tmp_path, rows, code):
    story = Story(code)
    thread = alternate(story.start("_start").run("svc"), 2).lose_trace()
    for _ in range(3):
        thread.syscall(WRITE, traced=False)
    alternate(thread.at("kernel").run("svc"), 2)
    assert rows(story, "syscalls", "name stack count") == [
        ("write", TWO, 4), ("write", ["[unknown]"], 3), ("getpid", ONE, 4)]
    done = cstrace.run("report", story.perf.write(tmp_path), "--view", "syscalls")
    assert "3 of the kernel's 11 events happened outside the trace" in done.stderr


def test_a_call_whose_samples_were_dropped_does_not_take_the_next_ones(rows, code):
    story = Story(code)
    thread = story.start("_start").run("svc").syscall(GETPID).run(TO_TWO).exception(etm.CALL)
    story.perf.lost(2, time=story.time)
    thread.run("store").exception().sleep(5 * MS)
    thread.run(TO_ONE).syscall(GETPID).run("store")
    assert rows(story, "syscalls", "stack count") == [(ONE, 2)]


def test_sleep_is_summed_by_stack_with_blocked_apart_from_preempted(rows, code):
    story = Story(code)
    thread = story.start("_start").run("svc").enter_syscall(READ).sleep(4000).leave_syscall()
    thread.run("c a two").exception().sleep(300, preempted=True, cpu=3).run("svc")
    thread.enter_syscall(READ).sleep(1000).leave_syscall().run("store").exception()
    assert rows(story, "sleep", "name stack count total") == [
        ("blocked", ONE, 1, 4000), ("blocked", TWO, 1, 1000), ("preempted", TWO[:2], 1, 300)]


def test_sleep_needs_only_the_switch_records(cstrace, tmp_path, code):
    story = Story(code, events=False)
    thread = story.start("_start").run("svc").enter_syscall(READ).sleep(4000, preempted=True)
    thread.run(TO_TWO).enter_syscall(READ).sleep(1000).run("store").exception()
    assert folded(cstrace, story.write(tmp_path), "--weight", "sleep") == {
        "prog;_start;one;kernel": 4000, "prog;_start;two;kernel": 1000}


def test_a_thread_without_a_known_frame_comes_last_however_long_it_slept(rows, code):
    story = Story(code)
    story.start("_start", tid=8, name="untraced", cpu=1).wake().sleep(9000).leave_cpu()
    story.perf.exit(8, time=story.time, cpu=1)
    story.start("_start").run("svc").enter_syscall(READ).sleep(10).leave_syscall().run("c")
    assert rows(story, "sleep", "thread stack") == [("prog", ONE), ("untraced", ["[unknown]"])]


def test_sched_switch_tells_preemption_where_the_records_do_not(rows, code):
    story = Story(code)
    thread = story.start("_start").run("svc").enter_syscall(READ)
    thread.sample(SCHED_SWITCH, prev_state=1).sleep(200).leave_syscall().run("store").exception()
    thread.sample(SCHED_SWITCH, prev_state=0x800).sleep(100).run("c").exception()
    assert rows(story, "sleep", "name total") == [("blocked", 200), ("preempted", 100)]


@pytest.mark.parametrize("flags, waker", [(0, "helper"), (IN_HARD_IRQ, None)])
def test_a_sleep_names_its_waker(rows, code, flags, waker):
    story = Story(code)
    sleeper = story.start("_start").run("svc").enter_syscall(READ).leave_cpu()
    helper = story.start("_start", tid=8, name="helper", cpu=3).run("svc").enter_syscall(WRITE)
    helper.sample(SCHED_WAKEUP, pid=7, common_flags=flags).leave_syscall()
    sleeper.wake().leave_syscall().run("store").exception()
    (found, by_interrupt), = rows(story, "sleep", "waker woken_by_interrupt")
    assert (found and found["thread"], by_interrupt) == (waker, not waker)


def paused_story(code):
    """A sleep of 1000 + 500 ns that a pause of 1 ms cuts in two, and a pause while running."""
    story = Story(code)
    thread = story.start("_start").run("svc").enter_syscall(NANOSLEEP).leave_cpu()
    began = story.wait(1000)
    thread.wake().leave_syscall(-ERESTART_RESTARTBLOCK).sleep(MS)
    story.perf.trailer.append(trailer.pause(began, story.time))
    thread.at("svc").enter_syscall(RESTART).sleep(500).leave_syscall().run("store").exception()
    began = story.time
    thread.sleep(MS)
    story.perf.trailer.append(trailer.pause(began, story.time))
    thread.run("c a").exception()
    return story


def test_the_recorders_pauses_are_not_sleep(rows, code):
    assert rows(paused_story(code), "sleep", "stack total") == [(ONE, 1500)]


def test_a_call_that_a_pause_restarted_counts_once(rows, code):
    (name, count, errors, total), = rows(paused_story(code), "syscalls", "name count errors total")
    assert (name, count, errors) == ("nanosleep", 1, 0) and 1500 <= total < 1550


def test_the_recorders_pauses_are_not_run_time(cstrace, tmp_path, code):
    path = paused_story(code).write(tmp_path)
    assert cstrace.json("report", path)["time"] < 100
    left, = (item for item in of_type(cstrace.items(path, view="calls"), "exit")
             if item["function"] == "one")
    assert 1500 <= left["duration"] < 1600


def test_time_in_an_untraced_kernel_counts_apart_from_sleep(cstrace, tmp_path, code):
    story = Story(code, events=False)
    thread = story.start("_start").run("svc").exception(etm.CALL)
    story.wait(700)
    thread.sleep(5000).run("store").exception()
    times = folded(cstrace, story.write(tmp_path), "--weight", "time")
    assert times["prog;_start;one;kernel;[kernel]"] == 702


def test_each_of_many_live_mappings_keeps_its_own_maker(rows, code):
    story = Story(code)
    thread = story.start("_start").run("svc")
    pages = range(0x700000, 0x700000 + 3000 * 0x4000, 0x4000)
    for page in pages:
        thread.syscall(MMAP, (0, 0x1000, 3, ANONYMOUS), page).run(TO_TWO)
        thread.syscall(MMAP, (0, 0x2000, 3, ANONYMOUS), page + 0x2000).run(TO_ONE)
    thread.syscall(GETPID).run("store")
    for page in pages:
        thread.fault(page).fault(page + 0x2000).fault(page + 0x3000)
    thread.run("c").exception()
    assert rows(story, "faults", "minor mapping") == [
        (6000, {"name": "[anon]", "size": 0x2000, "stack": TWO}),
        (3000, {"name": "[anon]", "size": 0x1000, "stack": ONE})]


def test_a_fault_has_its_mapping_and_the_stack_that_made_it(rows, code):
    story = Story(code)
    thread = story.start("_start").run("svc").syscall(MMAP, (0, 0x4000, 3, ANONYMOUS), 0x700000)
    thread.run("store").fault(0x700000).fault(0x703fff, "major-faults")
    thread.run(TO_TWO).syscall(MUNMAP, (0x700000, 0x4000)).run(TO_ONE).syscall(GETPID)
    thread.run(TO_TWO).syscall(MMAP, (0, 0x1000, 3, ANONYMOUS), 0x700000)
    thread.run(TO_ONE).syscall(GETPID).run("store").fault(0x700008).fault(0x702000)
    thread.fault(code.one).run("c").exception()
    assert sorted(rows(story, "faults", "stack minor major mapping"), key=repr) == sorted([
        (ONE, 1, 1, {"name": "[anon]", "size": 0x4000, "stack": ONE}),
        (ONE, 1, 0, {"name": "[anon]", "size": 0x1000, "stack": TWO}),
        (ONE, 1, 0, {"name": None, "size": None, "stack": None}),
        (ONE, 1, 0, {"name": str(code.path), "size": 0x1000, "stack": None})], key=repr)


def test_the_heap_is_made_by_brk(rows, code):
    story = Story(code)
    thread = story.start("_start").run("svc").syscall(BRK, (0,), 0x500000)
    thread.run(TO_TWO).syscall(BRK, (0x521000,), 0x521000).run("store").fault(0x500010)
    assert rows(story, "faults", "mapping") == [
        ({"name": "[heap]", "size": 0x21000, "stack": TWO},)]


def test_a_fault_inside_a_system_call_has_that_calls_stack(rows, code):
    story = Story(code)
    thread = story.start("_start").run("svc").syscall().run(TO_TWO).enter_syscall(READ)
    thread.sample("minor-faults", ip=0xffff800008000000, address=0x9000, in_kernel=True)
    thread.leave_syscall().run("d").exception()
    assert rows(story, "faults", "stack count") == [(TWO, 1)]


def jobs(code):
    story = Story(code, events=False)
    thread = story.start("_start")
    for route, takes in ("svc", 100), (TO_TWO, 600), (TO_ONE, 300):
        thread.run(route).exception(etm.CALL)
        thread.sample(WORK_START, job=-3, queue=0xffff000000001000, label="a\x1bb")
        thread.sample(WORK_END, after=takes).story.wait(1)
    thread.run("store").exception()
    return story


def test_a_tracepoint_is_timed_to_its_end(rows, code):
    assert rows(jobs(code), "tracepoints", "name stack count total min max") == [
        ("work:job_start", TWO, 1, 600, 600, 600), ("work:job_start", ONE, 2, 400, 100, 300)]


def test_tracepoints_read_as_a_tree_with_percentages(cstrace, tmp_path, code):
    assert cstrace.run("report", jobs(code).write(tmp_path), "--view", "tracepoints").stdout == """\
thread, event     count    total  average      min      max
all                   3

prog[7]               3
  work:job_start      3   1.0 us   333 ns   100 ns   600 ns
    100.0%      3    1.0 us  _start
     60.0%      1    600 ns    two > kernel
     40.0%      2    400 ns    one > kernel
"""


def test_the_events_view_shows_a_tracepoints_fields(cstrace, tmp_path, code):
    path = jobs(code).write(tmp_path)
    first = of_type(cstrace.items(path, view="events"), "tracepoint")[0]
    assert first["fields"] == {"job": -3, "queue": "0xffff000000001000", "label": "a\x1bb"}
    assert r"work:job_start job=-3 queue=0xffff000000001000 label=a\x1bb" in cstrace.run(
        "decode", path, "--view", "events").stdout


def test_the_events_view_names_calls_and_their_arguments(cstrace, tmp_path, code):
    story = Story(code)
    thread = story.start("_start").run("svc")
    thread.syscall(MMAP, (0, 2228224, 3, 0x22, 2**32 - 1), 0x7000)
    thread.run(TO_TWO).syscall(WRITE, (99, 0x1000, 5), -EBADF).run(TO_ONE).syscall(999, (1,))
    path = story.write(tmp_path)
    text = cstrace.run("decode", path, "--view", "events").stdout
    assert ("mmap(addr: 0, length: 2228224, prot: READ|WRITE, flags: PRIVATE|ANONYMOUS, fd: -1, "
            "offset: 0) = 0x7000") in text
    assert "write(fd: 99, buf: 0x1000, count: 5) = -EBADF" in text
    assert "syscall_999(arg0: 0x1, arg1: 0," in text
    write = of_type(cstrace.items(path, view="events"), "syscall")[1]
    assert (write["arguments"], write["result"], write["error"], write["stack"]) == (
        {"fd": 99, "buf": "0x1000", "count": 5}, -EBADF, "EBADF", TWO)


@pytest.mark.parametrize("command, option", [
    ("report --view syscalls", "--events syscalls"), ("report --view faults", "--events faults"),
    ("report --view tracepoints", "--events GROUP:NAME"),
    ("export --format folded -o - --weight syscalls", "--events syscalls"),
    ("export --format folded -o - --weight faults", "--events faults")])
def test_a_view_without_its_events_says_what_to_record(cstrace, tmp_path, code, command, option):
    story = Story(code, events=False)
    story.start("_start").run("svc").exception()
    done = cstrace.run(*command.split(), story.write(tmp_path), status=1)
    assert f"cstrace record {option}" in done.stderr and not done.stdout


def test_damaged_tracepoint_formats_never_crash(cstrace, tmp_path, code):
    story = jobs(code)
    story.write(tmp_path)
    whole, rng = story.perf.features[perf_file.FEATURE_TRACING_DATA], random.Random(1)
    cases = [whole[:size] for size in range(0, len(whole), 211)]
    cases += [whole.replace(b"offset:8;\tsize:4", b"offset:-8;size:99"),
              whole.replace(b"size:8;", b"size:0;"),
              whole.replace(b"void * queue", b"__data_loc q")]
    for _ in range(25):
        at = rng.randrange(len(whole))
        cases.append(whole[:at] + struct.pack("B", rng.choice(b"\0\n;:[]( 9\xff")) + whole[at + 1:])
    for data in cases:
        story.perf.features[perf_file.FEATURE_TRACING_DATA] = data
        cstrace.run("decode", story.perf.write(tmp_path), "--view", "events", "--json")


@pytest.mark.parametrize("events, second", [(True, "nanosleep"), (False, None)])
def test_a_sleep_names_its_system_call(cstrace, tmp_path, events, second):
    story = Story(assemble("""
    _start: mov     x8, #63
    .first: svc     0
            mov     x8, x0
    .then:  svc     0
            nop
    .end:   nop"""), events=events)
    thread = story.start("_start").run("first").enter_syscall(READ).sleep(3000).leave_syscall()
    thread.run("then").enter_syscall(NANOSLEEP).sleep(2000).leave_syscall()
    thread.run("end").exception().sleep(1000)
    path = story.write(tmp_path)
    sleeps = of_type(cstrace.items(path, view="events"), "sleep")
    assert [sleep["syscall"] for sleep in sleeps] == ["read", second, None]
    rows = cstrace.json("report", path, "--view", "sleep")["sleeps"]
    assert {row["syscall"] for row in rows} == {"read", second, None}
    assert "\n    in read\n" in cstrace.run("report", path, "--view", "sleep").stdout
