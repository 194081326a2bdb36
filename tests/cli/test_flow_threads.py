"""Each range belongs to its thread and to that thread's code, and comes in the order it ran."""
import pytest

from support import etm, trailer
from support.assembly import assemble
from support.etm import atoms, sync
from support.flow import decode
from support.perf_data import PerfData
from support.workers import timed_recording, told, visit, workers

SHORT = "main: b main\n.short: nop"
LONG = "main: nop; nop; b main\n.long: nop"


@pytest.fixture(name="code")
def worker_code():
    return workers()


def test_a_thread_is_followed_from_cpu_to_cpu_by_time(cstrace, tmp_path, code):
    perf = timed_recording(code, 7)
    perf.chunk({0: sync() + visit(code, "three", 7, 3000), 3: sync() + visit(code, "one", 7, 1000),
                5: sync() + visit(code, "two", 7, 2000)}, time=5000)
    flow = decode(cstrace, perf.write(tmp_path))
    assert flow.story(code) == told("one", "two", "three")
    assert flow.turns("cpu", "time") == [(3, 1000), (5, 2000), (0, 3000)]


def test_chunks_of_separate_buffers_are_merged_by_time(cstrace, tmp_path, code):
    perf = timed_recording(code, 7)
    perf.chunk({3: sync() + visit(code, "two", 7, 2000)}, cpu=3, time=2500)
    perf.chunk({0: sync() + visit(code, "one", 7, 1000) + visit(code, "three", 7, 3000)}, time=5000)
    assert decode(cstrace, perf.write(tmp_path)).story(code) == told("one", "two", "three")


def test_timestamps_order_a_trace_that_has_no_sideband_times(cstrace, tmp_path, code):
    perf = PerfData(config=etm.CONTEXT_IDS | etm.TIMESTAMPS)
    perf.process(7, code)
    perf.chunk({0: sync() + visit(code, "two", 7, 2000), 3: sync() + visit(code, "one", 7, 1000)})
    flow = decode(cstrace, perf.write(tmp_path))
    assert flow.story(code) == told("one", "two")
    assert flow.turns("time") == [None] and flow.account["clock"]["method"] == "ticks"


@pytest.mark.parametrize("stamp, words", [(b"", "no timestamps"), (etm.timestamp(0), "all zero"),
                                          (etm.timestamp(77), "never advance")])
def test_without_running_timestamps_buffer_order_is_kept(cstrace, tmp_path, code, stamp, words):
    perf = PerfData(times=True, config=etm.CONTEXT_IDS | etm.TIMESTAMPS * bool(stamp))
    perf.process(7, code)
    for cpu, name in ((5, "one"), (0, "two"), (5, "three")):
        perf.chunk({cpu: sync() + visit(code, name, 7) + stamp}, time=perf.time + 1000)
    flow = decode(cstrace, perf.write(tmp_path))
    assert flow.story(code) == told("one", "two", "three")
    assert flow.turns("cpu") == [5, 0, 5] and flow.turns("time") == [None]
    assert flow.account["clock"]["method"] == "none" and words in flow.stderr


def test_the_context_id_names_the_thread(cstrace, tmp_path, code):
    perf = timed_recording(code, 7, 20)
    perf.fork(7, 8, thread=True)
    perf.chunk({0: sync() + visit(code, "one", 7, 1000) + visit(code, "two", 20, 2000)
                + visit(code, "three", 8, 3000)}, time=5000)
    flow = decode(cstrace, perf.write(tmp_path))
    assert flow.turns("pid", "tid") == [(7, 7), (20, 20), (7, 8)]
    assert flow.account["threads"] == 3


def test_the_vmid_names_the_thread_under_a_kernel_at_el2(cstrace, tmp_path, code):
    perf = timed_recording(code, 70000, 8, registers=etm.WIDE_VMID,
                           config=etm.VMIDS | etm.VMID_IS_CONTEXT_ID | etm.TIMESTAMPS)
    perf.chunk({0: sync() + visit(code, "one", ticks=1000, vmid=70000)
                + visit(code, "two", ticks=2000, vmid=8)}, time=5000)
    assert decode(cstrace, perf.write(tmp_path)).turns("tid") == [70000, 8]


def test_switch_records_name_the_thread_without_context_ids(cstrace, tmp_path, code):
    perf = timed_recording(code, 7, 8, config=etm.TIMESTAMPS)
    for tid, cpu, start in ((7, 0, 900), (8, 3, 900), (8, 0, 1900), (7, 0, 2900)):
        perf.run(tid, cpu, start, start + 200)
    perf.chunk({0: sync() + b"".join(visit(code, name, ticks=ticks) for name, ticks in (
                    ("one", 1000), ("two", 2000), ("three", 3000))),
                3: sync() + visit(code, "one", ticks=1050)}, time=5000)
    flow = decode(cstrace, perf.write(tmp_path))
    assert flow.story(code, tid=7) == told("one", "three")
    assert flow.story(code, tid=8) == told("one", "two")


def test_context_ids_may_stop_part_way(cstrace, tmp_path, code):
    """As when Linux restarts the trace unit inside a container."""
    perf, turns = timed_recording(code, 7, 8), 3000  # too many for one piece
    trace = sync() + visit(code, "one", 7, 1000)
    for turn in range(turns):
        time = 2000 + 100 * turn
        perf.run(8 - turn % 2, 0, time - 20, time + 20)
        trace += sync() + visit(code, "two", ticks=time)
    perf.chunk({0: trace + sync() + visit(code, "three", 8, 10**6)}, time=10**7)
    flow = decode(cstrace, perf.write(tmp_path))
    assert [item["tid"] for item in flow.ranges] == [7, *[8, 7] * (turns // 2), 8]
    assert (flow.gaps, flow.account["engines"]["opencsd"]) == ([], 0)


def test_a_per_thread_buffer_names_its_thread(cstrace, tmp_path, code):
    perf = PerfData(config=0)
    perf.process(7, code)
    perf.fork(7, 8, thread=True)
    perf.chunk({0: sync() + visit(code, "one")}, tid=8)
    perf.chunk({0: sync() + visit(code, "two")}, tid=7)
    flow = decode(cstrace, perf.write(tmp_path))
    assert (flow.story(code, tid=8), flow.story(code, tid=7)) == (told("one"), told("two"))


def test_with_no_other_word_code_belongs_to_the_only_process_that_has_it(cstrace, tmp_path, code):
    other, shared = workers(address=0x800000), workers(address=0xc00000)
    perf = PerfData(cpu_wide=True, config=0)
    perf.process(7, code, shared)
    perf.process(8, other, shared)
    perf.chunk({0: sync() + visit(other, "one") + visit(code, "two") + visit(shared, "three")},
               time=5000)
    flow = decode(cstrace, perf.write(tmp_path))
    assert flow.story(code, other, shared) == told("one", "two", "three")
    assert flow.turns("pid") == [8, 7, None] and flow.ranges[-1]["tid"] is None


def loop_once(code, tid, ticks):
    return (etm.resume(code.main, tid, ticks) + atoms("E") + etm.exception(etm.IRQ, code.main)
            + etm.timestamp(ticks + 10))


def test_two_processes_have_their_own_code_at_one_address(cstrace, tmp_path):
    short, long = assemble(SHORT), assemble(LONG)
    perf = timed_recording(short, 7)
    perf.process(8, long)
    perf.chunk({0: sync() + loop_once(short, 7, 1000) + loop_once(long, 8, 2000)
                + loop_once(short, 7, 3000),
                3: sync() + loop_once(long, 8, 1000) + loop_once(short, 7, 2000)}, time=5000)
    flow = decode(cstrace, perf.write(tmp_path))
    assert flow.story(short, tid=7) == " ".join(["main-short irq"] * 3)
    assert flow.story(long, tid=8) == " ".join(["main-long irq"] * 2)


@pytest.mark.parametrize("change", ["exec", "remap", "reused pid"])
def test_code_is_that_which_was_mapped_when_it_ran(cstrace, tmp_path, change):
    short, long = assemble(SHORT), assemble(LONG)
    perf = timed_recording(short, 7)
    if change == "reused pid":
        perf.exit(7, time=1400)
        perf.fork(1, 7)
    if change == "remap":
        perf.map(7, long, time=1500)
    else:
        perf.process(7, long, time=1500)
    perf.chunk({0: sync() + loop_once(short, 7, 1000) + loop_once(long, 7, 2000)}, time=5000)
    assert decode(cstrace, perf.write(tmp_path)).story(short, long) == (
        "main-short irq main-long irq")


def test_a_child_keeps_the_code_that_its_parent_had(cstrace, tmp_path):
    short, long = assemble(SHORT), assemble(LONG)
    perf = timed_recording(short, 7)
    perf.fork(7, 8, time=500)
    perf.process(7, long, time=600)
    perf.chunk({0: sync() + loop_once(long, 7, 1000) + loop_once(short, 8, 2000)}, time=5000)
    assert decode(cstrace, perf.write(tmp_path)).story(short, long) == (
        "main-long irq main-short irq")


@pytest.fixture
def three_threads(code):
    """one: thread 7 on CPU 0. two: its sibling 8 on CPU 3. three: process 20 on CPU 3."""
    perf = timed_recording(code, 7, 20)
    perf.fork(7, 8, thread=True)
    perf.chunk({0: sync() + visit(code, "one", 7, 10**9),
                3: sync() + visit(code, "two", 8, 2 * 10**9) + visit(code, "three", 20, 3 * 10**9)},
               time=4 * 10**9)
    return perf


@pytest.mark.parametrize("options, names", [
    ("--pid 7", "one two"), ("--tid 8", "two"), ("--cpus 3-5", "two three"),
    ("--pid 7 --cpus 3", "two"), ("--time 1.5,2.5", "two"), ("--time 1.5,", "two three")])
def test_filters_choose_ranges(cstrace, tmp_path, code, three_threads, options, names):
    flow = decode(cstrace, three_threads.write(tmp_path), *options.split())
    assert flow.story(code) == told(*names.split())
    assert flow.account["instructions"] == 2 * len(names.split())


def test_a_filter_that_chooses_nothing_fails(cstrace, tmp_path, three_threads):
    cstrace.run("decode", three_threads.write(tmp_path), "--view", "ranges", "--tid", 99, status=1)


def test_a_recording_of_one_process_shows_others_only_on_request(cstrace, tmp_path, code,
                                                                 three_threads):
    three_threads.trailer.append(trailer.target(7))
    path = three_threads.write(tmp_path)
    assert decode(cstrace, path).story(code) == told("one", "two")
    assert decode(cstrace, path, "--all-processes").story(code) == told("one", "two", "three")
