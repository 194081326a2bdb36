"""What the recorder's gates do to a program shows as no run time, sleep or waker."""
import pytest

from support import etm, trailer
from support.assembly import assemble
from support.command import of_type
from support.story import NANOSLEEP, Story
from support.tracepoints import SCHED_SWITCH, SCHED_WAKEUP

US, MS = 10**3, 10**6
PROGRAM, OTHER, RECORDER, GATE = 7, 8, 50, 51


class Gated(Story):
    """The program is inside `work`, on CPU 0. Linux 4.9 does not tell of preemption."""

    def __init__(self, tells_preemption=True):
        super().__init__(assemble("""
        _start: bl      work
        .back:  nop
        work:   nop
        .svc:   svc     0
        .next:  nop
        .last:  ret"""))
        self.tells_preemption = tells_preemption
        self.perf.pids[GATE] = RECORDER
        self.perf.trailer += [trailer.gate(RECORDER, GATE, 0), trailer.gate(RECORDER, RECORDER)]
        self.start("_start", tid=RECORDER, name="cstrace", cpu=3)
        self.thread = self.start("_start").run("svc")

    def turns(self, *turns, preempted=True):
        """CPU 0 goes from the program to each (thread, nanoseconds), and back. 0 is idle."""
        last = PROGRAM
        for tid, length in (*turns, (PROGRAM, 0)):
            self.perf.switch(last, True, tid, last == PROGRAM and preempted
                             and self.tells_preemption, time=self.wait(1), cpu=0)
            self.perf.switch(tid, False, last, time=self.wait(1), cpu=0)
            if length >= 5 * MS and tid == GATE:
                self.perf.trailer.append(trailer.pause(self.time, self.time + length))
            self.wait(length)
            last = tid

    def end(self, folder):
        self.thread.run("back").exception()
        return self.write(folder)


def sleeps(cstrace, path, *options):
    """Each state, with its microseconds."""
    rows = cstrace.json("report", path, "--view", "sleep", *options)["sleeps"]
    return [(row["name"], row["total"] // US) for row in rows if row["tid"] != OTHER]


def duration(cstrace, path):
    left, = (item for item in of_type(cstrace.items(path, view="calls"), "exit")
             if item["function"] == "work")
    return left["duration"] // US


@pytest.mark.parametrize("tells_preemption", [True, False])
def test_looks_and_holds_take_no_time(cstrace, tmp_path, tells_preemption):
    story = Gated(tells_preemption)
    story.thread.syscall().run("last").exception()
    story.turns((GATE, 40 * US))
    story.turns((GATE, 9 * MS))
    path = story.end(tmp_path)
    assert (sleeps(cstrace, path), duration(cstrace, path)) == ([], 0)
    assert cstrace.json("report", path)["time"] < US


def test_a_wait_for_another_thread_stays(cstrace, tmp_path):
    story = Gated()
    story.thread.syscall().run("last").exception()
    story.turns((GATE, 9 * MS), (OTHER, 300 * US), (GATE, 40 * US), (OTHER, 200 * US))
    path = story.end(tmp_path)
    assert (sleeps(cstrace, path), duration(cstrace, path)) == ([("preempted", 500)], 500)


@pytest.mark.parametrize("tells_preemption", [True, False])
def test_a_sleep_stays_and_loses_only_the_pauses(cstrace, tmp_path, tells_preemption):
    story = Gated(tells_preemption)
    story.thread.enter_syscall(NANOSLEEP)
    story.turns((0, 100 * US), (GATE, 40 * US), (0, 100 * US), preempted=False)
    story.turns((0, 100 * US), (GATE, 9 * MS), preempted=False)
    story.thread.leave_syscall()
    path = story.end(tmp_path)
    call, = cstrace.json("report", path, "--view", "syscalls")["syscalls"]
    assert [time for _, time in sleeps(cstrace, path)] == [340]
    assert (call["total"] // US, duration(cstrace, path)) == (340, 340)


def test_what_ran_before_its_gate_came_is_run_time(cstrace, tmp_path):
    story = Gated()
    story.thread.exception(etm.CALL)
    story.perf.trailer.append(trailer.pause(story.time, story.wait(700 * US) + MS))
    story.turns((GATE, MS))
    path = story.end(tmp_path)
    assert (sleeps(cstrace, path), duration(cstrace, path)) == ([], 700)


def test_the_recorder_is_no_waker_and_shows_only_on_request(cstrace, tmp_path):
    story = Gated()
    story.thread.enter_syscall(NANOSLEEP)
    story.perf.sample(SCHED_WAKEUP, RECORDER, pid=PROGRAM, time=story.time + 4 * US, cpu=3)
    story.turns((0, US), (GATE, US), (0, US), (GATE, US), (0, US), preempted=False)
    story.thread.leave_syscall()
    path = story.end(tmp_path)
    rows = cstrace.json("report", path, "--view", "sleep")["sleeps"]
    assert [(row["tid"], row["waker"]) for row in rows] == [(PROGRAM, None)]
    rows = cstrace.json("report", path, "--view", "sleep", "--all-processes")["sleeps"]
    assert {row["tid"] for row in rows} == {PROGRAM, GATE}


@pytest.mark.parametrize("has_gates, wanted", [(True, [("blocked", 30)]), (False, [])])
def test_a_ptrace_stop_is_the_recorders_only_without_gates(cstrace, tmp_path, has_gates, wanted):
    story = Gated()
    if not has_gates:
        story.perf.trailer.remove(trailer.gate(RECORDER, GATE, 0))
    story.thread.exception(etm.CALL).sample(SCHED_SWITCH, prev_state=8).sleep(30 * US)
    assert sleeps(cstrace, story.end(tmp_path)) == wanted
