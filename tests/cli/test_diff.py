"""cstrace diff: of two calls, and of two recordings."""
from xml.etree import ElementTree

import pytest

from support.requests import SOURCE, preempted, reading, rehashing, server, usual
from support.story import Story


def changes(report, members="self calls"):
    return {row["name"]: tuple(row[member] for member in members.split())
            for row in report["functions"]}


def record(folder, tell, code=None):
    folder.mkdir(exist_ok=True)
    story = Story(code or server())
    tell(story.start("_start")).exception()
    return story.write(folder)


def test_the_slowest_call_is_compared_with_the_median(cstrace, tmp_path):
    code = server()
    path = record(tmp_path, lambda thread: usual(rehashing(usual(thread, 3), 10), 3))
    report = cstrace.json("diff", path, "--function", "handle")
    assert [(call["call"], call["instructions"]) for call in report["calls"]] == [(1, 5), (4, 39)]
    assert changes(report) == {"rehash": ([0, 22], [0, 1]), "leaf": ([0, 10], [0, 10]),
                               "handle": ([3, 5], [1, 1]), "parse": ([2, 2], [1, 1])}
    parting = report["divergence"]
    assert (parting["after"], parting["address"], parting["stack"]) == (
        4, hex(code.check), ["_start", "handle"])
    assert [(way["address"], way["line"] - parting["line"]) for way in parting["next"]] == [
        (hex(code.done), 1), (hex(code.slow), 2)]
    assert cstrace.run("diff", path, "--function", "handle").stdout == """\
        call        start      time   running   waiting    asleep  instructions  thread
median     1  1.000000012      5 ns      5 ns         -         -             5  prog[7]
slowest    4  1.000000033     39 ns     39 ns         -         -            39  prog[7]

  self            self     self   total   calls    calls
change          median  slowest  change  median  slowest  function
   +22     new       0       22     +32       0        1  rehash
   +10     new       0       10     +10       0       10  leaf
    +2  +66.7%       3        5     +34       1        1  handle

they first part after 4 instructions, in
  _start > handle
  branch   handle+0x4 at code.s:12
  median   handle+0x8 at code.s:13
  slowest  handle+0xc at code.s:14
"""


def test_a_call_that_only_waited_ran_the_same_instructions(cstrace, tmp_path):
    path = record(tmp_path, lambda thread: rehashing(preempted(usual(thread, 3), 7000), 4))
    report = cstrace.json("diff", path, "--function", "handle")
    assert report["calls"][1]["call"] == 4 and report["divergence"] is None
    assert report["sleeps"] == [
        {"name": "preempted", "total": 7000, "stack": ["_start", "handle", "parse"]}]
    by_instructions = cstrace.json("diff", path, "--function", "handle", "--weight", "instructions")
    assert by_instructions["calls"][1]["call"] == 5


def test_calls_of_different_threads_part_inside_a_callee(cstrace, tmp_path):
    story = Story(server())
    usual(story.start("_start"), 2).exception()
    reading(story.start("_start", tid=8, cpu=3), 5000).exception()
    report = cstrace.json("diff", story.write(tmp_path), "--function", "handle")
    assert [call["tid"] for call in report["calls"]] == [7, 8]
    assert (report["divergence"]["after"], report["divergence"]["symbol"]) == (2, "parse")


def test_a_call_that_a_gap_cut_is_never_the_slowest(cstrace, tmp_path):
    def tell(thread):
        rehashing(usual(thread, 2), 1).run("check slow more").lose_trace(10**6)
        return thread.at("more").run("back again")

    assert cstrace.json("diff", record(tmp_path, tell), "--function", "handle")[
        "calls"][1]["call"] == 3


def test_one_call_is_not_enough(cstrace, tmp_path):
    assert "two whole calls of 'handle' are needed" in cstrace.run(
        "diff", record(tmp_path, usual), "--function", "handle", status=1).stderr


@pytest.fixture
def pair(tmp_path):
    """700 instructions, and then 707 of a rebuild with another name, layout and address."""
    rebuilt = server(SOURCE.replace("parse:", "unused: nop\nparse:"), address=0x800000, name="new")
    return (record(tmp_path / "a", lambda thread: usual(thread, 100).run("_start")),
            record(tmp_path / "b", lambda thread: rehashing(usual(thread, 99), 1).run("_start"),
                   rebuilt))


def test_two_recordings_are_matched_by_name_across_a_rebuild(cstrace, pair):
    report = cstrace.json("diff", *pair)
    assert list(changes(report, "self total calls").items()) == [
        ("rehash", ([0, 4], [0, 5], [0, 1])), ("handle", ([300, 302], [500, 507], [100, 100])),
        ("leaf", ([0, 1], [0, 1], [0, 1])), ("_start", ([200, 200], [700, 707], [0, 0])),
        ("parse", ([200, 200], [200, 200], [100, 100]))]
    assert report["complete"] and report["instructions"] == [700, 707]
    assert "same number of instructions" in cstrace.run("diff", pair[0], pair[0]).stdout


def test_functions_of_one_name_in_two_files_stay_apart(cstrace, tmp_path):
    def run(folder, count):
        other = server(address=0x800000, name="other")
        story = Story(server(), other)
        thread = usual(story.start("_start"), 2).exception()
        story.programs = other,
        usual(thread.at("_start"), count).exception()
        folder.mkdir()
        return story.write(folder)

    rows = cstrace.json("diff", run(tmp_path / "a", 1), run(tmp_path / "b", 5))["functions"]
    assert [(row["file"].split("/")[-1], row["calls"]) for row in rows if row["name"] == "handle"
            ] == [("other", [1, 5]), ("program", [2, 2])]


@pytest.mark.parametrize("threshold, status", [("0.9%", 4), ("1", 0), (" 1.5 %", 0), ("x", 2)])
def test_a_threshold_sets_the_exit_status(cstrace, pair, threshold, status):
    cstrace.run("diff", *pair, "--threshold", threshold, status=status)


def test_an_improvement_passes_any_threshold(cstrace, pair):
    cstrace.run("diff", *reversed(pair), "--threshold", 0)


def test_an_incomplete_side_is_named_and_never_passes(cstrace, pair, tmp_path):
    lossy = record(tmp_path / "c", lambda thread: usual(usual(thread).lose_trace().at("_start")))
    for sides in (pair[0], lossy), (lossy, lossy):
        done = cstrace.run("diff", *sides, "--threshold", 5, status=3)
        assert f"{lossy} is incomplete" in done.stderr and "(INCOMPLETE" in done.stdout
        assert f"{pair[0]} is incomplete" not in done.stderr


@pytest.mark.parametrize("order, change, is_red", [(1, "0 → 5 instructions (new)", True),
                                                   (-1, "5 → 0 instructions (gone)", False)])
def test_a_differential_flame_graph_shows_growth_in_red(cstrace, pair, order, change, is_red):
    cstrace.run("diff", *pair[::order], "-o", "diff.svg")
    frames = {frame[0].text.split("\n")[0]: frame for frame in
              ElementTree.parse(cstrace.cwd / "diff.svg").find("*[@id='frames']")}
    red, _, blue = bytes.fromhex(frames["rehash"][1].get("fill")[1:])
    assert frames["rehash"][0].text.endswith(change) and (red > blue + 100) == is_red
    assert abs(red - blue) > 100 and frames["rehash"].get("data-weight") == "5"
    assert frames["parse"][1].get("fill") == "#d9dde3"


def test_the_picture_never_replaces_an_input(cstrace, pair):
    before = pair[0].read_bytes()
    cstrace.run("diff", *pair, "-o", pair[0], status=2)
    assert pair[0].read_bytes() == before
