"""The account says which share of the running time was decoded, and each result says so too."""
import json

import pytest

from support import etm, trailer
from support.command import of_type
from support.flow import decode
from support.perf_data import TRUNCATED
from support.workers import timed_recording, visit, workers

START, END = 1000, 11000  # of the time in which thread 7 runs, on CPU 0


@pytest.fixture
def code():
    return workers()


def recording(code, *chunks, entries=(), runs=(), **options):
    """Each chunk is (start, end, packets), or that and its flags."""
    perf = timed_recording(code, 7, 8, cpus=(0, 3), **options)
    for run in [(7, 0, START, END), *runs]:
        perf.run(*run)
    for start, end, packets, *flags in chunks:
        perf.chunk({0: packets}, time=end, flags=sum(flags))
        perf.trailer.append(trailer.chunk_span(start, end))
    perf.trailer += [trailer.target(7), *entries]
    return perf


def work(code, start, end, tid=7):
    return etm.sync() + visit(code, "one", tid, start, end)


def after_a_wrap(code, start, end, tid=7):
    return b"\xf7" * 9 + work(code, start, end, tid)


def drained(code):
    return recording(code, (START, 4100, work(code, START, 4000)),
                     (5900, END, work(code, 6000, END)), entries=[trailer.loss(4000, 6000)])


@pytest.fixture
def share(cstrace, tmp_path):
    return lambda perf, *args: decode(cstrace, perf.write(tmp_path), *args).account["completeness"]


def test_a_whole_recording_has_exactly_1_and_no_warning(cstrace, tmp_path, code, share):
    perf = recording(code, (START, END, work(code, START, END)))
    assert share(perf) == 1
    done = cstrace.run("report", perf.write(tmp_path))
    assert "incomplete" not in (done.stdout + done.stderr).lower()


def test_a_drain_takes_the_time_that_the_thread_ran_in_it(code, share):
    assert share(drained(code)) == 0.8


@pytest.mark.parametrize("times, expected", [("3000ns,7000ns", 0.5), ("6000ns,", 1)])
def test_only_the_selected_time_counts(code, share, times, expected):
    assert share(drained(code), "--time", times) == expected


def test_a_wrap_takes_the_time_before_the_trace_resumes(code, share):
    assert share(recording(code, (START, END, after_a_wrap(code, 8500, END), TRUNCATED))) == 0.25


def test_time_in_both_a_drain_and_a_wrap_counts_once(code, share):
    assert share(recording(code, (START, 4100, work(code, START, 4000)),
                           (5000, END, after_a_wrap(code, 8000, END), TRUNCATED),
                           entries=[trailer.loss(4000, 6000)])) == 0.6


def test_a_wrap_can_take_all_that_a_cpu_made(code, share):
    perf = recording(code, (START, END, after_a_wrap(code, 6000, END), TRUNCATED),
                     runs=[(8, 3, START, END)])
    assert share(perf, "--all-processes") == 0.25


def test_a_wrap_is_not_hidden_with_the_process_that_ran_after_it(cstrace, tmp_path, code):
    perf = recording(code, (START, 6000, work(code, START, 6000)),
                     (6000, 20000, after_a_wrap(code, 12000, 13000, tid=8), TRUNCATED),
                     runs=[(8, 0, 12000, 13000)])
    flow = decode(cstrace, perf.write(tmp_path))
    assert (flow.gap_reasons, flow.account["completeness"]) == (["wrapped"], 0.5)


def test_time_on_an_untraceable_cpu_is_missing(code, share):
    assert share(recording(code, (START, END, work(code, START, END)), runs=[(7, 1, END, 41000)],
                           entries=[trailer.cpu(1, traceable=False)])) == 0.25


def test_time_in_missing_code_is_missing(code, share):
    lost = etm.resume(0x7000_0000, 7, 5000) + etm.atoms("E") + etm.timestamp(6000)
    assert share(recording(code, (START, END, work(code, START, 5000) + lost
                                  + visit(code, "two", 7, 6000, END)))) == 0.9


def test_time_between_windows_lowers_it_and_breaks_the_flow_but_is_no_gap(cstrace, tmp_path, code):
    perf = recording(code, (START, 2000, work(code, START, 2000)),
                     (6000, 7000, work(code, 6000, 7000)),
                     entries=[trailer.window(START, 2000), trailer.window(6000, 7000)])
    flow = decode(cstrace, perf.write(tmp_path), "--strict")
    assert flow.story(code) == "one-one_end call [skipped] one-one_end call [skipped]"
    assert (flow.account["gaps"], flow.account["completeness"]) == (0, 0.2)
    assert "20.0% of the running time was sampled" in flow.stderr


def test_a_thread_that_runs_often_near_a_windows_edge_is_broken_once(cstrace, tmp_path, code):
    perf = recording(code, (START, 2000, work(code, START, 2000)),
                     (6000, END, work(code, 6000, END)),
                     runs=[(8, 3, start, start + 50) for start in (1600, 1800, 6100, 6300)],
                     entries=[trailer.window(START, 2000), trailer.window(6000, END)])
    gaps = of_type(cstrace.items(perf.write(tmp_path), "--all-processes"), "gap")
    assert [(gap["reason"], gap["time"]) for gap in gaps if gap["tid"] == 8] == [("skipped", 4000)]


@pytest.mark.parametrize("make, words", [
    (lambda code: recording(code, (START, END, after_a_wrap(code, 8500, END)), snapshot=True),
     "only the last moments were kept"),
    (lambda code: recording(code, (START, END, work(code, START, END)),
                            entries=[trailer.loss(2000, 3000, cause=trailer.OVERLAP)]),
     "an unknown share of the running time was decoded")], ids=["snapshot", "overlap"])
def test_what_the_input_cannot_tell_is_null(cstrace, tmp_path, code, share, make, words):
    assert share(make(code)) is None
    done = cstrace.run("report", make(code).write(tmp_path))
    assert done.stdout.startswith(f"INCOMPLETE: {words}\n") and " B of trace" not in done.stderr


def test_without_switch_records_it_is_null(code, share):
    perf = timed_recording(code, 7)
    perf.chunk({0: work(code, START, END)}, time=END)
    assert share(perf) is None


@pytest.mark.parametrize("view", ["functions", "tree", "files", "threads", "latency"])
def test_each_report_says_it_first(cstrace, tmp_path, code, view):
    assert cstrace.run("report", drained(code).write(tmp_path), "--view", view).stdout.startswith(
        "INCOMPLETE: 80.0% of the running time was decoded\n")


def test_each_picture_says_it_in_its_title(cstrace, tmp_path, code):
    words, path = "INCOMPLETE: 80.0% of the running time", drained(code).write(tmp_path)
    cstrace.run("export", path, "--format", "flamegraph", "-o", "graph.svg")
    assert words in (tmp_path / "graph.svg").read_text().split('id="title"')[1].split("<")[0]
    cstrace.run("export", path, "--format", "perfetto", "-o", "timeline.json")
    assert any(words in event["args"]["name"] for event in
               json.loads((tmp_path / "timeline.json").read_text())["traceEvents"]
               if event["name"] == "process_name")


def test_info_and_the_account_give_the_same_figures(cstrace, tmp_path, code):
    path = drained(code).write(tmp_path)
    assert "1  tracing stopped while the sink was emptied (2.0 us)" in cstrace.run(
        "info", path).stdout
    assert "took 2.0 us in 1 drain" in cstrace.run("report", path).stderr
