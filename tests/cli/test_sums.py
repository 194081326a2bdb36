"""The short cuts that a sum takes through the trace change no result."""
import pytest

from support import etm
from support.assembly import assemble
from support.command import of_type
from support.perf_data import one_thread
from support.story import START, Story, folded

RING = """
one:    b       two
two:    b       three
three:  b       one
"""
LOOP = """
_start: bl      main
main:   bl      leaf
.back:  b       main
leaf:   ret
"""
ROUND = "leaf back "
DENVER = 1


def test_a_row_of_packets_in_which_every_branch_changes_function(cstrace, tmp_path):
    code = assemble(RING)
    period = etm.atoms("E") * 3000 + etm.sync() + etm.address_with_context(code.one, 7)
    path = one_thread(tmp_path, code, etm.start(code.one, 7) + period * 50)
    report = cstrace.json("report", path)
    found = {function["name"]: function["self"] for function in report["functions"]}
    assert [found[name] for name in ("one", "two", "three")] == [50_000] * 3
    assert report["account"]["engines"]["opencsd"] == 0


def test_only_the_time_after_the_last_timestamp_is_lost_in_an_overflow(cstrace, tmp_path):
    story = Story(assemble(LOOP), events=False)
    thread = story.start("_start").run(ROUND * 100).lose_trace(600).run(ROUND * 100)
    thread.exception().leave_cpu()
    share = cstrace.json("report", story.write(tmp_path))["account"]["completeness"]
    assert 0.49 < share < 0.51


def test_a_gap_that_only_the_sideband_shows_comes_between_two_timestamps(cstrace, tmp_path):
    story = Story(assemble(LOOP), events=False)
    thread = story.start("_start").run(ROUND * 10)
    thread.sleep(10, cpu=DENVER).sleep(10, cpu=0).run(ROUND * 20).exception()
    stacks = folded(cstrace, story.write(tmp_path))
    assert stacks["prog;_start;main;leaf"] == 10 and stacks["prog;[unknown];main;leaf"] == 20


@pytest.mark.parametrize("stretch", ["{0},", ",{0}", "{0},{1}"])
def test_a_sum_keeps_to_the_chosen_time_inside_one_run(cstrace, tmp_path, stretch):
    story = Story(assemble(LOOP), events=False)
    story.start("_start").run(ROUND * 300).exception()
    path = story.write(tmp_path)
    option = ("--time", stretch.format(*(f"{(START + ns) / 1e9:.9f}" for ns in (300, 600))))
    listed = sum(item["insns"] for item in of_type(cstrace.items(path, *option), "range"))
    assert 250 < listed < 650
    assert cstrace.json("report", path, *option)["instructions"] == listed
