"""Each range is decoded with the code that its thread had mapped when it ran."""
import struct

from support import etm, frames, trailer
from support.code_cases import LATE, only_gap, ran, straight, visits
from support.command import of_type
from support.perf_data import PerfData
from support.snapshot import Snapshot

LIBRARY_BASE = 0x7f00000000
LISTED = 2**32 - 1  # the CPU of a record that the recorder made from /proc


def library(name, length):
    return straight(name, length, shared=True, name=f"lib{name}.so").moved(LIBRARY_BASE)


def timed_run(cstrace, folder, perf, *stops):
    """Decodes visits to each (time, thread, address)."""
    packets = b"".join(etm.resume(at, tid, ticks=time) + etm.atoms("E") + etm.timestamp(time + 1)
                       for time, tid, at in stops)
    perf.time = 100  # when the trace began
    perf.chunk({0: etm.sync() + packets}, time=LATE)
    return cstrace.items(perf.write(folder))


def test_a_child_runs_its_parents_code_until_it_execs(cstrace, tmp_path):
    shell, tool = straight("shell", 2), straight("tool", 3)
    perf = PerfData(cpu_wide=True, exact_time=True)
    perf.process(7, shell)
    perf.fork(7, 8, time=1000)
    perf.process(8, tool, time=3000)
    items = timed_run(cstrace, tmp_path, perf, (2000, 8, shell.start), (4000, 8, tool.start),
                      (5000, 7, shell.start))
    assert ran(items) == [("shell", 2), ("tool", 3), ("shell", 2)]


def test_a_library_loaded_at_a_reused_address_replaces_the_old_one(cstrace, tmp_path):
    old, new = library("old", 2), library("new", 3)
    perf = PerfData(cpu_wide=True, exact_time=True)
    perf.process(7, straight("main", 1))
    perf.map(7, old, time=1000)
    perf.fork(7, 8, time=1500)
    perf.fork(7, 9, thread=True, time=1600)
    perf.map(9, new, time=3000)
    items = timed_run(cstrace, tmp_path, perf, (2000, 7, old.start), (4000, 7, new.start),
                      (5000, 8, old.start))
    assert ran(items) == [("old", 2), ("new", 3), ("old", 2)]


def test_an_exec_drops_the_libraries_of_the_old_program(cstrace, tmp_path):
    old, program = library("old", 2), straight("main", 1)
    perf = PerfData(cpu_wide=True, exact_time=True)
    perf.process(7, program, old)
    perf.process(7, program, time=1000)
    items = timed_run(cstrace, tmp_path, perf, (2000, 7, program.start), (3000, 7, old.start))
    assert ran(items) == [("main", 1)]
    assert [gap["reason"] for gap in of_type(items, "gap")] == ["no-image"]


def test_a_mapping_that_is_cut_in_two_keeps_both_ends(cstrace, tmp_path):
    program = straight("wide", 3 * 1024)
    patch = straight("patch", 2, shared=True).moved(program.start)
    perf = PerfData()
    perf.process(7, program, patch)
    perf.chunk({0: visits(patch.start, program.start + len(program.code) - 12)}, time=LATE)
    assert ran(cstrace.items(perf.write(tmp_path))) == [("patch", 2), ("wide", 3)]


def test_code_in_anonymous_memory_is_a_gap_that_image_can_fill(cstrace, tmp_path):
    perf = PerfData()
    perf.process(7, straight("main", 1))
    perf.mmap2(7, LIBRARY_BASE, 0x1000, LIBRARY_BASE, "//anon", prot=7)
    perf.chunk({0: visits(LIBRARY_BASE)}, time=LATE)
    path = perf.write(tmp_path)
    gap = only_gap(cstrace, path)
    assert gap["reason"] == "no-image" and "JIT" in gap["cause"] and "--jit" in gap["fix"]

    (tmp_path / "jit.bin").write_bytes(straight("compiled", 4).code)
    assert ran(cstrace.items(path, "--image", f"jit.bin@{LIBRARY_BASE:#x}")) == [(None, 4)]


def by_trace_id(items):
    return {item["trace_id"]: item["insns"] for item in of_type(items, "range")}


def test_each_core_of_a_snapshot_sees_its_own_dumps(cstrace, tmp_path):
    first, second = straight("first", 2), straight("second", 3)
    snapshot = Snapshot()
    snapshot.core(0, first)
    snapshot.core(3, second)
    snapshot.buffer({0: visits(first.start), 3: visits(second.start)})
    items = cstrace.items(snapshot.write(tmp_path / "snapshot"))
    assert by_trace_id(items) == {frames.trace_id(0): 2, frames.trace_id(3): 3}


def test_a_core_without_dumps_sees_those_of_the_others(cstrace, tmp_path):
    program = straight("main", 2)
    snapshot = Snapshot()
    snapshot.core(0, program)
    snapshot.core(3)
    snapshot.buffer({0: etm.sync(), 3: visits(program.start)})
    assert by_trace_id(cstrace.items(snapshot.write(tmp_path / "s"))) == {frames.trace_id(3): 2}


def test_a_dump_that_is_part_of_an_elf_file_has_its_symbols(cstrace, tmp_path):
    program = straight("main", 2)
    snapshot = Snapshot()
    snapshot.core(0, program)
    snapshot.files["cpu_0_0.bin"] = program.path.read_bytes()
    snapshot.ini["cpu_0.ini"]["dump0"]["offset"] = hex(program.offset)
    snapshot.buffer({0: visits(program.start)})
    assert ran(cstrace.items(snapshot.write(tmp_path / "snapshot"))) == [("main", 2)]


def test_image_overrides_a_dump_and_stands_in_for_a_missing_one(cstrace, tmp_path):
    program, other = straight("main", 2), straight("other", 3)
    snapshot = Snapshot()
    snapshot.core(0, program)
    snapshot.buffer({0: visits(program.start)})
    folder = snapshot.write(tmp_path / "snapshot")
    assert ran(cstrace.items(folder, "--image", other.path)) == [("other", 3)]

    (folder / "cpu_0_0.bin").rename(tmp_path / "cpu_0_0.bin")
    assert "cpu_0_0.bin" in only_gap(cstrace, folder)["cause"]
    assert ran(cstrace.items(folder, "--image", "cpu_0_0.bin")) == [(None, 2)]


def test_a_later_reading_of_proc_leaves_a_child_its_parents_code(cstrace, tmp_path):
    shell, tool = straight("shell", 2), straight("tool", 3)
    perf = PerfData(cpu_wide=True, exact_time=True)
    perf.process(7, shell)
    perf.fork(7, 8, time=1000)
    perf.process(8, tool, time=3000)
    perf.map(8, tool, time=6000, cpu=LISTED)
    items = timed_run(cstrace, tmp_path, perf, (2000, 8, shell.start), (4000, 8, tool.start))
    assert (ran(items), of_type(items, "gap")) == ([("shell", 2), ("tool", 3)], [])


def test_a_file_that_proc_calls_deleted_is_still_the_same_file(cstrace, tmp_path):
    program = straight("main", 2)
    perf = PerfData(cpu_wide=True, exact_time=True)
    perf.process(7, program, build_id=b"")
    perf.trailer.append(trailer.code(program))
    perf.map(7, program, f"{program.path} (deleted)", b"", time=3000, cpu=LISTED)
    same_inode = (struct.pack("<Q", trailer.inode_of(path))
                  for path in (f"{program.path} (deleted)", program.path))
    perf.records[-1] = perf.records[-1].replace(*same_inode)
    items = timed_run(cstrace, tmp_path, perf, (2000, 7, program.start), (4000, 7, program.start))
    assert ran(items) == [("main", 2)] * 2
