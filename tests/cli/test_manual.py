"""The manual's commands work, and show what it says they show."""
import os
import re
import subprocess

import pytest

from support.command import BUILDS, ROOT, Cstrace
from support.manual import PAGES, blocks, invocations

EXAMPLES = [example for block in blocks() for example in block]
STORED = [block for block in blocks()
          if block and re.match(r"(build/)?cstrace \w+ tests/data/", block[0].line)]


# Added so that an example starts nothing and reaches no daemon, even on a board.
NO_SINK = ["--sink", "no-such-sink"]
HARMLESS = {"record": NO_SINK, "daemon": [*NO_SINK, "--socket", "none", "--dump-folder", "dumps"],
            "ctl": ["--socket", "none"]}


def assert_accepts(folder, words):
    """Runs it where it has no input and no other program. Only wrong usage gives status 2."""
    words = [word for word in words if word != "--self-test" or os.uname().machine == "x86_64"]
    end = words.index("--") if "--" in words else len(words)
    done = Cstrace(cwd=folder).run(*words[:end], *HARMLESS.get(words[0], []), *words[end:],
                                   status=(0, 1, 2, 125), env={"PATH": str(folder)})
    assert done.returncode != 2, f"{' '.join(words)}: {done.stderr}"


@pytest.mark.parametrize("line", ["record --pid 1 -- ls", "record --cpu 0", "list --json --dot",
                                  "ctl halt", "decode a b", "export a --format gif", "trace"])
def test_a_wrong_example_would_be_noticed(tmp_path, line):
    with pytest.raises(AssertionError, match=line):
        assert_accepts(tmp_path, line.split())


@pytest.mark.parametrize("block", STORED, ids=lambda block: str(block[0]))
def test_an_example_on_a_stored_recording_prints_what_is_shown(block, tmp_path):
    for name in "tests", "build":
        (tmp_path / name).symlink_to(ROOT / name)
    env = {"PATH": f"{BUILDS['plain']}:{os.environ['PATH']}", "HOME": str(tmp_path)}
    for example in block:
        done = subprocess.run(["bash", "-c", example.line], cwd=tmp_path, env=env, text=True,
                              capture_output=True)
        assert done.returncode == 0, done.stderr
        if example.output:
            assert example.output in (done.stdout, done.stdout + done.stderr)


def test_every_other_command_in_the_manual_is_accepted(tmp_path):
    commands = {tuple(words) for example in EXAMPLES for words in invocations(example.line)}
    assert {words[0] for words in commands} >= {"record", "decode", "report", "export", "list"}
    for words in sorted(commands):
        assert_accepts(tmp_path, words)


def test_every_example_in_the_help_is_accepted(tmp_path):
    cstrace = Cstrace()
    names = re.findall(r"^  (\w+)  ", cstrace.run("--help").stdout, re.MULTILINE)
    assert set(names) >= {"list", "doctor", "record", "daemon", "ctl", "info", "decode", "report",
                          "export"}
    for name in names:
        lines = cstrace.run(name, "--help").stdout.split("\nExamples:\n")[1].replace("\\\n", "")
        commands = [words for line in lines.splitlines() for words in invocations(line)]
        assert commands
        for words in commands:
            assert_accepts(tmp_path, words)


def test_every_make_target_in_the_manual_exists():
    targets = subprocess.check_output(["make", "-s", "-C", ROOT, "help"], text=True,
                                      env={"PATH": os.environ["PATH"]})
    named = {target for page in PAGES if "configs" not in page.parts
             for target in re.findall(r"(?m)(?:`|^|sudo )make ([a-z][a-z-]*)", page.read_text())}
    assert {"demo", "test"} <= named <= {"help", *re.findall(r"^\S+", targets, re.MULTILINE)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_to_a_file(page):
    links = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
