"""The files and threads reports."""
import pytest

from support.assembly import assemble
from support.story import CLONE, Story


@pytest.fixture
def path(tmp_path):
    """Process 7 runs 2 instructions and its thread 8 runs 11; process 9 runs 14."""
    program = assemble("_start: nop\n.svc: svc 0\n.loop: blr x1\n.back: b .loop")
    library = assemble("work: nop\nnop\nret", name="libwork.so", shared=True).moved(0x7000000)
    story = Story(program, library, events=False)
    first = story.start("_start").run("svc").enter_syscall(CLONE)
    second = first.spawn(8, is_thread=True).rename("worker")
    second.run("work back work back").run("work").exception()
    story.start("loop", tid=9, name="other", cpu=4).run("work back " * 3).exception()
    return story.write(tmp_path)


def test_files_sum_their_functions(cstrace, path):
    report = cstrace.json("report", path, "--view", "files")
    assert [(row["file"].split("/")[-1], row["self"]) for row in report["files"]] == [
        ("libwork.so", 15), ("program", 12)]
    assert sum(row["time"] for row in report["files"]) == report["time"]
    assert cstrace.json("report", path, "--view", "files", "--pid", 9)["instructions"] == 14


def test_threads_are_listed_under_their_processes(cstrace, path):
    report = cstrace.json("report", path, "--view", "threads")
    assert [(row["pid"], row["threads"], row["self"]) for row in report["processes"]] == [
        (9, 1, 14), (7, 2, 13)]
    assert [(row["tid"], row["thread"], row["self"]) for row in report["threads"]] == [
        (9, "other", 14), (8, "worker", 11), (7, "prog", 2)]
    assert cstrace.run("report", path, "--view", "threads").stdout == """\
self             time         process, thread
  14  51.9%     14 ns  51.9%  other[9]
  13  48.1%     13 ns  48.1%  prog[7], 2 threads
  11  40.7%     11 ns  40.7%    worker[8]
   2   7.4%      2 ns   7.4%    prog[7]
"""
