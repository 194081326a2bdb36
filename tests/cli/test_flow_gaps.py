"""Whatever the trace lacks is a gap with its reason, in its place, and decoding goes on."""
import pytest

from support import etm, frames, trailer
from support.assembly import assemble
from support.etm import CALL, address, atoms, exception, start, sync
from support.flow import decode
from support.perf_data import TRUNCATED, PerfData, one_thread
from support.workers import timed_recording, told, visit, workers

NOP, JUMP_AHEAD = 0xd503201f, 0x14000002


@pytest.fixture(name="code")
def worker_code():
    return workers()


def thread_recording(code, **options):
    perf = PerfData(**options)
    perf.process(7, code)
    return perf


@pytest.mark.parametrize("flags", [0, TRUNCATED])
@pytest.mark.parametrize("barrier", [b"", frames.BARRIER], ids=["bare", "barrier"])
def test_a_chunk_that_starts_in_mid_stream_is_wrapped(cstrace, tmp_path, code, flags, barrier):
    perf = thread_recording(code)
    perf.chunk(barrier + frames.frames((0x10, visit(code, "one", 7) + sync()
                                        + visit(code, "two", 7))), flags=flags)
    flow = decode(cstrace, perf.write(tmp_path))
    assert flow.story(code) == told("[wrapped]", "two")


@pytest.mark.parametrize("recorder, story", [("cstrace 0.1.0", ("[wrapped]", "two")),
                                             ("perf 6.1", ("two", "[lost]"))])
def test_only_our_own_flagged_chunk_has_lost_a_start_that_looks_whole(cstrace, tmp_path, code,
                                                                      recorder, story):
    perf = thread_recording(code)
    perf.trailer.append(trailer.fact("recorder", recorder))
    perf.chunk({0: sync() + visit(code, "two", 7)}, flags=TRUNCATED)
    assert decode(cstrace, perf.write(tmp_path)).story(code) == told(*story)


def test_whole_chunks_have_no_gap_between_them(cstrace, tmp_path, code):
    perf = thread_recording(code)
    perf.chunk({0: sync() + visit(code, "one", 7)})
    perf.chunk({0: sync() + visit(code, "two", 7)})
    assert decode(cstrace, perf.write(tmp_path)).story(code) == told("one", "two")


def test_nothing_carries_over_from_one_chunk_to_the_next(cstrace, tmp_path):
    code = assemble("main: b main\n.end: nop")
    perf = thread_recording(code)
    perf.chunk({0: start(code.main, 7) + atoms("E")})
    perf.chunk({0: atoms("EEE") + start(code.main, 7) + atoms("E")})
    assert decode(cstrace, perf.write(tmp_path)).story(code) == "main-end [wrapped] main-end"


def test_a_full_fifo_is_an_overflow(cstrace, tmp_path, code):
    packets = sync() + visit(code, "one", 7) + etm.OVERFLOW + sync() + visit(code, "three", 7)
    flow = decode(cstrace, one_thread(tmp_path, code, packets))
    assert flow.story(code, tid=7) == told("one", "[overflow]", "three")


def test_an_empty_truncated_record_is_lost_trace(cstrace, tmp_path, code):
    perf = thread_recording(code)
    perf.chunk({0: sync() + visit(code, "one", 7)})
    perf.chunk(b"", flags=TRUNCATED)
    perf.chunk({0: sync() + visit(code, "three", 7)})
    assert decode(cstrace, perf.write(tmp_path)).story(code) == told("one", "[lost]", "three")


def test_trace_that_perf_did_not_store_is_lost(cstrace, tmp_path, code):
    perf = thread_recording(code)
    perf.chunk({0: sync() + visit(code, "one", 7)})
    perf.aux(4096)
    perf.chunk({0: sync() + visit(code, "three", 7)})
    flow = decode(cstrace, perf.write(tmp_path))
    assert flow.story(code) == told("one", "[lost]", "three")
    assert flow.gaps[0]["bytes"] == 4096


def test_a_drain_is_a_gap_for_each_thread_then_running(cstrace, tmp_path, code):
    perf = timed_recording(code, 7, 8, 9)
    perf.run(7, 0, 900, 4000)
    perf.run(8, 3, 900, 4000)
    perf.run(9, 4, 900, 1500)
    perf.chunk({cpu: sync() + visit(code, "one", tid, 1000)
                for cpu, tid in ((0, 7), (3, 8), (4, 9))}, time=2000)
    perf.chunk({cpu: sync() + visit(code, "three", tid, 3100)
                for cpu, tid in ((0, 7), (3, 8))}, time=5000)
    perf.trailer.append(trailer.loss(2000, 3000))
    flow = decode(cstrace, perf.write(tmp_path))
    assert flow.story(code, tid=7) == flow.story(code, tid=8) == told("one", "[lost]", "three")
    assert flow.story(code, tid=9) == told("one")
    assert [(gap["time"], gap["duration"]) for gap in flow.gaps] == [(2000, 1000)] * 2


def test_a_paused_thread_that_is_still_in_the_kernel_loses_nothing(cstrace, tmp_path, code):
    perf = timed_recording(code, 7)
    perf.run(7, 0, 900, 4000)
    perf.chunk({0: sync() + visit(code, "one", 7, 1000)}, time=2000)
    perf.trailer += [trailer.target(7), trailer.pause(1900, 3100), trailer.loss(2000, 3000)]
    assert decode(cstrace, perf.write(tmp_path)).gaps == []


def test_a_cpu_that_came_online_untraced_is_a_gap_whoever_ran(cstrace, tmp_path, code):
    perf = timed_recording(code, 7)
    perf.run(7, 0, 900, 1500)
    perf.chunk({0: sync() + visit(code, "one", 7, 1000)}, time=5000)
    perf.trailer.append(trailer.loss(2000, 3000, cpu=3, cause=trailer.HOTPLUG))
    gaps = decode(cstrace, perf.write(tmp_path)).gaps
    assert [(gap["reason"], gap["cpu"], gap["tid"]) for gap in gaps] == [("lost", 3, None)]


def test_a_wrapped_chunk_with_no_trace_id_left_is_still_counted(cstrace, tmp_path, code):
    perf = thread_recording(code)
    perf.chunk(frames.frames((0x10, sync() + visit(code, "one", 7))))
    perf.chunk(frames.BARRIER + bytes([0xf8] * 32), flags=TRUNCATED)
    gaps = decode(cstrace, perf.write(tmp_path)).gaps
    assert [(gap["reason"], gap["bytes"]) for gap in gaps] == [("wrapped", 30)]


def test_a_stay_on_a_cpu_without_a_trace_unit_is_a_gap(cstrace, tmp_path, code):
    perf = timed_recording(code, 7)
    perf.run(7, 0, 900, 1100)
    perf.run(7, 1, 2000, 2500)
    perf.run(7, 3, 2900, 3100)
    perf.chunk({0: sync() + visit(code, "one", 7, 1000), 3: sync() + visit(code, "three", 7, 3000)},
               time=5000)
    perf.trailer += [trailer.cpu(cpu, traceable=cpu not in (1, 2)) for cpu in range(6)]
    flow = decode(cstrace, perf.write(tmp_path))
    assert flow.story(code, tid=7) == told("one", "[untraceable-cpu]", "three")
    assert (flow.gaps[0]["cpu"], flow.gaps[0]["time"], flow.gaps[0]["duration"]) == (1, 2000, 500)


def test_only_a_target_has_a_gap_before_it_first_comes_to_a_traced_cpu(cstrace, tmp_path, code):
    perf = timed_recording(code, 7, 8)
    for tid, cpu, start_time in (7, 1, 100), (8, 2, 300), (7, 0, 900), (8, 3, 2900), (8, 1, 4000):
        perf.run(tid, cpu, start_time, start_time + 200)
    perf.chunk({0: sync() + visit(code, "one", 7, 1000), 3: sync() + visit(code, "three", 8, 3000)},
               time=5000)
    perf.trailer += [trailer.cpu(cpu, traceable=cpu not in (1, 2)) for cpu in range(6)]
    perf.trailer.append(trailer.target(7, only=False))
    gaps = decode(cstrace, perf.write(tmp_path)).gaps
    assert [(gap["tid"], gap["time"]) for gap in gaps] == [(7, 100), (8, 4000)]


CALLER = """
main:   blr     x0
.back:  svc     0
.end:   nop
"""
LIBRARY = """
helper: cbz     x0, .leave
        nop
.leave: ret
.left:  nop
"""


def call_library(cstrace, tmp_path, **mapping):
    """Decodes a call into a library that was mapped as told; None is not mapped at all."""
    code, library = assemble(CALLER), assemble(LIBRARY, shared=True).moved(0x7f0000000000)
    perf = thread_recording(code)
    if mapping["path"]:
        perf.map(7, library, **mapping)
    perf.chunk({0: start(code.main, 7) + atoms("E") + address(library.helper) + atoms("EE")
                + address(code.back) + exception(CALL, code.end)})
    flow = decode(cstrace, perf.write(tmp_path))
    assert [int(gap["address"], 16) for gap in flow.gaps] == [library.helper]
    return flow.story(code), flow.gaps[0]


def test_code_in_no_mapping_has_no_image(cstrace, tmp_path):
    story, _ = call_library(cstrace, tmp_path, path=None)
    assert story == "main-back [no-image] back-end call"


def test_a_missing_file_is_named_with_the_fix(cstrace, tmp_path):
    story, gap = call_library(cstrace, tmp_path, path="/nowhere/libhelper.so")
    assert story == "main-back [no-image] back-end call"
    assert "/nowhere/libhelper.so" in gap["cause"] and "--symfs" in gap["fix"]


def test_a_file_with_another_build_id_is_not_used(cstrace, tmp_path):
    other = assemble(LIBRARY + "nop", shared=True).copy(tmp_path / "libhelper.so")
    story, gap = call_library(cstrace, tmp_path, path=other.path)
    assert story == "main-back [wrong-image] back-end call"
    assert "build ID" in gap["cause"]


BRANCHY = """
main:   cbz     x0, .skip
.first: nop
.skip:  cbz     x1, main
.next:  b       .far
.hole:  nop
.far:   svc     0
.end:   nop
"""


@pytest.mark.parametrize("word, story", [
    # The N that was meant for the branch that is gone falls to one that always branches.
    (NOP, "main-first skip-hole [wrong-image]"),
    (JUMP_AHEAD, "main-first skip-next [wrong-image]"),
], ids=["removed", "made-unconditional"])
def test_one_patched_branch_is_noticed_without_a_build_id(cstrace, tmp_path, word, story):
    code = assemble(BRANCHY, build_id=False)
    packets = start(code.main, 7) + atoms("ENE") + exception(CALL, code.end)
    assert decode(cstrace, one_thread(tmp_path, code, packets)).story(code) == (
        "main-first skip-next next-hole far-end call")
    patched = code.copy(tmp_path / "patched", {code.skip: word})
    assert decode(cstrace, one_thread(tmp_path, patched, packets)).story(code).startswith(story)


def test_a_branch_that_the_trace_never_met_is_noticed(cstrace, tmp_path):
    code = assemble(BRANCHY, build_id=False)
    flow = decode(cstrace, one_thread(tmp_path, code, start(code.main, 7)
                                      + exception(CALL, code.end)))
    assert flow.gap_reasons == ["wrong-image"]


def test_a_run_through_zeros_is_noticed(cstrace, tmp_path):
    code = assemble("""
    main:   .fill   64, 4, 0
            b       main
    .end:   nop""", build_id=False)
    flow = decode(cstrace, one_thread(tmp_path, code, start(code.main, 7) + atoms("E")))
    assert flow.gap_reasons == ["wrong-image"]


def test_an_invalid_packet_is_damage_up_to_the_next_sync(cstrace, tmp_path, code):
    packets = (sync() + visit(code, "one", 7) + etm.RESERVED + visit(code, "two", 7)
               + sync() + visit(code, "three", 7))
    flow = decode(cstrace, one_thread(tmp_path, code, packets))
    assert flow.story(code) == told("one", "[damaged]", "three")


def test_a_trace_id_that_no_source_has_is_damage(cstrace, tmp_path, code):
    perf = thread_recording(code)
    perf.chunk(frames.frames((0x10, sync() + visit(code, "one", 7)),
                             (0x04, sync() + visit(code, "two", 7))))
    flow = decode(cstrace, perf.write(tmp_path))
    assert flow.story(code, trace_id=0x10) == told("one")
    assert flow.gap_reasons == ["damaged"] and "0x04" in flow.gaps[0]["cause"]


def test_code_that_a_filter_left_out_is_no_gap(cstrace, tmp_path):
    code = assemble(CALLER)
    perf = thread_recording(code)
    perf.chunk({0: start(code.main, 7) + atoms("E") + address(0x7f0000001000)
                + etm.resume(code.back, 7) + exception(CALL, code.end)})
    perf.trailer.append(trailer.address_filter("main"))
    assert decode(cstrace, perf.write(tmp_path)).story(code) == "main-back back-end call"


def test_the_account_sums_gaps_by_reason(cstrace, tmp_path, code):
    packets = (sync() + visit(code, "one", 7) + etm.OVERFLOW) * 2 + sync() + visit(code, "two", 7)
    flow = decode(cstrace, one_thread(tmp_path, code, packets))
    assert [(each["reason"], each["count"]) for each in flow.account["gap_causes"]] == [
        ("overflow", 2)]
    assert "6 instructions, 1 thread; 2 gaps" in flow.stderr


@pytest.mark.parametrize("engine", ["auto", "opencsd"])
@pytest.mark.parametrize("command", [["decode", "--view", "ranges"], ["report"]], ids=" ".join)
def test_exit_statuses_tell_whole_from_partial_from_nothing(cstrace, tmp_path, code, command,
                                                            engine):
    def check(packets, plain, strict):
        path = one_thread(tmp_path, code, packets)
        cstrace.run(*command, path, "--engine", engine, status=plain)
        cstrace.run(*command, path, "--engine", engine, "--strict", status=strict)

    whole = sync() + visit(code, "one", 7)
    check(whole, plain=0, strict=0)
    check(whole + etm.OVERFLOW + whole, plain=0, strict=3)
    check(start(0x1234000, 7) + atoms("E"), plain=1, strict=1)


def test_events_need_no_code(cstrace, tmp_path, code):
    path = one_thread(tmp_path, code, start(0x1234000, 7) + atoms("E") + address(0x1235000)
                      + exception(CALL, 0x1235008))
    flow = decode(cstrace, path, view="events")
    assert flow.story() == "trace-on context [no-image] address address call"
