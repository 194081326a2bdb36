"""Go's own table of names and lines, and the rules for goroutines on a runtime in miniature."""
import dataclasses
import random
import re

import pytest

from support import etm
from support.assembly import Program, assemble
from support.code_cases import names, recorded, tool
from support.command import of_type
from support.go import build_go
from support.story import Story, folded

PIE = "-buildmode=pie", "-ldflags=-linkmode=external"


def stripped(folder, path):
    tool("strip", "-o", folder / "stripped", path)
    return Program.load(folder / "stripped")


def own_functions(path):
    return {name: int(at, 16) for at, name in re.findall(r"(\w+) T (main\.\w+)$", tool("nm", path),
                                                         re.MULTILINE | re.IGNORECASE)}


@pytest.mark.parametrize("flags", [(), PIE], ids=["Go's linker", "a C linker, PIE"])
def test_a_stripped_program_has_the_names_and_lines_of_its_dwarf(cstrace, tmp_path, flags):
    path = build_go(*flags, cgo=bool(flags))
    functions = own_functions(path)
    assert len(functions) > 20
    recording = recorded(tmp_path, stripped(tmp_path, path), *functions.values())
    assert names(cstrace.items(recording)) == list(functions)
    items = of_type(cstrace.items(recording, "--source", view="insns"), "insn")
    wanted = tool("addr2line", "-e", path, *(item["address"] for item in items)).splitlines()
    assert [f"{item['source_file']}:{item['line']}".rpartition("/")[2] for item in items] == [
        line.rpartition("/")[2] for line in wanted]


def test_a_damaged_table_is_used_or_ignored_but_never_fatal(cstrace, tmp_path):
    main = own_functions(build_go())["main.main"]
    program = stripped(tmp_path, build_go())
    data, recording = program.path.read_bytes(), recorded(tmp_path, program, main)
    start, size = (int(field, 16) for field in re.search(
        r"\.gopclntab +\w+ +\w+ (\w+) (\w+)", tool("readelf", "-SW", program.path)).groups())
    rng, seen = random.Random(1), set()
    for reach in [72] * 8 + [size] * 4:
        copy = bytearray(data)
        for _ in range(max(1, reach // 2000)):
            copy[start + rng.randrange(reach)] = rng.randrange(256)
        program.path.write_bytes(copy)
        seen.update(names(cstrace.items(recording)))
        cstrace.run("export", recording, "--format", "lcov", "-o", "-", status=(0, 1))
    assert {"main.main", None} <= seen


RUNTIME = """
runtime_rt0_go:     bl      runtime_schedule
runtime_clone:      mov     x8, 220
                    svc     0
.child:             bl      runtime_schedule
runtime_schedule:   bl      runtime_execute
runtime_execute:    bl      runtime_gogo
runtime_gogo:       br      x6
runtime_goexit:     nop
.over:              bl      runtime_mcall
runtime_mcall:      blr     x4
runtime_park_m:     bl      runtime_schedule
runtime_goexit0:    bl      runtime_schedule
runtime_gopark:     bl      runtime_mcall
.woken:             ret
runtime_asyncPreempt: bl    runtime_mcall
.unpreempted:       br      x27

wait:               bl      runtime_gopark
.waited:            blr     x1
.again:             cbnz    x0, wait
.leave:             ret
first:              bl      wait
.first_back:        ret
second:             bl      wait
.second_back:       ret
spin:               nop
.spinning:          cbnz    x0, spin
.spun:              blr     x1
spinner:            bl      spin
one:                ret
two:                ret
"""
PARK = "runtime_mcall runtime_park_m runtime_gogo"


@pytest.fixture
def threads(tmp_path):
    """The two threads of a new program, both about to choose a goroutine."""
    code = assemble(RUNTIME)
    tool("objcopy", *(f"--redefine-sym={name}={name.replace('_', '.', 1)}" for name in code.labels
                      if name.startswith("runtime_")), code.path, tmp_path / "go")
    main = Story(dataclasses.replace(code, path=tmp_path / "go")).start("runtime_rt0_go")
    main.run("runtime_gogo")
    return main, main.spawn(8, is_thread=True).at("child").run("runtime_gogo")


def leaf_stacks(cstrace, thread, folder, *options):
    stacks = folded(cstrace, thread.story.write(folder), *options)
    return {stack.split(";", 1)[1].removeprefix("runtime.goexit;"): count
            for stack, count in stacks.items() if stack.endswith((";one", ";two"))}


def test_a_goroutine_keeps_its_stack_on_another_thread(cstrace, tmp_path, threads):
    main, other = threads
    main.run(f"first {PARK}").exception()
    other.run("woken waited one again")
    assert leaf_stacks(cstrace, main, tmp_path) == {"first;wait;one": 1}


def test_a_return_tells_which_of_two_it_was_and_so_which_the_other_is(cstrace, tmp_path, threads):
    main, _ = threads
    main.run(f"first {PARK} second {PARK}")
    main.run("woken waited two again leave second_back over")
    main.run("runtime_mcall runtime_goexit0 runtime_gogo woken waited one again")
    assert leaf_stacks(cstrace, main, tmp_path) == {"second;wait;two": 1, "first;wait;one": 1}


def test_two_that_never_return_stay_unknown(cstrace, tmp_path, threads):
    main, _ = threads
    main.run(f"first {PARK} second {PARK}")
    for leaf in "one", "two", "two":
        main.run(f"woken waited {leaf} again wait {PARK}")
    assert leaf_stacks(cstrace, main, tmp_path) == {"[unknown];wait;one": 1,
                                                    "[unknown];wait;two": 2}


def test_after_a_gap_it_may_be_one_that_stopped_unseen(cstrace, tmp_path, threads):
    main, other = threads
    main.run(f"first {PARK}").exception()
    other.run("second wait").lose_trace().at("runtime_schedule").run("runtime_gogo").exception()
    main.run("woken waited two again")
    assert leaf_stacks(cstrace, main, tmp_path) == {"[unknown];wait;two": 1}


def test_with_one_thread_selected_it_may_be_one_that_stopped_on_another(cstrace, tmp_path, threads):
    main, other = threads
    main.run(f"first {PARK}").exception()
    other.run(f"second {PARK}").exception()
    main.run("woken waited two again")
    assert leaf_stacks(cstrace, main, tmp_path, "--tid", 7) == {"[unknown];wait;two": 1}


@pytest.mark.parametrize("goes_on_at", ["spinning", "spin"])
def test_a_preempted_goroutine_goes_on_in_its_frame(cstrace, tmp_path, threads, goes_on_at):
    main, other = threads
    main.run("spinner spinning").exception(etm.IRQ).at("runtime_asyncPreempt").run(PARK).exception()
    other.run(f"unpreempted {goes_on_at} spun one spinner")
    assert leaf_stacks(cstrace, main, tmp_path) == {"spinner;spin;one": 1}
