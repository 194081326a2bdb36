"""A change of code is placed in its thread's flow, also where times are too rough to place it."""
import random

import pytest

from support import etm
from support.assembly import assemble
from support.code_cases import names, straight
from support.flow import assert_same, decode
from support.perf_data import PerfData

HOST = """
load:   mov     x8, #222        // mmap
        svc     0
.loaded:
        blr     x1
.called:
        mov     x8, #124        // sched_yield
        svc     0
.yielded:
        blr     x1
.again: b       load
"""
EXECS = """
{name}: {padding}
        mov     x8, #221        // execve
        svc     0
.end:   nop
"""
START, PERIOD, SLACK = 10**9, 10**6, 20000


def library(name, length):
    return straight(name, length, shared=True, name=f"lib{name}.so").moved(0x7f00000000)


def leaves(flow):
    return [name for name in names(flow.items) if name in ("old", "new")]


class Loader:
    """In each turn on a CPU, thread 7 calls a library, maps the other there, and calls that."""

    def __init__(self, **options):
        self.host, self.libraries = assemble(HOST), (library("old", 2), library("new", 3))
        self.perf = PerfData(cpu_wide=True, **options)
        self.perf.process(7, self.host, self.libraries[0], time=START - PERIOD)
        self.trace, self.called, self.times = {0: etm.sync(), 3: etm.sync()}, [], []

    def call(self, at, back, time, tid=7):
        return (etm.resume(self.host[at], tid, time) + etm.atoms("E")
                + etm.address(self.libraries[0].start) + etm.atoms("E")
                + etm.address(self.host[back]))

    def leave(self, after, time):
        return etm.exception(etm.CALL, self.host[after]) + etm.timestamp(time)

    def turn(self, number, cpu=0, late=0):
        """The kernel's record of the mapping is `late` by so many nanoseconds."""
        time = START + number * PERIOD + random.Random(number).randrange(PERIOD // 2)
        self.times.append(time)
        before, after = self.libraries[number % 2], self.libraries[1 - number % 2]
        self.perf.run(7, cpu, time - SLACK, time + SLACK)
        self.perf.map(7, after, time=time + 15 + late, cpu=cpu)
        self.trace[cpu] += (etm.sync() + self.call("yielded", "again", time) + etm.atoms("E")
                            + self.leave("loaded", time + 10)
                            + self.call("loaded", "called", time + 20)
                            + self.leave("yielded", time + 30))
        self.called += [("old", "new")[each is self.libraries[1]] for each in (before, after)]

    def write(self, folder, turns):
        self.perf.chunk(self.trace, time=START + turns * PERIOD)
        return self.perf.write(folder)


@pytest.mark.parametrize("cpus", [(0,), (0, 3)])
def test_libraries_in_turn_are_told_apart_by_the_call_that_maps_them(cstrace, tmp_path, cpus):
    loader, turns = Loader(), 600  # enough for several pieces
    for number in range(turns):
        loader.turn(number, cpus[number % len(cpus)], late=(-5000, 0, 5000)[number % 3])
    path = loader.write(tmp_path, turns)
    flow = decode(cstrace, path, "--jobs", 1)
    assert flow.account["clock"]["error"] > 1000
    # Nothing before the first call, or after the last, says on which side of a change it is.
    assert leaves(flow) == loader.called[1:-1]
    assert flow.gap_reasons == ["no-image"] * 2
    assert_same(decode(cstrace, path, "--jobs", 3), flow)


def test_an_exact_clock_leaves_no_doubt(cstrace, tmp_path):
    loader = Loader(exact_time=True)
    for number in range(4):
        loader.turn(number)
    flow = decode(cstrace, loader.write(tmp_path, 4))
    assert (leaves(flow), flow.gaps) == (loader.called, [])


def test_code_that_another_thread_replaces_meanwhile_is_a_gap(cstrace, tmp_path):
    loader = Loader(exact_time=True)
    loader.perf.fork(7, 8, thread=True)
    loader.turn(0)
    time, = loader.times
    for start, end in ((-100, -90), (0, 30), (100, 110)):
        loader.trace[3] += (loader.call("loaded", "called", time + start, tid=8)
                            + loader.leave("yielded", time + end))
    flow = decode(cstrace, loader.write(tmp_path, 1))
    assert names([item for item in flow.items if item["tid"] == 8]) == [
        "load", "old", "load", "load", "load", "load", "new", "load"]
    assert [(gap["tid"], "replaced" in gap["cause"]) for gap in flow.gaps] == [(8, True)]


def test_code_with_no_timestamp_of_its_own_does_not_take_an_old_one(cstrace, tmp_path):
    loader = Loader(exact_time=True)
    loader.perf.map(7, loader.libraries[1], time=START + 500)
    loader.trace[0] += (loader.call("yielded", "again", START) + etm.atoms("E")
                        + loader.leave("loaded", START + 10)
                        + loader.call("loaded", "called", None))
    flow = decode(cstrace, loader.write(tmp_path, 1))
    assert (leaves(flow), flow.gap_reasons) == (["old"], ["no-image"])


@pytest.mark.parametrize("stamped", [False, True])
def test_execs_of_programs_at_one_address_are_counted_off(cstrace, tmp_path, stamped):
    programs = [assemble(EXECS.format(name=name, padding="nop; " * length))
                for length, name in enumerate(("old", "new"))]
    perf = PerfData(config=etm.CONTEXT_IDS | etm.TIMESTAMPS * stamped)
    packets = etm.sync()
    for number in range(10):
        program = programs[number % 2]
        perf.process(7, program)
        if number == 0:
            perf.chunk({0: etm.sync()})  # the trace begins here
        packets += (etm.resume(program.start, 7, 100 + number if stamped else None)
                    + etm.exception(etm.CALL, program["end"]))
    perf.chunk({0: packets})
    flow = decode(cstrace, perf.write(tmp_path))
    assert (leaves(flow), flow.gaps) == (["old", "new"] * 5, [])
