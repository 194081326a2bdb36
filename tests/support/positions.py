"""Compares what a command gives from the index of positions with what it gives from a pipe."""
from pathlib import Path

LAST = [("decode", "--last", 30), ("decode", "--last", 7, "--json"),
        ("decode", "--last", 3, "--view", "ranges"), ("decode", "--last", 3, "--view", "branches")]


def at_times(start, end):
    """Commands that each show a short stretch, and together all parts of the time between."""
    def stretch(share, width):
        first = start + (end - start) * share
        return "--time", f"{first / 1e9:.9f},{(first + (end - start) * width) / 1e9:.9f}"

    return [("report", "--json", *stretch(0.1, 0.2)),
            ("report", "--view", "tree", *stretch(0.9, 1)),
            ("export", "--format", "folded", "-o", "-", *stretch(0.4, 0.05)),
            ("decode", "--json", *stretch(0.5, 0.01)),
            ("decode", "--view", "branches", *stretch(0.7, 0.005))]


def assert_same_as_unindexed(cstrace, path, command):
    """A pipe is never indexed. The first run builds the index, and the second finds it."""
    def shown(done):
        return [text.replace(str(path), "standard input") for text in (done.stdout, done.stderr)]

    wanted = cstrace.run(command[0], "-", *command[1:],
                         input=(Path(cstrace.cwd) / path).read_bytes())
    assert wanted.stdout
    for jobs in 2, 1:
        assert shown(cstrace.run(command[0], path, *command[1:], "--jobs", jobs)) == shown(wanted)


def indexes(cstrace):
    return sorted((Path(cstrace.cwd) / ".cache/cstrace/positions").glob("*"))
