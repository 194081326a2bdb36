"""What `make demo` runs once it has built cstrace."""
import os
import re
import subprocess

from support.command import ROOT


def demo(**environment):
    done = subprocess.run([ROOT / "vboard/demo/run", "build"], env={**os.environ, **environment},
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_the_demo_records_on_the_board_and_shows_calls_and_a_profile():
    output = demo()
    assert "4 ways to place 6 queens, 511 moves for 9 discs, 303 primes below 2000" in output
    assert "place_queens() {" in output
    assert re.search(r" 1,998 .* is_prime", output)  # called for 2 to 1999
    assert re.search(r"^slowest 1948 ", output, re.MULTILINE)  # no number takes longer than 1949
    assert "got SIGSEGV" in output and "stored recording" not in output


def test_without_a_board_the_demo_says_why_and_decodes_a_stored_recording(tmp_path):
    (tmp_path / "file").touch()
    output = demo(XDG_CACHE_HOME=str(tmp_path / "file"))
    assert re.search("vboard: .*Not a directory.*stored recording", output, re.DOTALL)
    assert "work() {" in output and "18,974 instructions, 4 threads; no gaps" in output
