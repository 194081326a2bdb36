"""Exported snapshots, decoded by OpenCSD's own trc_pkt_lister."""
import collections
import re
import subprocess

import pytest

from support import etm, frames, small_run
from support.assembly import assemble
from support.command import spans
from support.emulated import compile_program, executed
from support.encoder import encode
from support.perf_data import RAW, TRUNCATED, PerfData, one_thread
from support.snapshot import Snapshot

LISTER = "trc_pkt_lister", "-ss_dir", "exported", "-decode_only", "-logstdout"
RANGE = re.compile(r"ID:(\w+); OCSD_GEN_TRC_ELEM_INSTR_RANGE\(exec range=(\w+):\[(\w+)\]")


@pytest.fixture
def code():
    return small_run.program()


def export(cstrace, path, *args):
    """Returns what cstrace said, and the ranges of each trace ID that trc_pkt_lister finds."""
    done = cstrace.run("export", path, "--format", "snapshot", "-o", "exported", *args)
    listing = subprocess.run(LISTER, cwd=cstrace.cwd, capture_output=True, text=True,
                             check=True).stdout
    assert "error" not in listing.lower(), listing[-2000:]
    found = collections.defaultdict(list)
    for fields in RANGE.findall(listing):
        trace_id, start, end = (int(field, 16) for field in fields)
        found[trace_id].append((start, end))
    return done.stderr, found


def test_a_real_program_decodes_to_its_single_stepped_addresses(cstrace, tmp_path):
    program = compile_program("int main(void) { return 0; }")
    truth = executed(program)
    said, found = export(cstrace, one_thread(tmp_path, program, encode(program, truth)))
    assert [pc for span in found[0x10] for pc in range(*span, 4)] == truth
    assert "symbols, thread names" in said


def test_each_cpu_keeps_its_trace_id_and_cpus_chooses_among_them(cstrace, tmp_path, code):
    path, flow = small_run.two_processes().write(tmp_path), code.spans(small_run.RANGES)
    assert export(cstrace, path)[1] == {0x10: flow, 0x16: flow}
    assert spans(cstrace.items("exported")) == 2 * flow
    (tmp_path / "exported").rename(tmp_path / "both")
    assert export(cstrace, path, "--cpus", "3")[1] == {0x16: flow}


@pytest.mark.parametrize("extra", range(14))
def test_the_last_frame_may_be_filled_to_any_length(cstrace, tmp_path, extra):
    code = assemble("main: b.eq main\n.end:")
    packets = etm.start(code.main, tid=7) + etm.atoms("E " * (extra + 1))
    found = export(cstrace, one_thread(tmp_path, code, packets))[1]
    assert found == {0x10: code.spans("main-end") * (extra + 1)}


def test_chunks_that_are_cut_in_mid_packet_do_not_run_together(cstrace, tmp_path, code):
    whole = small_run.packets(code)
    perf = PerfData()
    perf.process(7, code)
    perf.chunk({0: whole + etm.TRACE_ON + etm.address(code.main)[:4]})
    stale = etm.atoms("E " * 20)
    perf.chunk(frames.wrapped(frames.frames((0x16, stale), (0x10, stale + whole))), flags=TRUNCATED)
    assert export(cstrace, perf.write(tmp_path))[1] == {0x10: 2 * code.spans(small_run.RANGES)}


def test_packets_that_straddle_reads_stay_whole(cstrace, tmp_path):
    code = assemble("main: ret\n.end:")
    count = 60_000
    packets = etm.start(code.main, tid=7) + (etm.atoms("E") + etm.address(code.main)) * count
    cstrace.run("export", one_thread(tmp_path, code, packets), "--format", "snapshot", "-o", "s")
    account = cstrace.items("s", view="events")[-1]
    assert (account["instructions"], account["gaps"]) == (count, 0)


def test_unformatted_ete_trace_is_framed(cstrace, tmp_path, code):
    perf = PerfData(registers=etm.ETE, cpus=(0,))
    perf.process(7, code)
    perf.chunk(small_run.packets(code), flags=RAW)
    assert list(export(cstrace, perf.write(tmp_path))[1].values()) == [code.spans(small_run.RANGES)]


def test_a_dump_from_a_trace_port_becomes_a_snapshot(cstrace, tmp_path, code):
    (tmp_path / "port.bin").write_bytes(
        frames.through_port(frames.frames((0x20, small_run.packets(code)))))
    found = export(cstrace, "port.bin", "--image", code.path, "--framing", "tpiu")[1]
    assert found == {0x20: code.spans(small_run.RANGES)}


def test_a_snapshot_of_an_unknown_core_becomes_one_that_opencsd_knows(cstrace, tmp_path, code):
    snapshot = Snapshot()
    snapshot.core(0, code, model="Denver")
    snapshot.buffer({0: small_run.packets(code)})
    found = export(cstrace, snapshot.write(tmp_path / "s"))[1]
    assert found == {0x10: code.spans(small_run.RANGES)}


def test_two_programs_at_one_address_are_reported(cstrace, tmp_path, code):
    other = assemble("main: b main", name="other")
    perf = PerfData(cpu_wide=True, exact_time=True)
    perf.process(7, code)
    perf.process(8, other)
    perf.chunk({0: small_run.packets(code, 7, 1000),
                3: etm.start(other.main, tid=8, ticks=2000) + etm.atoms("EEE")}, time=5000)
    said, found = export(cstrace, perf.write(tmp_path))
    assert f"{other.path} at 0x400000 is left out" in said and "its 3 instructions" in said
    assert found[0x10] == code.spans(small_run.RANGES)


def test_a_snapshot_without_code_says_so(cstrace, tmp_path):
    said, found = export(cstrace, small_run.recording(tmp_path, path="/gone/program"))
    assert "the snapshot has no code" in said and not found


def test_a_library_at_many_addresses_is_written_once(cstrace, tmp_path):
    library, perf = assemble("entry: nop\nret\n.end:", shared=True), PerfData()
    places = [library.moved(0x7000000 + 0x10000 * index) for index in range(30)]
    perf.process(7, *places)
    perf.chunk({0: b"".join(etm.start(place.entry, 7) + etm.atoms("E") for place in places)})
    _, found = export(cstrace, perf.write(tmp_path))
    assert found[0x10] == [(place.entry, place.end) for place in places]
    assert len({file.stat().st_ino for file in (tmp_path / "exported").glob("code_*")}) == 1
