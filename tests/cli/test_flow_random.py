"""On random trace, valid or damaged, every engine and number of jobs gives the same flow.

FLOW_SEEDS=FIRST-LAST tries other seeds than the usual few.
"""
import itertools
import os
import random

import pytest

from support import etm, frames
from support.command import spans
from support.encoder import Encoder
from support.flow import Flow, assert_same, assert_same_sums, decode, decode_with
from support.perf_data import PerfData
from support.random_flow import RandomCode, RandomThread, damage, packet_soup

FIRST_SEED, LAST_SEED = map(int, os.environ.get("FLOW_SEEDS", "0-7").split("-"))
SEEDS = range(FIRST_SEED, LAST_SEED + 1)
STREAM_BYTES = 60_000  # two or three pieces
OPTIONS = (etm.TIMESTAMPS, etm.RETURN_STACK, etm.CYCLE_COUNTS)


def config_of(seed):
    """Eight seeds in a row have every choice of the options."""
    return etm.CONTEXT_IDS | sum(option for bit, option in enumerate(OPTIONS) if seed >> bit & 1)


class Case:
    """Three processes, two with other code at one address, take turns on one or two CPUs."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.config = config_of(seed)
        timed, return_stack, cycles = (bool(self.config & option) for option in OPTIONS)
        codes = [RandomCode(seed % 4), RandomCode(4), RandomCode(5, address=0xffff_8000_0000)]
        self.threads = [RandomThread(code, tid, rng) for tid, code in enumerate(codes, 7)]
        self.encoders = {
            cpu: Encoder(1000 if timed else None, return_stack, rng.choice([256, 4096]),
                         cycle_threshold=cycles * 16 or None, rng=rng)
            for cpu in (0, 3)[:1 + timed]}
        now = 1000
        while len(self.encoders[0].out) < STREAM_BYTES:
            encoder = self.encoders[0 if rng.random() < 0.8 else max(self.encoders)]
            encoder.ticks = now + 10
            rng.choice(self.threads).run(encoder, rng.choice([0, 3, 30, 300]))
            now = encoder.ticks

    def write(self, folder, edit_packets=bytes, edit_frames=bytes, without_code=()):
        perf = PerfData(cpu_wide=True, exact_time=True, config=self.config)
        for thread in self.threads:
            if thread.tid in without_code:
                perf.comm(thread.tid, "unmapped")
            else:
                perf.process(thread.tid, thread.code.program)
        streams = {frames.trace_id(cpu): edit_packets(bytes(encoder))
                   for cpu, encoder in self.encoders.items()}
        perf.chunk(edit_frames(frames.interleaved(streams, self.rng.randint(5, 200))), time=10**9)
        return perf.write(folder)


def agreed_flow(cstrace, path):
    """Also compares the events, and the sums, for which the fast path lists no ranges."""
    ways = [("--jobs", 1), ("--jobs", 3), ("--jobs", 2, "--engine", "opencsd")]
    assert_same_sums(cstrace, path, ways)
    events = [decode_with(cstrace, path, *way, view="events") for way in ways]
    for other in events[1:]:
        assert_same(events[0], other)
    runs = [cstrace.run("decode", path, "--view", "ranges", "--json", *way) for way in ways]
    lines = [run.stdout.splitlines()[:-1] for run in runs]
    for other in lines[1:]:
        for index, (ours, theirs) in enumerate(itertools.zip_longest(lines[0], other)):
            assert ours == theirs, f"line {index}"
    assert runs[0].stderr == runs[1].stderr
    return Flow(runs[0])


@pytest.mark.parametrize("seed", SEEDS)
def test_valid_trace_gives_what_ran_by_the_fast_path(cstrace, tmp_path, seed):
    case = Case(seed)
    flow = agreed_flow(cstrace, case.write(tmp_path))
    assert flow.gaps[:1] == []
    for thread in case.threads:
        assert spans([item for item in flow.ranges if item["tid"] == thread.tid]) == thread.ranges
    assert flow.account["engines"]["opencsd"] == 0


@pytest.mark.parametrize("seed", SEEDS)
def test_others_without_code_do_not_disturb_the_selected_thread(cstrace, tmp_path, seed):
    """Its addresses are stored as differences from theirs, which the fast path passes over."""
    case = Case(seed)
    flow = decode(cstrace, case.write(tmp_path, without_code=(8, 9)), "--pid", 7)
    assert spans(flow.ranges) == case.threads[0].ranges and not flow.gaps
    assert flow.account["engines"]["opencsd"] == 0


@pytest.mark.parametrize("seed", SEEDS)
def test_damaged_packets_give_one_flow(cstrace, tmp_path, seed):
    case = Case(seed)
    count = case.rng.choice([1, 2, 4, 40])
    agreed_flow(cstrace, case.write(tmp_path, lambda packets: damage(packets, case.rng, count)))


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_damaged_frames_give_one_flow_with_gaps(cstrace, tmp_path, seed):
    case = Case(seed)
    path = case.write(tmp_path, edit_frames=lambda data: data[:4096] + damage(data[4096:],
                                                                              case.rng, 10))
    assert agreed_flow(cstrace, path).gaps


@pytest.mark.parametrize("seed", SEEDS)
def test_packets_in_any_order_give_one_flow(cstrace, tmp_path, seed):
    """An error hands a whole piece to OpenCSD, so each odd sequence gets a chunk of its own."""
    rng, code = random.Random(seed), RandomCode(seed % 4)
    perf = PerfData(cpu_wide=True, exact_time=True, config=config_of(seed),
                    registers=etm.ETE if seed % 3 == 2 else etm.CORTEX_A57)
    perf.process(7, code.program)
    perf.process(8, RandomCode(4).program)
    for _ in range(1000):
        perf.chunk({0: etm.start(rng.choice(code.starts), 7, ticks=1000)
                    + packet_soup(code, rng, rng.randrange(10))})
    engines = agreed_flow(cstrace, perf.write(tmp_path)).account["engines"]
    assert engines["fast"] and engines["opencsd"]
