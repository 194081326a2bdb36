"""record --jit: code that a program writes, replaces and patches while it runs."""
import re

import pytest

from support.recorder import DATA
from support.story import folded

ROUNDS = 12
# Each function runs twice, and the second time its first call goes elsewhere.
CALLS = {"odd": sum(2 * n - 1 for n in range(1, ROUNDS + 1, 2)),
         "even": sum(2 * n - 1 for n in range(2, ROUNDS + 1, 2)), "patched": ROUNDS}


@pytest.fixture
def record(board, program):
    board.install(program("generator", "-pthread"))
    return lambda options, arguments: board.run(
        f"cstrace record {options} -- env generator {ROUNDS} {arguments}")


def calls(cstrace, *options):
    return {
        row["name"]: row["calls"]
        for row in cstrace.json("report", DATA, "--limit", 0, *options)["functions"]}


@pytest.mark.parametrize("mode, names", [("rwx", "map"), ("wx", "jitdump"), ("thread", "none")])
def test_each_version_decodes_as_it_was_when_it_ran(record, cstrace, mode, names):
    record("--jit", f"{mode} {names}")
    counted = calls(cstrace, "--strict")
    assert {name: counted[name] for name in CALLS} == CALLS
    assert counted == calls(cstrace, "--engine", "opencsd")
    caller = r"\[jit\]\+0x\w+" if names == "none" else r"made \d*[13579]"
    assert all(re.search(f";generate;(publish;)?{caller};odd$", stack) and "[unknown]" not in stack
               for stack in folded(cstrace, DATA) if stack.endswith(";odd"))
    if names != "none":
        assert [counted[f"made {n}"] for n in range(1, ROUNDS + 1)] == [2] * ROUNDS


def test_without_the_option_such_code_is_one_frame_and_one_line_of_the_account(record, cstrace):
    record("", "rwx none")
    causes = cstrace.json("report", DATA)["account"]["gap_causes"]
    assert [(cause["reason"], cause["fix"]) for cause in causes] == [
        ("no-image", "record with --jit")]
    assert max(stack.count("[unknown]") for stack in folded(cstrace, DATA)) <= 1


def test_code_past_the_limit_is_a_gap_and_never_an_older_version(record, board, cstrace, program):
    board.install(program("generator", "-pthread"))
    assert "raise --embed-limit" in record("--jit --embed-limit 4K", "rwx map").stderr
    counted = calls(cstrace, "--symfs", "/", "--image", program("generator", "-pthread"))
    assert 0 < sum(name.startswith("made") for name in counted) < ROUNDS
    assert all(count <= 2 for name, count in counted.items() if name.startswith("made"))
    image = program("generator", "-pthread")
    causes = cstrace.json("report", DATA, "--image", image)["account"]["gap_causes"]
    assert "raise --embed-limit" in [cause["fix"] for cause in causes]


def test_a_program_outlives_a_killed_recorder(board, program, recorder):
    board.install(program("generator", "-pthread"))
    done = recorder.shell(f"""
        gate
        {recorder.command} --jit -- sh -c 'touch /tmp/began; read x <&3
            generator 3 rwx none; echo $? >/tmp/ended' &
        await '[ -e /tmp/began ]'; kill -9 $!; wait $! || true
        echo >&3; await '[ -s /tmp/ended ]'; cat /tmp/ended; cstrace record -- true""")
    assert done.stdout == "0\n"
