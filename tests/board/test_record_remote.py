"""Recording with no copying: record -o - on the board, and record --ssh on the host."""
import os
import signal
import subprocess

import pytest

from support import ssh
from support.recorder import DATA, SETTINGS, Recorder

SIZE = 12


@pytest.fixture
def recorder(board, cstrace):
    return Recorder(board, cstrace, "auto")


def calls_of_work(cstrace, *arguments, **options):
    report = cstrace.json("report", *arguments, **options)
    return sum(row["calls"] for row in report["functions"] if row["name"] == "work")


def test_a_stream_holds_all_that_the_file_would(recorder, steps, cstrace):
    done = recorder.run(f"-o - --events syscalls -- steps {SIZE} wwp | cat >{DATA}")
    assert "step\n" in done.stderr and "nothing lost" in done.stderr
    recorder.assert_exact(steps, SIZE, "wwp")
    report = cstrace.json("report", "-", "--view", "syscalls",
                          input=(recorder.board.folder / DATA).read_bytes())
    assert {row["name"] for row in report["syscalls"]} >= {"getpid", "write"}
    assert report["account"]["clock"]["method"] == "measured"
    assert report["account"]["completeness"] == 1


def test_a_reader_that_leaves_stops_neither_the_command_nor_the_restoring(recorder, steps):
    done = recorder.shell(f"""
        gate
        {{ {recorder.command} -o - -- steps {SIZE} rwp <&3 || echo status $? >&2; }} |
            {{ head -c 16 >/dev/null; until pidof steps; do sleep 0.1; done
              exec <&-; printf x >&3; }}
        ls /run/cstrace""")
    assert "cannot write to standard output" in done.stderr and "status 125" in done.stderr
    assert done.stdout.endswith("\nlock\n")


@pytest.fixture
def host(board, steps):
    """The environment in which the host's ssh reaches the board."""
    return ssh.serve(board)


def start(cstrace, host, *arguments):
    """Runs `record --ssh` as a terminal's job, until its command has printed a line."""
    job = subprocess.Popen([cstrace.path, "record", "--ssh", ssh.HOST, *map(str, arguments)],
                           cwd=cstrace.cwd, env={**os.environ, **host}, text=True,
                           stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True)
    assert job.stdout.readline() == "step\n", job.communicate()
    return job


def test_ssh_records_from_the_host(recorder, cstrace, host, steps):
    """One test, since sending cstrace to the board takes most of its time."""
    folder = recorder.board.folder
    words = ["a b", "", "it's", '"$HOME"', "`id`;*", "x\ny", "\\!", "é"]
    (folder / "board.conf").write_text("[record]\nevents = syscalls\nbuffer-size = 1M\n")
    done = cstrace.run("record", "--ssh", ssh.HOST, "--config", "board.conf", "-o", "a b.data",
                       "--", "sh", "-c", f'printf "<%s>" "$@"; steps {SIZE} www; exit 7', "sh",
                       *words, env=host, status=7)
    assert done.stdout == "".join(f"<{word}>" for word in words)
    assert done.stderr.endswith("cstrace decode 'a b.data'\n")
    assert calls_of_work(cstrace, "a b.data", "--strict") == 3
    assert cstrace.json("report", "a b.data", "--view", "syscalls")["syscalls"]
    assert not list(folder.glob("*.part"))
    subprocess.run(["perf", "report", "--header-only", "-fi", folder / "a b.data"], check=True,
                   capture_output=True)
    before = recorder.shell(SETTINGS).stdout

    # Ctrl-C. The board has cstrace by now, so it is sent little but the command.
    job = start(cstrace, host, "--", "steps", SIZE, "wwp" + "n" * 100000)
    os.killpg(job.pid, signal.SIGINT)
    assert "nothing lost" in job.communicate()[1]
    assert job.returncode == 128 + signal.SIGINT
    assert calls_of_work(cstrace, DATA, "--strict") == 2
    assert (folder / "ssh/2.up").stat().st_size < 500000 < (folder / "ssh/1.up").stat().st_size

    # A user who may not record is told of root, and the last recording stays.
    kept = (folder / DATA).read_bytes()
    done = cstrace.run("record", "--ssh", f"user@{ssh.HOST}", "-a", env=host, status=1)
    assert "--ssh root@board" in done.stderr and (folder / DATA).read_bytes() == kept

    # The connection drops.
    job = start(cstrace, host, "--pause-to-drain", "--", "sh", "-c", f"steps {SIZE} wpnl; exit")
    (folder / "ssh/drop").touch()
    assert "ended before the recording did" in job.communicate()[1]
    assert job.returncode == 125
    recorder.shell("await '! pidof cstrace steps >/dev/null'")
    assert recorder.shell(SETTINGS).stdout == before
    assert (folder / f"{DATA}.part").exists()
