"""Decodes a recording with both engines, and retells the flow in words that a test can state.

    flow = decode(cstrace, path)
    assert flow.story(code) == "main-back leaf-last back-end call"

A range is `start-end` by labels, an exception is its name, and a gap is its `[reason]`.
"""
import itertools
import json

from support.command import gap_reasons, of_type


class Flow:
    def __init__(self, done):
        *self.items, self.account = map(json.loads, done.stdout.splitlines())
        assert self.account["type"] == "account"
        self.stderr = done.stderr
        self.ranges, self.gaps = of_type(self.items, "range"), of_type(self.items, "gap")
        self.gap_reasons = gap_reasons(self.items)

    def story(self, *programs, **where):
        """Only of the items whose fields have the values in `where`, such as tid=7."""
        return " ".join(_word(item, programs) for item in self.items
                        if all(item[key] == value for key, value in where.items()))

    def turns(self, *fields):
        """The values of those fields in the ranges, each time that they change."""
        values = (tuple(item[field] for field in fields) for item in self.ranges)
        return [value if len(fields) > 1 else value[0] for value, _ in itertools.groupby(values)]


def _label(text, programs, choose):
    """Of two labels at one address, the first ends a range and the last starts one."""
    names = [name for program in programs for name, at in program.labels.items()
             if at == int(text, 16)]
    return names[choose] if names else text


def _word(item, programs):
    if item["type"] == "range":
        return f"{_label(item['start'], programs, -1)}-{_label(item['end'], programs, 0)}"
    if item["type"] == "gap":
        return f"[{item['reason']}]"
    return item["name"] if item["type"] == "exception" else item["type"]


def decode_with(cstrace, recording, *args, view="ranges", **options):
    return Flow(cstrace.run("decode", recording, "--view", view, "--json", *args, **options))


def assert_same(flow, other):
    """All but the bytes that each engine decoded. Names the first difference, not thousands."""
    for index, (ours, theirs) in enumerate(itertools.zip_longest(flow.items, other.items)):
        assert ours == theirs, f"item {index}: {ours} against {theirs}"
    assert {**flow.account, "engines": None} == {**other.account, "engines": None}


def decode(cstrace, recording, *args, **options):
    """The default engine's flow, which must equal OpenCSD's."""
    flow, reference = (decode_with(cstrace, recording, *args, "--engine", engine, **options)
                       for engine in ("auto", "opencsd"))
    assert_same(flow, reference)
    assert reference.account["engines"]["fast"] == 0
    return flow


def assert_same_sums(cstrace, path, ways):
    """Each of `ways`, which are lists of options, gives the same functions and stacks."""
    first, *others = ((cstrace.json("report", path, *way)["functions"],
                       cstrace.run("export", path, "--format", "folded", "-o", "-", *way).stdout)
                      for way in ways)
    assert first[0] and all(other == first for other in others)
