"""Reports and exports that sum several recordings."""
import pytest

from support.command import ROOT
from support.requests import SOURCE, reading, rehashing, server, usual
from support.story import Story, folded
from support.viewers import callgrind_functions, pprof_top

STORED = ROOT / "tests/data/tour.data"


@pytest.fixture
def record(tmp_path):
    def make(name, tell, code=None, tid=7, **options):
        story = Story(code or server(), **options)
        tell(story.start("_start", tid=tid)).exception()
        (tmp_path / "draft").mkdir(exist_ok=True)
        return story.write(tmp_path / "draft").rename(tmp_path / name).name
    return make


@pytest.fixture
def pair(record, tmp_path):
    """Two boards have one build, under two names and at two addresses."""
    code = server(shared=True)
    return (record("a", lambda thread: reading(usual(thread, 2), 1000), code.moved(0x500000)),
            record("b", lambda thread: reading(rehashing(thread, 10), 3000),
                   code.copy(tmp_path / "renamed").moved(0x900000), tid=9))


def rows(report, members, key="functions"):
    return [tuple(row[member] for member in members.split()) for row in report[key]]


def test_one_build_is_summed_whatever_its_path_and_address(cstrace, pair):
    report = cstrace.json("report", *pair)
    assert rows(report, "name self total calls")[:4] == [
        ("rehash", 22, 32, 1), ("handle", 17, 63, 5), ("parse", 14, 14, 5), ("leaf", 10, 10, 10)]
    account = report["account"]
    assert (account["inputs"], account["instructions"]) == (2, 71)
    assert rows(cstrace.json("report", *pair, "--view", "files"), "self", "files")[0] == (71,)
    assert "2 inputs" in cstrace.run("report", *pair).stderr


def test_threads_and_their_events_are_summed_by_name(cstrace, pair):
    assert rows(cstrace.json("report", *pair, "--view", "threads"), "thread tid self", "threads"
                ) == [("prog", None, 71)]
    assert rows(cstrace.json("report", *pair, "--view", "sleep"), "thread stack count total max",
                "sleeps") == [("prog", ["_start", "handle", "parse"], 2, 4000, 3000)]


@pytest.mark.parametrize("view, key, member", [
    ("functions", "functions", "total"), ("files", "files", "time"), ("threads", "threads", "self"),
    ("tree", "callees", "total"), ("lines", "lines", "self"), ("sleep", "sleeps", "total"),
    ("syscalls", "syscalls", "count"), ("faults", "faults", "count"),
    ("tracepoints", "tracepoints", "count")])
def test_three_copies_of_a_recording_give_three_times_each_row(cstrace, view, key, member):
    one, three = (sorted(row[member] for row in
                         cstrace.json("report", *[STORED] * count, "--view", view)[key])
                  for count in (1, 3))
    assert one and three == [3 * value for value in one]


def test_the_exports_that_are_sums_add_up(cstrace, tmp_path, pair):
    assert folded(cstrace, *pair)["prog;_start;handle;parse"] == 14
    export = "export", *pair, "-o", "-", "--format"
    assert "2 recordings" in cstrace.run(*export, "flamegraph").stdout
    cstrace.run("export", *pair, "--format", "pprof", "-o", "p")
    assert pprof_top(tmp_path, "p")["handle"] == (17, 63)
    cstrace.run("export", *pair, "--format", "callgrind", "-o", "c")
    assert callgrind_functions(tmp_path, "--inclusive=yes", "c")["handle"] == 63
    tracefile = cstrace.run(*export, "lcov").stdout
    assert "FNDA:5,handle\n" in tracefile and tracefile.count("SF:") == 1
    assert "\n1008-1008:5\n" in cstrace.run(*export, "autofdo").stdout


@pytest.mark.parametrize("build_id", [True, False])
def test_two_builds_of_one_path_stay_apart(cstrace, record, build_id):
    """The first recording holds the only copy of its build, so it is opened again for that."""
    old, new = (record(name, usual, server(source, build_id=build_id).copy(cstrace.cwd / "app"))
                for name, source in (("old", SOURCE), ("new", "spare: nop\n" + SOURCE)))
    tracefile = cstrace.run("export", old, old, new, "--format", "lcov", "-o", "-").stdout
    assert [line for line in tracefile.split() if "FNDA" in line and "handle" in line] == [
        "FNDA:2,handle", "FNDA:1,handle"]
    report = cstrace.json("report", old, new)
    assert rows(report, "name calls").count(("handle", 1)) == 2
    assert any("more than one build" in note for note in report["account"]["notes"]) == build_id


def test_the_account_is_that_of_all_and_the_clock_the_worst(cstrace, record):
    whole, untimed = record("a", usual), record("b", usual, timed=False)
    lossy = record("c", lambda thread: usual(usual(thread).lose_trace(1000).at("_start")))
    report = cstrace.json("report", lossy, whole, lossy, "--strict", status=3)
    assert rows(report["account"], "reason count", "gap_causes") == [("overflow", 2)]
    assert report["time"]
    assert cstrace.json("report", whole, untimed, whole)["time"] is None


@pytest.mark.parametrize("content", [None, b"PERFILE2 and no more", "no events"])
def test_an_input_that_fails_is_named_and_fails_all(cstrace, tmp_path, pair, record, content):
    if content == "no events":
        record("bad.data", usual, events=False)
    elif content:
        (tmp_path / "bad.data").write_bytes(content)
    inputs = pair[0], "bad.data", pair[1]
    done = cstrace.run("report", *inputs, "--view", "syscalls", status=1)
    assert not done.stdout and done.stderr.count("bad.data") == 1
    cstrace.run("export", *inputs, "--format", "folded", "--weight", "syscalls", "-o", "out",
                status=1)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("command, said", [
    ("report --view latency", "several inputs go with"), ("report --call handle:1", "--call"),
    ("export --format perfetto -o out", "several inputs go with"), ("decode", "one input"),
    ("export --format folded -o b", "b is the input")])
def test_what_is_no_sum_refuses_several(cstrace, pair, command, said):
    assert said in cstrace.run(*command.split(), *pair, status=2).stderr
