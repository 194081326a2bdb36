"""Buffers as they really come off a board: cut anywhere, padded, and only partly written."""
import random

import pytest

from support import etm, frames
from support.command import addresses
from support.flow import decode
from support.perf_data import RAW, PerfData
from support.samples import program, run, run_addresses
from support.snapshot import Snapshot

NOISE = random.Random(1).randbytes(8192)
UNWRITTEN = {"zeros": bytes(8192), "noise": NOISE, "one word": b"\xef\xbe\xad\xde" * 2048,
             "ones": b"\xff" * 8192}


def framed(runs):
    return frames.frames((0x10, run())) * runs


@pytest.fixture(params=["dump", "snapshot"])
def flow_of(request, cstrace, tmp_path):
    def of(data, *args):
        if request.param == "dump":
            (tmp_path / "dump.bin").write_bytes(data)
            return decode(cstrace, "dump.bin", "--image", program().path, *args)
        snapshot = Snapshot()
        snapshot.core(0, program())
        snapshot.buffer(data, ["etm_0"])
        return decode(cstrace, snapshot.write(tmp_path / "snapshot"))
    return of


def flow_of_dump(cstrace, data, *args):
    (cstrace.cwd / "dump.bin").write_bytes(data)
    return decode(cstrace, "dump.bin", "--image", program().path, *args)


def assert_whole(flow, runs=1):
    assert (addresses(flow.items), flow.gap_reasons) == (run_addresses() * runs, [])


@pytest.mark.parametrize("lost", range(1, 16))
def test_a_buffer_that_starts_inside_a_frame(flow_of, lost):
    flow = flow_of(framed(2)[lost:])
    assert (addresses(flow.items), flow.gap_reasons) == (run_addresses(), ["wrapped"])
    assert f"starts inside a frame; the first whole one is at offset {16 - lost}" in flow.stderr


@pytest.mark.parametrize("lost", [2, 5, 14])
def test_a_buffer_that_is_cut_at_both_ends(flow_of, lost):
    flow = flow_of(framed(3)[lost:] + framed(1)[:lost + 1])
    assert addresses(flow.items) == run_addresses() * 2


@pytest.mark.parametrize("end, is_cut", [
    (etm.address(0x400000)[:4], True), (etm.timestamp(1)[:1], True), (b"\x06\x1d", True),
    (etm.timestamp(1), False)], ids=["address", "header", "exception", "whole"])
def test_a_buffer_that_ends_inside_a_packet_says_so(flow_of, end, is_cut):
    flow = flow_of(frames.frames((0x10, run() + end)))
    assert addresses(flow.items) == run_addresses()
    assert ("ends inside a packet" in flow.stderr) == is_cut


@pytest.mark.parametrize("place", ["before", "after", "around"])
@pytest.mark.parametrize("kind", UNWRITTEN)
def test_memory_that_was_never_written_is_one_note(flow_of, kind, place):
    memory = UNWRITTEN[kind]
    flow = flow_of(memory * (place != "after") + framed(2) + memory * (place != "before"))
    assert_whole(flow, 2)
    assert flow.stderr.count("never written") == 1 and len(flow.stderr.splitlines()) < 8


def test_noise_between_trace_is_damage_and_no_hundred_sources(cstrace):
    flow = flow_of_dump(cstrace, framed(2) + NOISE + framed(2))
    assert "damaged" in flow.gap_reasons and "wrapped" not in flow.gap_reasons
    assert len(flow.stderr.splitlines()) < 12


def test_a_loop_whose_frames_repeat_one_word_is_trace(cstrace):
    trace = frames.frames((0x10, run() + etm.atoms("EEE ") * 2000))[:-16]
    (cstrace.cwd / "dump.bin").write_bytes(trace)
    assert cstrace.json("info", "dump.bin")["trace_bytes"] == len(trace)


@pytest.mark.parametrize("padding", [etm.IGNORE * 256, bytes(256)], ids=["ignore", "zeros"])
@pytest.mark.parametrize("after", [0, 20, 4000])
def test_padding_around_a_trbes_trace_is_no_gap(cstrace, tmp_path, padding, after):
    trace = padding + run() + padding[:1] * after
    assert_whole(flow_of_dump(cstrace, trace, "--protocol", "ete"))
    perf = PerfData(registers=etm.ETE)
    perf.process(7, program())
    perf.chunk(trace, flags=RAW)
    assert_whole(decode(cstrace, perf.write(tmp_path)))


def test_chunks_of_zeros_are_lost_trace_and_one_note(cstrace, tmp_path):
    perf = PerfData()
    perf.process(7, program())
    perf.chunk(bytes(4096) + framed(1) + bytes(4096))
    assert_whole(decode(cstrace, perf.write(tmp_path)))
    for size in range(1, 50):
        perf.chunk(bytes(256 * size))
    flow = decode(cstrace, perf.write(tmp_path))
    assert (addresses(flow.items), set(flow.gap_reasons)) == (run_addresses(), {"lost"})
    assert flow.stderr.count("never written") == 1
