"""`list` and `doctor` on the machine that runs the tests, and their usage."""
import io
import os
import platform
import tarfile

import pytest

on_a_pc = pytest.mark.skipif(platform.machine() != "x86_64", reason="may have CoreSight")


@on_a_pc
def test_a_pc_is_told_just_that_it_has_no_coresight(cstrace):
    report = cstrace.json("doctor", "--self-test", status=1)
    assert (report["ready"], report["traceable_cpus"]) == (False, [])
    assert [(found["check"], found["verdict"]) for found in report["findings"]] == [
        ("hardware", "error")]
    assert "no CoreSight" in cstrace.run("doctor", status=1).stdout


@on_a_pc
def test_a_pc_lists_its_cpus_and_no_sink(cstrace):
    found = cstrace.json("list")
    assert {cpu["cpu"] for cpu in found["cpus"] if cpu["online"]} >= os.sched_getaffinity(0)
    assert not any(cpu["traceable"] for cpu in found["cpus"]) and found["sinks"] == []
    assert cstrace.run("list").stdout.endswith("try: cstrace doctor\n")


@pytest.mark.parametrize("words", ["list --json --dot", "list etm0", "doctor now", "doctor --self",
                                   "doctor --board b --self-test", "doctor --board b --save c"])
def test_wrong_usage_is_refused(cstrace, words):
    assert cstrace.run(*words.split(), status=2).stdout == ""


CPUS = "sys/devices/system/cpu"
BOARD = {"cstrace-board": "1\n", f"{CPUS}/present": "0-1\n", f"{CPUS}/online": "0\n"}


def board_file(folder, files, links=()):
    with tarfile.open(folder / "b.tar.gz", "w:gz") as archive:
        for name, target in links:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            archive.addfile(entry)
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return "b.tar.gz"


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


def test_a_board_file_is_read_in_place_of_this_machine(cstrace, tmp_path, scratch):
    files = {**BOARD, f"{CPUS}/cpu0/of_node/compatible": "odd\x1b[2Jcore"}
    found = cstrace.json("list", "--board", board_file(tmp_path, files))
    assert [(cpu["online"], cpu["core"] or "") for cpu in found["cpus"]] == [
        (True, "odd?[2Jcore"), (False, "")]
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize("files, links, cause", [
    ({"readme": "hello"}, [], "not a board file"),
    ({**BOARD, "cstrace-board": "2\n"}, [], "a later cstrace made it"),
    ({**BOARD, "../left": "x"}, [], "no board has such a file"),
    ({**BOARD, "out/left": "x"}, [("out", "sys/../..")], "the link leads out of the file"),
    ({**BOARD, "sys/odd\x1b": "x"}, [], "no board has such a file"),
    ({**BOARD, "self-test/1": "9\n"}, [], "self-test is damaged"),
])
def test_a_wrong_board_file_is_refused_and_leaves_nothing(cstrace, tmp_path, scratch, files, links,
                                                          cause):
    done = cstrace.run("doctor", "--board", board_file(tmp_path, files, links), status=1)
    assert cause in done.stderr and "\x1b" not in done.stderr
    assert list(scratch.iterdir()) == []


def test_a_cut_board_file_is_refused(cstrace, tmp_path):
    path = tmp_path / board_file(tmp_path, {**BOARD, "noise": os.urandom(200000).hex()})
    path.write_bytes(path.read_bytes()[:100000])
    assert "b.tar.gz" in cstrace.run("list", "--board", path.name, status=1).stderr
