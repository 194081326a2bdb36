"""Each form of perf.data gives the flow that was put into it."""
import os
import struct
import subprocess

import pytest

from support import containers, etm, frames, perf_file as pf, samples, trailer, tracepoints
from support.assembly import assemble
from support.command import addresses, gap_reasons, of_type
from support.perf_data import COLLISION, RAW, TRUNCATED, PerfData
from support.samples import program, run, run_addresses

ETM3_MAGIC, ETM4_MAGIC, ETE_MAGIC = (0x0101010101010101 * digits for digits in (0x30, 0x40, 0x50))


def started(kind=PerfData, **options):
    perf = kind(**options)
    perf.process(7, program())
    return perf


def ran(items, field):
    """{value of the field: addresses}."""
    ranges = of_type(items, "range")
    return {value: addresses([item for item in ranges if item[field] == value])
            for value in {item[field] for item in ranges}}


def assert_whole(items, runs=1):
    assert (addresses(items), gap_reasons(items)) == (run_addresses() * runs, [])


@pytest.mark.parametrize("options", [{"version": 0}, {"version": 1}, {"version": 2},
                                     {"attr_size": 64}, {"attr_size": 112}, {"attr_size": 512}],
                         ids=str)
def test_header_versions_and_attribute_sizes(cstrace, tmp_path, options):
    perf = started(**options)
    perf.chunk({4: run()})
    assert ran(cstrace.items(perf.write(tmp_path)), "cpu") == {4: run_addresses()}


@pytest.mark.parametrize("version, registers, extra", [
    (1, etm.CORTEX_A57, 1), (2, etm.ETE, 40), (3, etm.CORTEX_A57, 2)])
def test_words_that_a_newer_header_adds_are_skipped(cstrace, tmp_path, version, registers, extra):
    class Newer(PerfData):
        def cpu_block(self, cpu):
            magic, cpu, count, *words = super().cpu_block(cpu)
            magic = 0x6060606060606060 if cpu == 3 else magic  # a kind of unit that is yet to come
            return [magic, cpu, count + extra, *words, *[0xdead] * extra]

    perf = started(Newer, version=version, registers=registers)
    perf.chunk({5: run()})
    items = cstrace.items(perf.write(tmp_path))
    assert (ran(items, "cpu"), gap_reasons(items)) == ({5: run_addresses()}, [])


def test_linux_4_9_stores_its_config_and_describes_cpus_without_a_unit(cstrace, tmp_path):
    class Old(PerfData):
        def cpu_block(self, cpu):
            if cpu in (1, 2):
                return [ETM3_MAGIC, cpu, 0, frames.trace_id(cpu), 0, 0]
            return [ETM4_MAGIC, cpu, 1 << 28 | 1 << 12, *super().cpu_block(cpu)[3:]]

    perf = started(Old, version=0, cpus=range(6), config=etm.TIMESTAMPS | etm.CYCLE_COUNTS)
    perf.chunk({3: run(tid=None)})
    path = perf.write(tmp_path)
    info = cstrace.json("info", path)
    assert {s["cpu"]: s["registers"]["TRCCONFIGR"] for s in info["sources"]} == dict.fromkeys(
        (0, 3, 4, 5), hex(etm.TIMESTAMPS))
    assert [cpu["cpu"] for cpu in info["cpus"] if not cpu["traceable"]] == [1, 2]
    assert ran(cstrace.items(path), "tid") == {7: run_addresses()}


@pytest.mark.parametrize("magic, registers, protocol", [
    (ETE_MAGIC, {**etm.WIDE_VMID, "TRCDEVARCH": 0x47724a13}, "ETMv4"),
    (ETM4_MAGIC, {key: value for key, value in etm.ETE.items() if key != "TRCDEVARCH"}, "ETE")])
def test_registers_overrule_the_label_of_a_unit(cstrace, tmp_path, magic, registers, protocol):
    perf = started(registers=registers)
    assert perf.cpu_block(0)[0] == magic
    sources = cstrace.json("info", perf.write(tmp_path))["sources"]
    assert {source["protocol"] for source in sources} == {protocol}


def test_hardware_ids_replace_those_of_the_header(cstrace, tmp_path):
    perf = started(cpu_wide=True, version=2)
    perf.hardware_id(3, frames.trace_id(0))  # CPU 0 never traced, and has lost that ID
    perf.hardware_id(4, 1)
    perf.chunk(frames.interleaved({frames.trace_id(0): run(), 1: run()}), cpu=3)
    assert ran(cstrace.items(perf.write(tmp_path)), "cpu") == dict.fromkeys((3, 4), run_addresses())


def test_one_trace_id_on_two_sinks_is_two_sources(cstrace, tmp_path):
    perf = started(cpu_wide=True, version=2)
    for cpu, trace_id, sink in (0, 1, 0xaaaa), (3, 2, 0xaaaa), (4, 1, 0xbbbb), (5, 2, 0xbbbb):
        perf.hardware_id(cpu, trace_id, sink)
    perf.chunk(frames.frames((2, run())), cpu=0)
    perf.chunk(frames.frames((1, run() + run())), cpu=5)
    assert ran(cstrace.items(perf.write(tmp_path)), "cpu") == {3: run_addresses(),
                                                               4: run_addresses() * 2}


def test_unformatted_trace_belongs_to_the_cpu_of_its_ring(cstrace, tmp_path):
    perf = started(cpu_wide=True, registers=etm.ETE)
    assert len(run()) % 8, "the payloads must need padding"
    for cpu in 3, 3, 5:
        perf.chunk(run(), flags=RAW, cpu=cpu)
    items = cstrace.items(perf.write(tmp_path))
    assert ran(items, "cpu") == {3: run_addresses() * 2, 5: run_addresses()}
    assert not gap_reasons(items)


def test_unformatted_trace_whose_cpu_nothing_names_has_none(cstrace, tmp_path):
    path = samples.per_thread(RAW, registers=etm.ETE).write(tmp_path)
    assert ran(cstrace.items(path), "cpu") == {None: run_addresses() * 2}


def test_trbe_padding_is_no_trace_and_a_full_trbe_is_a_loss(cstrace, tmp_path):
    perf = started(registers=etm.ETE, cpus=[0])
    perf.aux(len(run()), flags=RAW | COLLISION)
    perf.aux_offsets.update(dict.fromkeys(perf.aux_offsets, 100))
    perf.aux(len(run()), flags=RAW)
    perf.auxtrace(run() + etm.IGNORE * 100 + run(), 0)
    info = cstrace.json("info", perf.write(tmp_path))
    assert (info["chunks"], info["trace_bytes"]) == (2, 2 * len(run()))
    assert [loss["cause"] for loss in info["losses"]] == ["trbe-stop"]


def test_the_vmid_is_the_thread_when_the_kernel_is_at_el2(cstrace, tmp_path):
    perf = started(cpu_wide=True, config=etm.VMIDS | etm.VMID_IS_CONTEXT_ID,
                   registers=etm.WIDE_VMID)
    perf.fork(7, 70000, thread=True)
    perf.chunk({0: etm.start(program().main, vmid=70000) + etm.atoms("E")})
    assert ran(cstrace.items(perf.write(tmp_path)), "tid") == {70000: [program().main]}


def one_run():
    return frames.frames((frames.trace_id(0), run()))


def test_one_payload_is_cut_by_its_aux_records(cstrace, tmp_path):
    perf = started()
    tail = frames.frames((frames.trace_id(0), etm.atoms("E E E E E E") + run()))
    perf.aux(len(one_run()))
    perf.aux(len(tail), flags=TRUNCATED)
    perf.auxtrace(one_run() + tail, 0)
    items = cstrace.items(perf.write(tmp_path))
    assert (addresses(items), gap_reasons(items)) == (run_addresses() * 2, ["wrapped"])


def test_one_chunk_may_come_in_several_payloads(cstrace, tmp_path):
    perf, trace = started(), one_run()
    perf.aux(len(trace))
    for at in range(0, len(trace), 16):
        perf.auxtrace(trace[at:at + 16], at)
    assert_whole(cstrace.items(perf.write(tmp_path)))


def test_a_ring_whose_offsets_start_again_keeps_all_its_trace(cstrace, tmp_path):
    perf = started(cpu_wide=True)
    perf.chunk({0: run()})
    perf.aux_offsets.clear()
    perf.chunk({0: run()})
    assert_whole(cstrace.items(perf.write(tmp_path)), runs=2)


def test_trace_whose_aux_record_was_dropped_is_decoded(cstrace, tmp_path):
    perf = started()
    perf.auxtrace(one_run(), 0)
    assert_whole(cstrace.items(perf.write(tmp_path)))


def test_trace_that_was_not_stored_is_lost(cstrace, tmp_path):
    perf = started()
    perf.chunk({0: run()})
    perf.aux(4096)
    perf.chunk({0: run()})
    path = perf.write(tmp_path)
    assert [(loss["cause"], loss["bytes"], loss["tid"])
            for loss in cstrace.json("info", path)["losses"]] == [("not-stored", 4096, 7)]
    items = cstrace.items(path)
    assert (addresses(items), gap_reasons(items)) == (run_addresses() * 2, ["lost"])


def test_overlapping_snapshots_repeat_nothing_and_skipped_trace_is_no_loss(cstrace, tmp_path):
    perf, size = started(snapshot=True), len(one_run())
    for _ in range(4):
        perf.aux(size)
    perf.auxtrace(one_run() * 2, size)
    perf.auxtrace(one_run() * 2, 2 * size)
    perf.auxtrace(one_run() * 2, 2 * size)
    path = perf.write(tmp_path)
    assert_whole(cstrace.items(path), runs=3)
    assert cstrace.json("info", path)["snapshot_mode"]


def test_a_snapshot_that_starts_inside_a_chunk_is_wrapped(cstrace, tmp_path):
    perf, trace = started(snapshot=True), one_run() * 2
    perf.aux(len(trace))
    perf.auxtrace(trace[24:], 24)
    items = cstrace.items(perf.write(tmp_path))
    assert (addresses(items), gap_reasons(items)) == (run_addresses(), ["wrapped"])


def test_each_thread_has_its_own_ring(cstrace, tmp_path):
    perf = started(config=0)
    perf.fork(7, 8, thread=True)
    for tid, count in (7, 1), (8, 2), (7, 3):
        perf.chunk({0: run(tid=None) * count}, tid=tid)
    assert ran(cstrace.items(perf.write(tmp_path)), "tid") == {7: run_addresses() * 4,
                                                               8: run_addresses() * 2}


def plain_result(cstrace, tmp_path):
    items = cstrace.items(samples.busy_recording().write(tmp_path / "plain.data"))
    assert ran(items, "tid") == {7: run_addresses(), 8: run_addresses(), 9: run_addresses() * 2}
    return items


def test_a_pipe_on_standard_input(cstrace, tmp_path):
    data = containers.piped(samples.busy_recording())
    assert cstrace.items("-", input=data) == plain_result(cstrace, tmp_path)
    events = cstrace.json("info", "-", input=data)["events"]
    assert {"name": "raw_syscalls:sys_enter", "samples": 1} in events


def test_a_file_through_a_named_pipe_leaves_no_temporary_file(cstrace, tmp_path):
    samples.busy_recording().write(tmp_path / "file")
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "spool").mkdir()
    with subprocess.Popen(["timeout", "600", "cp", "file", "fifo"], cwd=tmp_path):
        items = cstrace.items("fifo", env={"TMPDIR": str(tmp_path / "spool")})
    assert items == plain_result(cstrace, tmp_path)
    assert not list((tmp_path / "spool").iterdir())


def test_a_pipe_with_nowhere_to_go_names_the_fix(cstrace):
    done = cstrace.run("info", "-", input=b"PERFILE2", env={"TMPDIR": "missing"}, status=1)
    assert "temporary file in missing" in done.stderr and "TMPDIR" in done.stderr


@pytest.mark.parametrize("options", [{"kind": containers.COMPRESSED},
                                     {"kind": containers.COMPRESSED2}, {"with_trace": True}],
                         ids=str)
def test_zstd(cstrace, tmp_path, options):
    perf = containers.compress(samples.busy_recording(), **options)
    assert cstrace.items(perf.write(tmp_path)) == plain_result(cstrace, tmp_path)
    assert cstrace.items("-", input=containers.piped(perf)) == plain_result(cstrace, tmp_path)


def test_a_directory_with_a_file_for_each_thread_of_perf(cstrace, tmp_path):
    samples.write(samples.several_files(), tmp_path / "folder")
    assert cstrace.items("folder") == plain_result(cstrace, tmp_path)


def test_a_kcore_directory_has_the_kernel_text_and_symbols(cstrace, tmp_path):
    text, base = assemble("a: nop\nb a").code, samples.KERNEL_TEXT + 0x20
    perf = PerfData(kernel=True)
    perf.process(7, program())
    perf.map_kernel(samples.KERNEL_TEXT, 0x40)
    perf.chunk({0: etm.start(base, tid=7, el=1) + etm.atoms("EE")})
    samples.write({"data": bytes(perf)}, tmp_path / "perf.data")
    samples.write({"kcore": containers.kcore((samples.KERNEL_TEXT, bytes(0x20) + text + bytes(24))),
                   "kallsyms": samples.KALLSYMS.encode()}, tmp_path / "perf.data/kcore_dir")
    for name in "perf.data", "perf.data/data":
        assert addresses(cstrace.items(name)) == [base, base + 4] * 2
    assert "helper" in cstrace.run("decode", "perf.data", "--view", "branches").stdout


def test_simpleperf_splits_long_records_and_leaves_the_rest_unaligned(cstrace, tmp_path):
    perf = PerfData(kernel=True)
    symbols = (samples.KALLSYMS + "ffff800009000000 d filler\n" * 3000).encode()
    containers.split_record(perf, containers.KERNEL_SYMBOLS,
                            struct.pack("<I", len(symbols)) + symbols)
    containers.meta_info(perf, simpleperf_version="1.2", event_type_info="cs-etm,8,0\ndummy,1,9")
    perf.process(7, program())
    perf.map_kernel(samples.KERNEL_TEXT, 0x40)
    perf.chunk({0: etm.start(samples.KERNEL_TEXT + 0x20, tid=7, el=1) + etm.atoms("E")})
    perf.trailer += [trailer.kernel_text(samples.KERNEL_TEXT, assemble("a: b a").code * 16)]
    path = perf.write(tmp_path)
    info = cstrace.json("info", path)
    assert (info["facts"]["recorder"], info["events"][0]["name"]) == ("simpleperf 1.2", "cs-etm")
    assert "helper" in cstrace.run("decode", path, "--view", "branches").stdout


def test_other_hardware_trace_is_not_taken_for_coresight(cstrace, tmp_path):
    perf = started()
    perf.records[0] = pf.record_bytes(pf.AUXTRACE_INFO, struct.pack("<II2Q", 4, 0, 8, 1))
    perf.chunk({0: run()})
    said = cstrace.run("decode", perf.write(tmp_path), "--view", "ranges", status=1).stderr
    assert "another kind of hardware trace" in said and "no CoreSight trace" in said


def test_samples_of_an_event_with_counter_values(cstrace, tmp_path):
    """The fields after a group's values are found, so nothing is taken for damage."""
    class Reading(pf.Event):
        def attr(self, size):
            plain = super().attr(size)
            return plain[:32] + struct.pack("<Q", 1 | 4 | 8) + plain[40:]  # time, IDs, a group

    perf = started()
    perf.sample(tracepoints.SYS_ENTER, 7, id=64)
    event = perf.events[-1] = Reading(**vars(perf.events[-1]))
    event.sample_type |= 0x10
    body = perf.records.pop()[8:]
    perf.record(pf.SAMPLE, body[:32] + struct.pack("<6Q", 2, *[2**40] * 5) + body[32:])
    info = cstrace.json("info", perf.write(tmp_path))
    assert (info["events"][-1]["samples"], info["losses"]) == (1, [])


@pytest.mark.parametrize("has_second_thread, tid", [(False, 7), (True, None)])
def test_a_cpu_ring_is_one_threads_only_if_the_program_had_no_other(cstrace, tmp_path,
                                                                    has_second_thread, tid):
    perf = started(cpu_wide=True, config=0)
    perf.etm.flags |= 1 << 1 | 1 << 12  # inherit, enable_on_exec: it follows a command
    if has_second_thread:
        perf.fork(7, 8, thread=True)
    perf.chunk({0: run(tid=None)})
    assert ran(cstrace.items(perf.write(tmp_path)), "tid") == {tid: run_addresses()}
