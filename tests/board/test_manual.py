"""The manual's recordings, made on the board as written, and then read as written."""
import shutil

import pytest

from support.command import ROOT
from support.manual import blocks, invocations

COMMANDS = [(example, words) for block in blocks() for example in block
            for words in invocations(example.line)]


def follow(board, cstrace, page, recording):
    """Runs the page's commands that name the recording, or that make it by default."""
    own = [(example, words) for example, words in COMMANDS if example.page == page
           and (recording in words or words[0] == "record" and "-o" not in words)]
    assert own[0][1][0] == "record" and len(own) > 1
    board.run(own[0][0].line)
    for _, words in own[1:]:
        cstrace.run(*words)
    # Which rows make the manual's --limit depends on the emulator's timing.
    return cstrace.run(*own[1][1], "--limit", "0", env={"COLUMNS": "500"}).stdout


def test_the_readmes_two_commands_give_a_profile(board, cstrace, program):
    shutil.copy(program("encoder"), board.folder / "app")
    assert "sad_row" in follow(board, cstrace, "README.md", "cstrace.data")


@pytest.mark.parametrize("recording, name, answer", [
    ("b.data", "slow_client", "fetch_record > read"),
    ("c.data", "encoder", "search_motion"),
    ("d.data", "slow_client", "read_disk")])
def test_the_guide_finds_its_answers(board, cstrace, program, recording, name, answer):
    board.install(program(name))
    assert answer in follow(board, cstrace, "docs/guide.md", recording)


def test_the_guide_finds_the_slow_request_and_its_cause(board, cstrace, program):
    board.install(program("key_server"))
    assert "--call handle_request:257" in follow(board, cstrace, "docs/guide.md", "e.data")
    report = cstrace.json("diff", "e.data", "--function", "handle_request", "--weight",
                          "instructions")
    calls = {row["name"]: row["calls"] for row in report["functions"]}
    assert (calls["grow_table"], calls["link_entry"]) == ([0, 1], [1, 257])
    source = (ROOT / report["divergence"]["source_file"]).read_text().splitlines()
    assert "used++ == size" in source[report["divergence"]["line"] - 1]
