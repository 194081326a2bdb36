"""The recordings in tests/data, which every version of cstrace must go on decoding."""
import hashlib
import itertools
from collections import Counter

import pytest

from support.command import ROOT, addresses, of_type

DATA = ROOT / "tests/data"
# For each thread of a single-stepped run: its length, and the digest of its addresses.
FLOWS = {
    "four-threads.data": [(4454, "874f899b408a6a38"), (4705, "dbbb5ac2d10f2cbe"),
                          (4801, "6bbe7a2041632562"), (5014, "f1ee3c725c5a45c4")],
    "tour.data": [(12399, "0cb250759eb848b3")],  # without its stays on CPUs 1 and 2
    "paused.data": [(156709, "f11c5ca333893a7b")],
    "crash.data": [(111, "efa96c0312b41302")],  # without the instruction that faults
}
GAPS = {"tour.data": [("untraceable-cpu", 1), ("untraceable-cpu", 2)]}


def summary(flow):
    text = "".join(f"{address:x}\n" for address in flow)
    return len(flow), hashlib.sha256(text.encode()).hexdigest()[:16]


@pytest.mark.parametrize("engine", ["auto", "opencsd"])
@pytest.mark.parametrize("name", sorted(file.name for file in DATA.glob("*.data")))
def test_a_stored_recording_decodes_to_the_single_stepped_flow(cstrace, name, engine):
    items = cstrace.items(DATA / name, "--engine", engine)
    ranges = of_type(items, "range")
    assert [summary(addresses([item for item in ranges if item["tid"] == tid]))
            for tid in sorted({item["tid"] for item in ranges})] == FLOWS[name]
    assert [(gap["reason"], gap["cpu"]) for gap in of_type(items, "gap")] == GAPS.get(name, [])


def test_a_stored_recording_still_has_its_symbols(cstrace):
    functions = cstrace.json("report", DATA / "paused.data")["functions"]
    calls = {function["name"]: function["calls"] for function in functions}
    assert (calls["work"], calls["fib"]) == (35, 35 * 177)  # fib(10) makes 177 calls


def test_a_stored_recording_still_has_its_events(cstrace):
    counts = Counter()
    for row in cstrace.json("report", DATA / "tour.data", "--view", "syscalls")["syscalls"]:
        counts[row["name"]] += row["count"]
    assert (counts["sched_setaffinity"], counts["getpid"]) == (5, 6)


def test_events_on_a_cpu_without_trace_follow_its_gap(cstrace):
    items = cstrace.items(DATA / "tour.data", view="events")
    cpus = [item["cpu"] for item in items if item["type"] in ("gap", "syscall", "exception")]
    assert [cpu for cpu, _ in itertools.groupby(cpus)] == [0, 3, 1, 4, 2, 5]
