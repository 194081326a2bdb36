"""The latency report and --call, on planted answers."""
import json
import shlex
import subprocess

import pytest

from support.assembly import assemble
from support.command import addresses, of_type
from support.requests import SOURCE, USUAL, preempted, reading, rehashing, server, usual
from support.story import READ, Story, folded
from support.tracepoints import SCHED_WAKEUP

RECURSIVE = """
    _start: bl      walk
    .again: b       _start
    walk:   cbz     x0, .up
            bl      walk
    .up:    ret"""


@pytest.fixture
def story():
    return Story(server())


@pytest.fixture
def path(tmp_path, story):
    """Of 200 requests, the 138th takes 39 instructions and the 139th 15."""
    usual(rehashing(rehashing(usual(story.start("_start"), 137), 10), 2), 61).exception()
    return story.write(tmp_path)


def latency(cstrace, path, *options, function="handle"):
    return cstrace.json("report", path, "--view", "latency", "--function", function, *options)


def slowest(report, members):
    return [tuple(call[member] for member in members.split()) for call in report["slowest"]]


def test_each_function_has_the_spread_of_its_calls(cstrace, path):
    rows = cstrace.json("report", path, "--view", "latency")["functions"]
    assert [(row["name"], row["calls"], *row["instructions"].values()) for row in rows] == [
        ("handle", 200, 5, 5, 5, 39, False), ("rehash", 2, 8, 8, 32, 32, False),
        ("parse", 200, 2, 2, 2, 2, False), ("leaf", 12, 1, 1, 1, 1, False)]
    assert all(row["time"] == row["instructions"] for row in rows)


def test_one_function_has_a_histogram_and_its_slowest_calls(cstrace, path):
    assert cstrace.run("report", path.name, "--view", "latency", "--function", "handle",
                       "--limit", 2).stdout == """\
       time -----------------  instructions -----
calls   min median  p99   max  min median p99 max  function
  200  5 ns   5 ns 5 ns 39 ns    5      5   5  39  handle

    from  calls
    5 ns    198  ########################################
    6 ns      0
   14 ns      1  #
   16 ns      0
   32 ns      1  #

the slowest calls, by time:
call        start      time   running   waiting    asleep  instructions  thread
 138  1.000000971     39 ns     39 ns         -         -            39  prog[7]
 139  1.000001012     15 ns     15 ns         -         -            15  prog[7]

to compare it with the median call, and to see it:
  cstrace diff perf.data --function handle
  cstrace decode perf.data --call handle:138
"""


@pytest.mark.parametrize("name", ["plain", "it's $a name", "new\nline"])
def test_the_closing_commands_work_in_a_shell(cstrace, path, name):
    path.rename(cstrace.cwd / name)
    lines = cstrace.run("report", name, "--view", "latency").stdout.splitlines()
    diff, decode = (subprocess.run(
        ["bash", "-c", line.replace("cstrace", shlex.quote(str(cstrace.path)), 1)],
        cwd=cstrace.cwd, capture_output=True, text=True, check=True).stdout for line in lines[-2:])
    assert "slowest  138" in diff and decode.count("leaf();") == 10


def test_the_outlier_is_sought_among_functions_with_many_calls(cstrace, tmp_path):
    story = Story(server(SOURCE + "\nload: cbnz x0, load\nret\nloader: bl load\n.next: b loader"))
    thread = story.start("loader").run("next next " + "load " * 100 + "next").exception()
    rehashing(usual(thread.at("_start"), 20), 1).exception()
    report = cstrace.json("report", story.write(tmp_path), "--view", "latency")
    assert (report["functions"][0]["name"], slowest(report, "name call")) == (
        "load", [("handle", 21)])


def test_calls_are_numbered_across_threads_in_order_of_entry(cstrace, tmp_path, story):
    first, second = story.start("_start"), story.start("_start", tid=8, cpu=3)
    usual(first, 2).run("check slow more").exception()
    rehashing(usual(second, 3), 5).exception()
    usual(first.run("back again")).exception()
    path = story.write(tmp_path)
    by_instructions = "--weight", "instructions", "--limit", 2
    assert slowest(latency(cstrace, path, *by_instructions), "call tid instructions") == [
        (7, 8, 24), (3, 7, 12)]
    assert slowest(latency(cstrace, path, "--limit", 2), "call tid") == [(3, 7), (7, 8)]
    assert slowest(latency(cstrace, path, "--tid", 8, "--limit", 1), "call") == [(7,)]
    assert folded(cstrace, path, "--call", "handle:3")["prog;_start;handle;rehash;leaf"] == 1
    assert "is in thread 7" in cstrace.run("report", path, "--call", "handle:3", "--tid", 8,
                                           status=1).stderr


def test_each_level_of_a_recursion_is_a_call_that_holds_the_inner_ones(cstrace, tmp_path):
    story = Story(assemble(RECURSIVE))
    story.start("_start").run("walk up again walk walk walk up up up again").exception()
    path = story.write(tmp_path)
    assert slowest(latency(cstrace, path, function="walk"), "call instructions") == [
        (2, 8), (3, 5), (1, 2), (4, 2)]
    assert folded(cstrace, path, "--call", "walk:3") == {
        "prog;_start;walk;walk": 3, "prog;_start;walk;walk;walk": 2}


def test_a_recursion_deeper_than_a_stack_is_kept_still_has_all_its_calls(cstrace, tmp_path):
    story = Story(assemble(RECURSIVE))
    story.start("_start").run("walk " * 1500 + "up " * 1500 + "again").exception()
    path = story.write(tmp_path)
    row, = latency(cstrace, path, function="walk")["functions"]
    assert (row["calls"], row["instructions"]["max"]) == (1500, 3 * 1500 - 1)
    assert cstrace.json("report", path, "--call", "walk:1499")["instructions"] == 5


def test_a_call_that_longjmp_leaves_ends_there(cstrace, tmp_path):
    story = Story(assemble("""
    _start: bl      setjmp
    .again: bl      fails
    setjmp: ret
    fails:  bl      longjmp
    longjmp: br     x30"""))
    story.start("_start").run("again again again").exception()
    assert slowest(latency(cstrace, story.write(tmp_path), function="fails"),
                   "call instructions") == [(1, 2), (2, 2)]


def test_a_call_goes_on_through_its_tail_calls(cstrace, tmp_path):
    story = Story(assemble("_start: bl outer\n.end: nop\nouter: nop\nb inner\ninner: nop\nret"))
    story.start("_start").run("end").exception()
    path = story.write(tmp_path)
    assert slowest(latency(cstrace, path, function="outer"), "instructions") == [(4,)]
    assert cstrace.json("report", path, "--call", "outer:1")["instructions"] == 4


def test_time_is_split_into_running_waiting_and_asleep(cstrace, tmp_path, story):
    waker = story.start("_start", tid=8, cpu=3)
    thread = preempted(reading(usual(story.start("_start"), 3), 9000), 4000)
    thread.run("svc").enter_syscall(READ).leave_cpu()
    waker.sample(SCHED_WAKEUP, after=1000, pid=7)
    story.wait(500)
    thread.wake().leave_syscall().run("check again").exception()
    report = latency(cstrace, story.write(tmp_path), "--limit", 3)
    assert slowest(report, "call asleep waiting") == [(4, 9000, 0), (5, 0, 4000), (6, 1000, 500)]
    assert all(call["running"] == call["duration"] - call["off_cpu"] < 30
               for call in report["slowest"])


def test_a_sleep_of_unknown_kind_is_not_called_either(cstrace, tmp_path):
    story = Story(server(), events=False)
    reading(usual(story.start("_start"), 3), 9000).exception()
    assert slowest(latency(cstrace, story.write(tmp_path), "--limit", 1),
                   "off_cpu asleep waiting") == [(9000, None, None)]


def test_calls_that_a_gap_cuts_pass_as_neither_fast_nor_slow(cstrace, tmp_path, story):
    thread = usual(story.start("_start"), 3).run("parse").lose_trace(10**6)
    usual(thread.at("check").run("again"), 2).run("parse").exception()
    path = story.write(tmp_path)
    row, = latency(cstrace, path)["functions"]
    assert (row["calls"], row["cut"], row["already_running"]) == (5, 2, 1)
    assert row["time"]["min"] == row["time"]["max"] == row["instructions"]["min"] == USUAL
    for number in 4, 7:
        assert f"call {number} of handle is not whole" in cstrace.run(
            "report", path, "--call", f"handle:{number}").stderr
    cstrace.run("report", path, "--call", "handle:4", "--strict", status=3)
    assert "not whole" not in cstrace.run("report", path, "--call", "handle:5", "--strict").stderr


def test_a_filter_that_cuts_a_call_does_not_shorten_it(cstrace, tmp_path, story):
    thread = usual(story.start("_start"), 2).run("check slow more").exception().sleep(50, cpu=3)
    thread.run("loop more").exception().sleep(50, cpu=0).run("back again").exception()
    row, = latency(cstrace, story.write(tmp_path), "--cpus", 0)["functions"]
    assert (row["calls"], row["instructions"]["max"]) == (2, USUAL)


def test_without_times_calls_are_weighed_by_instructions(cstrace, tmp_path):
    story = Story(server(), timed=False)
    rehashing(usual(story.start("_start"), 2), 1).exception()
    path = story.write(tmp_path)
    report = latency(cstrace, path, "--limit", 1)
    assert (report["weight"], slowest(report, "call duration")) == ("instructions", [(3, None)])
    assert "no times" in cstrace.run("report", path, "--view", "latency", "--weight", "time",
                                     status=1).stderr


def test_percentiles_of_many_different_values_are_close_and_say_so(cstrace, tmp_path, story):
    thread = story.start("_start")
    waits = [1000 + 37 * (step * 7919 % 3000) for step in range(3000)]
    for wait in waits:
        preempted(thread, wait)
    thread.exception()
    path = story.write(tmp_path)
    time = latency(cstrace, path)["functions"][0]["time"]
    extra = time["min"] - min(waits)
    assert time["approximate"] and extra < 10 and time["max"] == max(waits) + extra
    assert time["median"] == pytest.approx(sorted(waits)[1499], rel=0.01)
    assert time["p99"] == pytest.approx(sorted(waits)[2969], rel=0.01)
    assert "(~: approximate" in cstrace.run("report", path, "--view", "latency").stdout


def test_call_narrows_every_kind_of_output(cstrace, path):
    call = "--call", " handle : 139"
    for view in "functions", "files", "threads", "tree", "lines":
        report = cstrace.json("report", path, "--view", view, *call)
        assert report["instructions"] == report["account"]["instructions"] == 15
    assert sum(folded(cstrace, path, *call).values()) == 15
    assert len(addresses(cstrace.items(path, *call))) == 15
    assert len(of_type(cstrace.items(path, *call, view="insns"), "insn")) == 15
    assert [item["function"] for item in of_type(cstrace.items(path, *call, view="calls"), "enter")
            ] == ["handle", "parse", "rehash", "leaf", "leaf"]
    timeline = json.loads(cstrace.run("export", path, "--format", "perfetto", "-o", "-",
                                      *call).stdout)
    assert [event["name"] for event in timeline["traceEvents"]].count("leaf") == 2


def test_call_keeps_the_kernels_events_inside_it(cstrace, tmp_path, story):
    reading(reading(reading(story.start("_start"), 1000), 2000), 3000).exception()
    path = story.write(tmp_path)
    assert folded(cstrace, path, "--call", "handle:2", "--weight", "sleep") == {
        "prog;_start;handle;parse": 2000}
    assert cstrace.json("report", path, "--view", "syscalls", "--call", "handle:2")["count"] == 1


@pytest.mark.parametrize("command, status, said", [
    ("report --call handle:201", 1, "numbered from 1 to 200"),
    ("decode --call hadnle:1", 1, "near match: handle"),
    ("report --view latency --function Handle", 1, "near match: handle"),
    ("report --view tree --function hash", 1, "near match: rehash"),
    ("diff --function pars", 1, "near match: parse"),
    ("report --call _start:1", 1, "no call of it was seen to begin"),
    ("report --call handle:0", 2, "numbered from 1"), ("report --call a::b", 2, "not NAME:N"),
    ("report --weight time", 2, "--weight goes with")])
def test_a_wrong_name_or_number_gets_the_right_ones(cstrace, path, command, status, said):
    assert said in cstrace.run(*command.split(), path, status=status).stderr


def test_a_cpp_function_goes_by_either_of_its_names(cstrace, tmp_path):
    story = Story(server(SOURCE.replace("handle", "_ZN3app6handleEi")))
    rehashing(usual(story.start("_start")), 1).exception()
    path = story.write(tmp_path)
    for name in "app::handle", "_ZN3app6handleEi":
        assert cstrace.json("report", path, "--call", f"{name}:2")["instructions"] == 12
