"""What `record` refuses before it touches any hardware."""
import os
import subprocess
from pathlib import Path

import pytest


@pytest.mark.parametrize("arguments, message", [
    ("", "say what to trace"),
    ("--duration 1", "say what to trace"),
    ("--pid 1 -- true", "either --pid or a command"),
    ("-a --cpus 0", "either -a or --cpus"),
    ("-a --per-thread", "--per-thread needs a program"),
    ("--sample 5ms -- true", "is not ON/PERIOD"),
    ("--sample 50ms/5ms -- true", "less than PERIOD"),
    ("--sample 5ms/50ms --snapshot -- true", "either --snapshot"),
    ("--ssh -oProxyCommand=x -- true", "--ssh needs [USER@]HOST"),
    ("--sudo -- true", "--sudo is for --ssh"),
    ("--events sched,fault -- true", "unknown event 'fault'"),
    ("--events sched:../x -- true", "unknown event"),
    ("--call-graph fp -- true", "there is none"),
    ("--backend ptrace -- true", "sysfs"),
])
def test_wrong_usage_is_explained(cstrace, arguments, message):
    assert message in cstrace.run("record", *arguments.split(), status=2).stderr


@pytest.mark.parametrize("output", [os.devnull, "."])
def test_only_a_regular_file_is_replaced(cstrace, output):
    assert "no regular file" in cstrace.run("record", "-a", "-o", output, status=1).stderr
    assert Path(os.devnull).is_char_device()


@pytest.mark.parametrize("options", [[], ["--ssh", "board"]])
def test_a_recording_is_not_streamed_to_a_terminal(cstrace, options):
    ours, theirs = os.openpty()
    with open(ours), open(theirs) as terminal:
        done = subprocess.run([cstrace.path, "record", *options, "-a", "-o", "-"], stdout=terminal,
                              stderr=subprocess.PIPE, text=True, env={"PATH": str(cstrace.cwd)})
    assert done.returncode == 2 and "to a terminal" in done.stderr


def test_a_missing_folder_is_named(cstrace):
    assert "cannot create no/such" in cstrace.run("record", "-a", "-o", "no/such", status=1).stderr


def test_a_missing_process_is_named(cstrace):
    assert "no process 99999999" in cstrace.run("record", "--pid", 99999999, status=1).stderr


@pytest.mark.skipif(Path("/sys/bus/coresight").exists(), reason="this machine has CoreSight")
def test_without_coresight_the_command_does_not_run_and_the_doctor_says_why(cstrace, tmp_path):
    done = cstrace.run("record", "--", "touch", "ran", status=125)
    assert "no CPU that can be traced" in done.stderr and "doctor: " in done.stderr
    assert list(tmp_path.iterdir()) == []
