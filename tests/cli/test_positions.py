"""Long traces: starting in the middle, the cache of positions, and stacks on several threads."""
import json
import os
import shutil
import sys

import pytest

from support.assembly import CACHE
from support.code_cases import tool
from support.command import ROOT
from support.positions import LAST, assert_same_as_unindexed, at_times, indexes

sys.path.append(str(ROOT))
from bench.tracegen.generate import START_NS, generate  # noqa: E402

LAST_CALLS = LAST[0]


@pytest.fixture(scope="module")
def traces():
    """One thread without times; and four processes that change CPU, with times."""
    return {
        name: generate(CACHE / "long", name, scale)
        for name, scale in (("branchy", 10), ("cpuwide", 3))}


@pytest.mark.parametrize("name", ["branchy", "cpuwide"])
@pytest.mark.parametrize("command", LAST)
def test_the_end_of_each_thread_is_as_if_all_were_decoded(cstrace, traces, name, command):
    assert_same_as_unindexed(cstrace, traces[name].path, command)
    assert len(indexes(cstrace)) == 1


def test_a_stretch_of_time_is_as_if_all_were_decoded(cstrace, traces):
    path = traces["cpuwide"].path
    end = max(item["time"] for item in cstrace.items(path, "--last", 5) if item["type"] == "range")
    for command in at_times(START_NS, end):
        assert_same_as_unindexed(cstrace, path, command)


def test_the_sums_of_all_stretches_of_time_make_the_whole(cstrace, traces):
    trace = traces["cpuwide"]
    end = max(item["time"] for item in cstrace.items(trace.path, "--last", 5)
              if item["type"] == "range")
    cuts = ["", *(f"{(START_NS + (end - START_NS) * i / 60) / 1e9:.9f}" for i in range(1, 60)), ""]
    # A stretch in which nothing ran is an error.
    reports = (cstrace.run("report", trace.path, "--json", "--time", f"{start},{stop}",
                           status=(0, 1)).stdout for start, stop in zip(cuts, cuts[1:]))
    assert sum(json.loads(text)["instructions"] for text in reports if text) == trace.instructions


def test_each_choice_of_threads_has_its_own_index(cstrace, traces):
    for pid in 4101, 4102:
        assert_same_as_unindexed(cstrace, traces["cpuwide"].path, (*LAST_CALLS, "--pid", pid))
    assert len(indexes(cstrace)) == 2


def test_an_index_is_used_again_and_only_its_owner_can_read_it(cstrace, traces):
    path = traces["branchy"].path
    cstrace.run(*LAST_CALLS, path)
    index, = indexes(cstrace)
    inode = index.stat().st_ino
    cstrace.run(*LAST_CALLS, path)
    assert index.stat().st_ino == inode and index.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("spoil", [lambda data: b"", lambda data: data[:len(data) // 2],
                                   lambda data: data[:500] + bytes([data[500] ^ 1]) + data[501:]])
def test_a_damaged_index_is_built_anew(cstrace, traces, spoil):
    wanted = cstrace.run(*LAST_CALLS, traces["branchy"].path).stdout
    index, = indexes(cstrace)
    size = index.stat().st_size
    index.write_bytes(spoil(index.read_bytes()))
    assert cstrace.run(*LAST_CALLS, traces["branchy"].path).stdout == wanted
    assert index.stat().st_size == size


def test_a_replaced_recording_or_other_code_never_gets_the_old_index(cstrace, traces, tmp_path):
    for name in "branchy", "cpuwide":
        shutil.copy(traces[name].path, tmp_path / "the.data")
        assert_same_as_unindexed(cstrace, "the.data", LAST_CALLS)
    program = traces["cpuwide"].path.with_name("branchy")
    stripped = tmp_path / "symfs" / program.relative_to("/")
    stripped.parent.mkdir(parents=True)
    tool("strip", program, "-o", stripped)
    assert_same_as_unindexed(cstrace, "the.data", (*LAST_CALLS, "--symfs", "symfs"))


def test_without_a_cache_the_result_is_the_same(cstrace, traces, tmp_path):
    (tmp_path / "file").touch()
    command = *LAST_CALLS, traces["branchy"].path
    assert (cstrace.run(*command, env={"XDG_CACHE_HOME": str(tmp_path / "file")}).stdout
            == cstrace.run(*command).stdout)


def test_the_cache_drops_what_was_used_longest_ago(cstrace, traces, tmp_path):
    old = tmp_path / ".cache/cstrace/positions/old"
    old.parent.mkdir(parents=True)
    with old.open("wb") as file:
        file.truncate(256 << 20)
    os.utime(old, (1, 1))
    cstrace.run(*LAST_CALLS, traces["branchy"].path)
    assert len(indexes(cstrace)) == 1 and not old.exists()


@pytest.mark.parametrize("name", ["branchy", "cpuwide"])
@pytest.mark.parametrize("command", [("report", "--view", "tree"),
                                     ("export", "--format", "folded", "-o", "-")])
def test_sums_do_not_depend_on_the_threads_that_made_them(cstrace, traces, name, command):
    one, *others = (cstrace.run(*command, traces[name].path, "--jobs", jobs).stdout
                    for jobs in (1, 2, 5))
    assert one and others == [one, one]
    assert cstrace.json("report", traces[name].path, "--jobs",
                        5)["instructions"] == traces[name].instructions
