"""Flame graphs and timelines, opened in Chromium."""
import collections
import dataclasses
import json
from decimal import Decimal
from xml.etree import ElementTree

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from support import etm, small_run
from support.assembly import assemble
from support.browser import chromium, view_trace
from support.code_cases import tool
from support.command import ROOT
from support.hostile import NAME, SHOWN_NAME, hostile_recording
from support.perf_data import one_thread

# [name, left, width] of each frame that can be seen, as parts of the whole width.
VISIBLE_FRAMES = """
const frames = [...document.querySelectorAll("#frames > svg")];
const box = (frame) => frame.querySelector("rect").getBoundingClientRect();
const whole = box(frames[0]);
return frames.filter((frame) => box(frame).width).map((frame) => [
  frame.querySelector("text").textContent, (box(frame).left - whole.left) / whole.width,
  box(frame).width / whole.width]);
"""
FRAME_NAMED = """
return [...document.querySelectorAll("#frames text")].find(
  (text) => text.textContent === arguments[0]).previousElementSibling;
"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


def open_graph(cstrace, browser, path, name, *args):
    cstrace.run("export", path, "--format", "flamegraph", "-o", name, *args)
    browser.get_log("browser")
    browser.get((cstrace.cwd / name).as_uri())
    assert not browser.get_log("browser")


def frames_seen(browser):
    return {name: (round(left, 2), round(width, 2))
            for name, left, width in browser.execute_script(VISIBLE_FRAMES)}


def click(browser, element):
    ActionChains(browser).move_to_element(element).click().perform()


def text_of(browser, identifier):
    return browser.find_element(By.ID, identifier).get_property("textContent")


@pytest.fixture
def three_functions(tmp_path):
    """main runs 2 instructions, small 2 and large 6."""
    code = assemble("""
    main:   bl small
    .one:   bl large
    .two:
    small:  nop; ret
    large:  nop; nop; nop; nop; nop; ret
    """)
    return one_thread(tmp_path, code, etm.start(code.main, tid=7) + etm.atoms("EE")
                      + etm.address(code.one) + etm.atoms("EE"))


@pytest.mark.parametrize("name", ["flame.svg", "flame.html"])
def test_a_flame_graph_zooms_and_searches(cstrace, browser, three_functions, name):
    open_graph(cstrace, browser, three_functions, name)
    whole = frames_seen(browser)
    assert [whole[f] for f in ("main", "large", "small")] == [(0, 1), (0, 0.6), (0.6, 0.2)]
    assert text_of(browser, "subtitle") == "10 instructions · no gaps"

    click(browser, browser.execute_script(FRAME_NAMED, "small"))
    zoomed = frames_seen(browser)
    assert zoomed["small"] == zoomed["main"] == (0, 1) and "large" not in zoomed
    click(browser, browser.find_element(By.ID, "reset"))
    assert frames_seen(browser) == whole

    ActionChains(browser).send_keys("/", "^(small|large)$").perform()
    assert text_of(browser, "status") == "Matched 80.00%"
    assert len(browser.find_elements(By.CLASS_NAME, "match")) == 2
    ActionChains(browser).send_keys("|main").perform()
    assert text_of(browser, "status") == "Matched 100.00%"
    ActionChains(browser).send_keys(Keys.ESCAPE).perform()
    assert not browser.find_elements(By.CLASS_NAME, "match")


@pytest.mark.parametrize("name", ["flame.svg", "flame.html"])
def test_hostile_names_stay_text_in_a_flame_graph(cstrace, browser, tmp_path, name):
    open_graph(cstrace, browser, hostile_recording(tmp_path), name)
    click(browser, browser.find_elements(By.CSS_SELECTOR, "#frames rect")[-1])
    assert SHOWN_NAME in frames_seen(browser)
    assert len(browser.find_elements(By.CSS_SELECTOR, "script")) == 1
    assert "<script>" in text_of(browser, "title")


def test_a_cut_label_keeps_the_offset_of_a_nameless_function(cstrace, browser, tmp_path):
    code = assemble("main: bl .a\n.one: bl .b\n.two:" + " nop;" * 12 + " ret\n"
                    ".a: nop; ret\n.b: nop; ret")
    stripped = tmp_path / "a-library-with-a-rather-long-name.so.1"
    tool("strip", "-o", stripped, code.path)
    path = one_thread(tmp_path, dataclasses.replace(code, path=stripped),
                      etm.start(code.main, tid=7) + etm.atoms("EE") + etm.address(code.one)
                      + etm.atoms("EE") + etm.address(code.two) + etm.atoms("E"))
    open_graph(cstrace, browser, path, "flame.svg")
    drawn = [text.text for text in ElementTree.parse(tmp_path / "flame.svg").iterfind(".//{*}text")]
    for labels in drawn, frames_seen(browser):
        assert [label.split("…")[1] for label in labels if "…" in (label or "")] == [
            f"+{code.a:#x}", f"+{code.b:#x}"]


def test_a_flame_graph_of_too_many_frames_leaves_the_lightest_out_and_says_so(cstrace, tmp_path):
    """Fifteen levels that each call two functions make 65,535 stacks."""
    code = assemble("".join(f"{side}{level}: bl a{level + 1}\n.{side}{level}_1: bl b{level + 1}\n"
                            f".{side}{level}_2: ret\n" for level in range(15) for side in "ab")
                    + "a15: ret\nb15: ret")
    taken = etm.atoms("E")

    def run(side, level):
        return taken if level == 15 else b"".join(
            taken + run(callee, level + 1) + etm.address(code[f"{side}{level}_{place}"], bits=17)
            for place, callee in ((1, "a"), (2, "b"))) + taken

    path = one_thread(tmp_path, code, etm.start(code.a0, tid=7) + run("a", 0))
    picture = ElementTree.fromstring(
        cstrace.run("export", path, "--format", "flamegraph", "-o", "-").stdout)
    names = [frame[0].text.split("\n")[0] for frame in picture.find("*[@id='frames']")]
    assert (names.count("a13"), names.count("a14")) == (4096, 0)
    assert "49,152 frames under" in picture.find("*[@id='subtitle']").text


@pytest.mark.parametrize("weight, title, tooltip", [
    ("instructions", "Instructions", "3 instructions"), ("time", "Time on a CPU", " ns"),
    ("sleep", "Time off the CPU", "3.0 us"), ("syscalls", "System calls", "1 system call"),
    ("faults", "Page faults", "1 fault")])
def test_each_weight_has_its_own_words(cstrace, tmp_path, weight, title, tooltip):
    done = cstrace.run("export", small_run.with_kernel(tmp_path), "--format", "flamegraph",
                       "--weight", weight, "--tid", "7", "-o", "-")
    picture = ElementTree.fromstring(done.stdout)
    assert picture.find("*[@id='title']").text.startswith(title)
    tips = [frame[0].text for frame in picture.find("*[@id='frames']")]
    assert any(tip.startswith("leaf\n") and tooltip in tip for tip in tips)


def timeline(cstrace, browser, path, *args):
    """What cstrace said, and the viewer's tracks."""
    done = cstrace.run("export", path, "--format", "perfetto", "-o", "-", *args)
    return done.stderr, view_trace(browser, done.stdout)


def outline(slices):
    """Such as "main(leaf leaf)". Frames from before the trace are passed over."""
    return " ".join(outline(s["inner"]) if s["name"] == "[unknown]" else
                    s["name"] + (f"({outline(s['inner'])})" if s["inner"] else "") for s in slices)


def find(slices, name):
    return [found for s in slices for found in [s] * (s["name"] == name) + find(s["inner"], name)]


def test_a_timeline_has_system_calls_and_faults_inside_their_function(cstrace, browser, tmp_path):
    tracks = timeline(cstrace, browser, small_run.with_kernel(tmp_path))[1]
    assert outline(tracks["program"]) == (
        "main(leaf(nanosleep(off-cpu) minor-fault) off-cpu) gap: untraceable-cpu")
    (leaf,), (call,) = find(tracks["program"], "leaf"), find(tracks["program"], "nanosleep")
    assert (leaf["start"], leaf["duration"], leaf["args"]["instructions"]) == (1050, 3950, 3)
    assert (call["start"], call["duration"]) == (1200, 3200)


def test_a_timeline_shows_who_ran_on_each_cpu(cstrace, browser, tmp_path):
    tracks = timeline(cstrace, browser, small_run.with_kernel(tmp_path))[1]
    stays = {name: [(s["name"], s["start"], s["duration"]) for s in slices]
             for name, slices in tracks.items() if name.startswith("CPU") and slices}
    assert stays == {"CPU 0": [("program", 900, 400), ("program", 4300, 1700)],
                     "CPU 1 (untraceable)": [("neighbour", 1500, 1000)],
                     "CPU 2 (untraceable)": [("program", 6100, 500)]}
    (gap,) = find(tracks["program"], "gap: untraceable-cpu")
    assert (gap["start"], gap["duration"]) == (6100, 500)


def test_without_times_a_timeline_counts_instructions_and_says_so(cstrace, browser, tmp_path):
    path = small_run.recording(tmp_path)
    said, tracks = timeline(cstrace, browser, path)
    calls = find(tracks["program"], "leaf")
    assert [(call["start"], call["duration"]) for call in calls] == [(2, 2), (7, 2)]
    assert "the timeline counts instructions" in said
    written = cstrace.run("export", path, "--format", "perfetto", "-o", "-").stdout
    assert "1 ns = 1 instruction" in written
    assert json.loads(written)["otherData"]["time_unit"] == "instructions"


@pytest.mark.parametrize("args, shown", [
    ([], "main(small large)"), (["--max-slices", "3"], "main(large)"),
    (["--min-duration", "3ns"], "main(large)"), (["--max-depth", "2"], "main")])
def test_options_bound_a_timeline(cstrace, browser, three_functions, args, shown):
    said, tracks = timeline(cstrace, browser, three_functions, *args)
    assert outline(tracks["program"]) == shown
    assert ("keeps the 3 longest of 4 calls" in said) == ("--max-slices" in args)


@pytest.mark.parametrize("name", ["tour", "four-threads", "paused"])
def test_slices_nest_although_the_clock_is_only_fitted(cstrace, browser, name):
    """A viewer drops a slice that overlaps another of its track without lying inside it."""
    text = cstrace.run("export", ROOT / f"tests/data/{name}.data", "--format", "perfetto",
                       "-o", "-").stdout
    slices = [e for e in json.loads(text, parse_float=Decimal)["traceEvents"] if e["ph"] == "X"]
    open_ends = collections.defaultdict(list)
    for event in sorted(slices, key=lambda event: event["ts"]):
        ends, end = open_ends[event["tid"]], round(event["ts"] + event["dur"], 3)
        while ends and ends[-1] <= event["ts"]:
            ends.pop()
        assert event["dur"] >= 0 and (not ends or end <= ends[-1]), event
        ends.append(end)
    assert {"call", "run"} <= {event["cat"] for event in slices}

    def lasting(shown):
        return sum((s["duration"] > 0) + lasting(s["inner"]) for s in shown)

    assert sum(map(lasting, view_trace(browser, text).values())) == \
        sum(event["dur"] > 0 for event in slices)


def test_hostile_names_stay_text_in_a_timeline(cstrace, browser, tmp_path):
    (slices,) = timeline(cstrace, browser, hostile_recording(tmp_path))[1].values()
    assert len(find(slices, NAME.decode(errors="replace"))) == 2
