"""Runs a build of cstrace as a user would."""
import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILDS = {"plain": ROOT / "build", "sanitized": ROOT / "build/sanitized"}
SANITIZER_STATUS = 99  # one that cstrace never gives
SANITIZERS = {name: f"exitcode={SANITIZER_STATUS}" for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS")}
SANITIZERS["LSAN_OPTIONS"] = f"suppressions={ROOT}/tests/support/leaks.txt:print_suppressions=0"


class Cstrace:
    def __init__(self, path=BUILDS["plain"] / "cstrace", cwd=None):
        self.path, self.cwd = path, cwd

    def run(self, *args, status=0, env=None, **options):
        """Runs it and checks the exit status, which may be a tuple of those allowed."""
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        # Away from the user's caches.
        home = {"HOME": str(self.cwd), "XDG_CACHE_HOME": f"{self.cwd}/.cache"} if self.cwd else {}
        done = subprocess.run([self.path, *map(str, args)], capture_output=True, cwd=self.cwd,
                              env={**os.environ, **SANITIZERS, **home, **(env or {})},
                              timeout=600, **options)
        done.stdout, done.stderr = (s.decode(errors="replace") for s in (done.stdout, done.stderr))
        assert done.returncode in (status if isinstance(status, tuple) else (status,)), done.stderr
        return done

    def json(self, *args, **options):
        """The one object that a command prints with --json."""
        return json.loads(self.run(*args, "--json", **options).stdout)

    def items(self, recording, *args, view="ranges", **options):
        """The objects of `decode --json`."""
        done = self.run("decode", recording, "--view", view, "--json", *args, **options)
        return [json.loads(line) for line in done.stdout.splitlines()]


def of_type(items, kind):
    return [item for item in items if item["type"] == kind]


def spans(items):
    return [(int(item["start"], 16), int(item["end"], 16)) for item in of_type(items, "range")]


def addresses(items):
    """Every executed address, for A64 code."""
    return [address for start, end in spans(items) for address in range(start, end, 4)]


def gap_reasons(items):
    return [gap["reason"] for gap in of_type(items, "gap")]
