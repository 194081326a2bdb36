"""The pprof, callgrind and pftrace exports."""
import json
import os
import pty
import re
import subprocess
from decimal import Decimal

import pytest

from support import etm, small_run
from support.assembly import assemble
from support.command import ROOT
from support.emulated import compile_program, executed
from support.encoder import encode
from support.hostile import NAME, hostile_recording
from support.perf_data import one_thread
from support.pftrace import read_pftrace
from support.requests import reading, rehashing, server, usual
from support.story import Story
from support.viewers import callgrind_annotate, callgrind_functions, pprof, pprof_top

TOUR = ROOT / "tests/data/tour.data"
SOURCE = """\
static volatile int sink;
static inline __attribute__((always_inline)) void tally(int i)
{
    sink += i;
}
__attribute__((noipa)) void leaf(int i)
{
    tally(i);
}
int main(void)
{
    for (int i = 0; i < 30; i++)
        leaf(i);
    leaf(0);
    return 0;
}
"""


@pytest.fixture
def requests(tmp_path):
    """Thread 7 runs three usual requests, and "worker" one of 39 instructions."""
    story = Story(server())
    usual(story.start("_start"), 3).exception()
    rehashing(story.start("_start", tid=8, name="worker", cpu=3), 10).exception()
    return story.write(tmp_path)


@pytest.fixture
def compiled(tmp_path):
    (tmp_path / "program.c").write_text(SOURCE)
    program = compile_program(SOURCE, "-O1")
    return one_thread(tmp_path, program, encode(program, executed(program)))


def test_pprof_shows_instructions_and_time_by_function_and_thread(cstrace, tmp_path, requests):
    cstrace.run("export", requests, "--format", "pprof", "-o", "p")
    wanted = {"rehash": (22, 32), "handle": (14, 54), "leaf": (10, 10), "parse": (8, 8),
              "_start": (6, 60)}
    assert pprof_top(tmp_path, "p") == wanted
    assert pprof_top(tmp_path, "-sample_index=time", "-unit=ns", "p") == wanted
    assert pprof_top(tmp_path, "-tagfocus=thread=worker", "p")["handle"] == (5, 39)
    heading = pprof(tmp_path, "-top", "p")
    assert f"File: program\nBuild ID: {server().build_id.hex()}\nType: instructions" in heading
    assert "INCOMPLETE" not in heading


def test_pprof_agrees_with_the_report_and_says_what_is_missing(cstrace, tmp_path):
    cstrace.run("export", TOUR, "--format", "pprof", "--no-inline", "-o", "p")
    assert pprof_top(tmp_path, "p") == {row["name"]: (row["self"], row["total"]) for row in
                                        cstrace.json("report", TOUR)["functions"] if row["total"]}
    assert "INCOMPLETE" in pprof(tmp_path, "-top", "p")


def test_pprof_knows_inlined_functions_and_source_files(cstrace, tmp_path, compiled):
    cstrace.run("export", compiled, "--format", "pprof", "-o", "p")
    top = pprof_top(tmp_path, "p")
    assert top["leaf"][1] == top["leaf"][0] + top["tally (inline)"][0] and top["leaf"][1] % 31 == 0
    raw = pprof(tmp_path, "-raw", "p")
    assert re.search(r"main \S*program.c:0 s=11", raw) and "nanoseconds" not in raw


def test_callgrind_has_own_and_inclusive_instructions(cstrace, tmp_path, requests):
    cstrace.run("export", requests, "--format", "callgrind", "-o", "c")
    assert callgrind_functions(tmp_path, "c") == {
        "rehash": 22, "handle": 14, "leaf": 10, "parse": 8, "_start": 6}
    assert callgrind_functions(tmp_path, "--inclusive=yes", "c") == {
        "rehash": 32, "handle": 54, "leaf": 10, "parse": 8, "_start": 60}
    assert "60  PROGRAM TOTALS" in callgrind_annotate(tmp_path, "c")


def test_callgrind_puts_each_call_on_its_line(cstrace, tmp_path, compiled):
    text = cstrace.run("export", compiled, "--format", "callgrind", "-o", "-").stdout
    # The folder in which the program was compiled is gone.
    (tmp_path / "c").write_text(re.sub(r"/\S*/program.c", "program.c", text))
    listing = callgrind_annotate(tmp_path, "c")
    each = callgrind_functions(tmp_path, "c")["leaf"] // 31
    assert re.search(rf"leaf\(i\);\n *{30 * each}  => program.c:leaf \(30x\)", listing)
    assert re.search(rf"leaf\(0\);\n *{each}  => program.c:leaf \(1x\)", listing)
    assert re.search(rf"\n *{31 * (each - 1)} +sink \+= i;", listing)


@pytest.mark.parametrize("options", ["", "--call work:2", "--cpus 3"])
def test_callgrind_agrees_with_the_report_across_gaps(cstrace, tmp_path, options):
    cstrace.run("export", TOUR, "--format", "callgrind", "-o", "c", *options.split())
    report = cstrace.json("report", TOUR, *options.split())
    own = re.findall(r"(?m)^ *([\d,]+)  \S*?:(\S+)", callgrind_annotate(tmp_path, "--auto=no", "c"))
    for row in report["functions"]:
        assert sum(int(count.replace(",", "")) for count, name in own if name == row["name"]
                   ) == row["self"]


def test_code_that_runs_on_into_the_next_function_counts_there(cstrace, tmp_path):
    code = assemble("first: nop\nsecond: nop\nnop\nret")
    path = one_thread(tmp_path, code, etm.start(code.first, 7) + etm.atoms("E"))
    cstrace.run("export", path, "--format", "callgrind", "-o", "c")
    assert callgrind_functions(tmp_path, "c") == {"first": 1, "second": 3}


def pftrace(cstrace, path, *options):
    cstrace.run("export", path, "--format", "pftrace", "-o", "t", *options)
    return read_pftrace((cstrace.cwd / "t").read_bytes())


def test_pftrace_nests_events_in_calls_and_names_the_cpus(cstrace, tmp_path):
    tracks = pftrace(cstrace, small_run.with_kernel(tmp_path))
    depths = {name: depth for _, _, name, _, _, depth in reversed(tracks["program[7]"])}
    assert [depths[name] - depths["main"] for name in ("leaf", "nanosleep", "minor-fault")] == [
        1, 2, 2]
    assert (1050, 3950, "leaf", "call", {"instructions": 3, "file": "program"}) in [
        each[:5] for each in tracks["program[7]"]]
    assert tracks["CPUs/CPU 1 (untraceable)"][0][:3] == (1500, 1000, "neighbour")
    assert "INCOMPLETE" in tracks


@pytest.mark.parametrize("name", ["tour", "four-threads", "paused"])
def test_pftrace_has_the_slices_of_the_json_in_a_fraction_of_the_size(cstrace, name):
    path = ROOT / f"tests/data/{name}.data"
    text = cstrace.run("export", path, "--format", "perfetto", "-o", "-").stdout
    wanted = [(round(event["ts"] * 1000), round(event.get("dur", 0) * 1000), event["name"],
               event["cat"], event["args"])
              for event in json.loads(text, parse_float=Decimal)["traceEvents"] if "cat" in event]
    slices = [each[:5] for track, slices in pftrace(cstrace, path).items() for each in slices
              if track != "INCOMPLETE"]
    assert sorted(map(repr, slices)) == sorted(map(repr, wanted))
    assert (cstrace.cwd / "t").stat().st_size < len(text) / 4


def test_a_long_pftrace_goes_on_across_its_batches(cstrace, tmp_path):
    story = Story(server())
    reading(usual(story.start("_start"), 5000), 100).exception()
    names = [each[2] for each in pftrace(cstrace, story.write(tmp_path))["prog[7]"]]
    assert (names.count("handle"), names.count("parse"), names.count("read")) == (5001, 5001, 1)


def test_the_cpus_tracks_begin_with_the_trace(cstrace):
    """The recorder took a second to get ready, and the kernel's records cover that too."""
    tracks = pftrace(cstrace, TOUR)
    first = min(slices[0][0] for track, slices in tracks.items() if track.startswith("CPUs/"))
    assert 0 <= tracks["migrate[173]"][0][0] - first <= 10**6


@pytest.mark.parametrize("tid, label", [(7, ("CPU", 3)), (3, ("CPU 3", 5000004))])
def test_a_cpu_goes_by_its_own_number_unless_a_thread_has_that(cstrace, tmp_path, tid, label):
    """The Perfetto UI labels a JSON track with its latest name and its ID."""
    story = Story(server())
    usual(story.start("_start", tid=tid, cpu=3)).exception().leave_cpu()
    events = json.loads(cstrace.run("export", story.write(tmp_path), "--format", "perfetto", "-o",
                                    "-").stdout)["traceEvents"]
    run, = (event for event in events if event.get("cat") == "run")
    latest = max((event for event in events if event["name"] == "thread_name"
                  and event["tid"] == run["tid"]), key=lambda event: event.get("ts", 0))
    assert (latest["args"]["name"], latest["tid"]) == label


def test_hostile_names_stay_names(cstrace, tmp_path):
    path = hostile_recording(tmp_path)
    assert NAME.decode(errors="replace") in [
        each[2] for slices in pftrace(cstrace, path).values() for each in slices]
    cstrace.run("export", path, "--format", "pprof", "-o", "p")
    assert "<script>" in pprof(tmp_path, "-top", "p")
    cstrace.run("export", path, "--format", "callgrind", "-o", "c")
    assert f"{small_run.INSTRUCTIONS}  PROGRAM TOTALS" in callgrind_annotate(tmp_path, "c")


@pytest.mark.parametrize("form", ["pprof", "pftrace"])
def test_a_binary_export_goes_to_a_pipe_but_not_to_a_terminal(cstrace, form):
    command = [cstrace.path, "export", TOUR, "--format", form, "-o"]
    cstrace.run(*command[1:], "file")
    assert subprocess.run([*command, "-"], capture_output=True).stdout == (
        cstrace.cwd / "file").read_bytes()
    assert "No space left" in cstrace.run(*command[1:], "/dev/full", status=1).stderr
    ours, theirs = pty.openpty()
    done = subprocess.run([*command, "-"], stdout=theirs, stderr=subprocess.PIPE, text=True)
    for end in ours, theirs:
        os.close(end)
    assert done.returncode == 2 and "terminal" in done.stderr
