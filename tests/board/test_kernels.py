"""What real kernels and SoCs do: newer drivers, KPTI, EL2, containers, scatter-gather, overflow."""
import re

import pytest

from support.board import DEVICES, PMU, default_config
from support.command import addresses, gap_reasons, of_type
from support.programs import BARE, assert_same_flow, in_bare_text
from support.recorder import DATA, Recorder, reference
from support.story import folded

SIZE = 20
STROBING = "/sys/kernel/config/cs-syscfg/features/strobing/params"
BACKENDS = ("perf", "sysfs")
on_debians_kernels = pytest.mark.skipif(default_config().tree == "l4t",
                                        reason="chooses its own kernel, or needs a newer one")


def machine(boards, program, **changes):
    board = boards(**changes)
    board.install(program("steps", *BARE))
    return board, program("steps", *BARE)


def functions(recorder):
    report = recorder.cstrace.json("report", DATA)
    return {row["name"]: row for row in report["functions"] if row["self"]}


@on_debians_kernels
@pytest.mark.parametrize("changes", [{"hardened": True}, {"el2": True},
                                     {"kernel": "6.12", "hardened": True}],
                         ids=["kpti", "el2", "6.12-kpti"])
def test_threads_and_the_kernel_decode_exactly(boards, cstrace, program, changes):
    board, steps = machine(boards, program, disposable=True, **changes)
    log = board.run("dmesg").stdout
    assert ("Kernel page table isolation (KPTI)" in log) == changes.get("hardened", False)
    assert ("CPU(s) started at EL2" in log) == changes.get("el2", False)
    for backend in BACKENDS:
        recorder = Recorder(board, cstrace, backend)
        recorder.run(f"-- steps {SIZE} 0w3wn 4w5wn")
        recorder.assert_exact(steps, SIZE, "0w3wn", "4w5wn")
        recorder.run(f"--kernel -- steps {SIZE} wnw")
        items = recorder.items()
        assert gap_reasons(items) == []
        assert_same_flow(in_bare_text(addresses(items)), reference(steps, SIZE, "wnw")[0])
        names = functions(recorder)
        assert "__arm64_sys_nanosleep" in names
        # At EL2 sysfs gives no context IDs, so the kernel's code has no thread.
        assert (backend == "sysfs" and "el2" in changes) or all(
            ";main;" in stack for stack in folded(cstrace, DATA) if "sys_nanosleep" in stack)
        assert ("tramp_vectors" in names) == changes.get("hardened", False)


@on_debians_kernels
def test_a_container_on_a_traced_cpu_does_not_cost_the_context_ids(board, cstrace, steps):
    recorder = Recorder(board, cstrace, "perf")
    done = recorder.shell(f"""
        taskset -c 3 unshare -pf steps 1000000000 w >/dev/null 2>&1 &
        await '[ $(pidof steps | wc -w) = 1 ]'
        {recorder.command} --cpus 3 --buffer-size 64K -- sleep 0.3""")
    assert "container" not in done.stderr
    packets = of_type(recorder.items(view="packets"), "packet")
    contexts = [packet for packet in packets if "CTXT" in packet["packet"]]
    assert recorder.info()["chunks"] > 1
    assert contexts and all("CID=" in packet["text"] for packet in contexts)


@on_debians_kernels
def test_context_ids_that_cannot_be_had_are_announced(board, cstrace, steps):
    recorder = Recorder(board, cstrace, "perf")
    board.run("echo 2 >/proc/sys/kernel/perf_event_paranoid")
    done = board.run(f"as-user cstrace record -- taskset -c 3 unshare -Urpf steps {SIZE} wnwnw")
    assert "left the thread IDs out" in done.stderr
    assert gap_reasons(recorder.items()) == []


def timestamp_share(recorder):
    """Of the bytes of the packets, by their places in the stream."""
    packets = of_type(recorder.items(view="packets"), "packet")
    packets = [packet for packet in packets if packet["cpu"] == recorder.cpus[1]]
    sizes = [(packet["packet"], max(0, after["offset"] - packet["offset"]))
             for packet, after in zip(packets, packets[1:])]
    return sum(size for name, size in sizes if "TIMESTAMP" in name) / sum(n for _, n in sizes)


def test_timestamps_take_a_small_share_of_the_trace(recorder, steps):
    word = f"{recorder.cpus[1]}w"
    recorder.run(f"-- steps 2000 {word}")
    assert 0 < timestamp_share(recorder) < 0.1
    recorder.assert_exact(steps, 2000, word)


@on_debians_kernels
def test_a_user_who_cannot_slow_the_timestamps_is_told(board, cstrace, steps):
    board.run("echo 2 >/proc/sys/kernel/perf_event_paranoid")
    said = board.run("as-user cstrace record -- steps 500 3w").stderr
    assert "timestamp at every cycle" in said and "container" not in said
    assert timestamp_share(Recorder(board, cstrace, "perf")) > 0.3


@on_debians_kernels
def test_strobing_by_another_tool_neither_cuts_the_trace_nor_is_changed(board, cstrace, program,
                                                                        steps):
    board.install(program("strobe"))
    before = board.run(f"cat {STROBING}/*/value").stdout
    board.run(f"taskset -c 3 strobe $(cat {PMU}/type) $(cut -d= -f2 {PMU}/events/autofdo)")
    waiting = board.run(f"cd {board.etm(3)}; echo 1 >cntr_idx; cat cntr_val; echo 0 >cntr_idx")
    assert int(waiting.stdout, 16) > 1000
    recorder = Recorder(board, cstrace, "perf")
    recorder.run(f"-- steps {SIZE} 3w")
    recorder.assert_exact(steps, SIZE, "3w")
    assert board.run(f"cat {STROBING}/*/value").stdout == before
    board.discard()  # the unit still waits, and a later test that traces by hand would get nothing


@on_debians_kernels
class TestScatterGatherAndOverflow:
    @pytest.fixture
    def board(self, boards):
        return boards(layout="scatter")

    @pytest.mark.parametrize("backend", BACKENDS)
    def test_drains_follow_the_fill_of_a_scattered_buffer(self, board, cstrace, steps, backend):
        recorder = Recorder(board, cstrace, backend)
        mode = board.run(f"""{recorder.command} --cpus 0 --buffer-size 1M -- sh -c '
                             sleep 1; cat {DEVICES}/tmc_etr0/mgmt/axictl'""")
        assert int(mode.stdout, 16) & 0x80 and recorder.info()["chunks"] == 1
        recorder.run("--cpus 0 --buffer-size 1M --pause-to-drain -- steps 60 " + "w" * 400)
        account = cstrace.json("report", DATA)["account"]
        assert account["gaps"] == 0 and account["trace_bytes"] > 2 << 20

    def test_an_overflow_is_a_gap_and_the_rest_is_right(self, board, cstrace, steps):
        recorder = Recorder(board, cstrace, "auto")
        recorder.run("--cpus 1 --branch-broadcast -- steps 300 w")
        items = recorder.items()
        assert set(gap_reasons(items)) == {"overflow"}
        truth = iter(reference(steps, 300, "w")[0])
        assert all(address in truth for address in addresses(items))
        assert re.search(r"FIFO of .* overflowed", cstrace.run("report", DATA).stderr)
