"""The modelled hardware, through the kernel's drivers and OpenCSD's lister: no cstrace."""
import pytest

from support import sysfs_trace
from support.board import DEVICES, PMU, TRACEABLE_CPUS
from support.programs import (BARE, BARE_TEXT, assert_same_flow, single_step, single_step_threads,
                              symbols)
from support.stock_perf import perf_flow
from support.sysfs_trace import (BRANCH_BROADCAST, CONTEXT_IDS, CYCLE_COUNTS, RETURN_STACK,
                                 TIMESTAMPS, trace)

SIZE = 40
WORK = f"taskset -c 3 migrate {SIZE}"
CALL, TRAP, INSTRUCTION_DEBUG, INSTRUCTION_FAULT, DATA_FAULT = 0x2, 0x3, 0x6, 0xb, 0xc
EVERYTHING = range(0, 1 << 64)


@pytest.fixture(scope="module")
def migrate(program):
    return program("migrate", *BARE)


@pytest.fixture(scope="module")
def reference(migrate):
    return single_step(migrate, SIZE)


@pytest.fixture(scope="module", autouse=True)
def fresh_board_afterwards(pool):
    """Comparators that are set through sysfs cannot be cleared again."""
    yield
    pool.close()


@pytest.mark.parametrize("mode", [
    0, RETURN_STACK, BRANCH_BROADCAST, CYCLE_COUNTS,
    CONTEXT_IDS | TIMESTAMPS | CYCLE_COUNTS | RETURN_STACK], ids=hex)
def test_the_flow_is_exact_with_each_option(board, migrate, reference, mode):
    listing, = trace(board, migrate, WORK, mode=mode, setup="echo 8 >syncfreq")
    assert_same_flow(listing.flow, reference)


def test_every_atom_format_is_used_and_decodes(board, program):
    branches = program("branches", *BARE)
    listing, = trace(board, branches, "taskset -c 3 branches 1")
    assert {"I_ADDR_MATCH", *(f"I_ATOM_F{n}" for n in range(1, 7))} <= listing.packets
    assert_same_flow(listing.flow, single_step(branches, 1))


def test_the_return_stack_saves_addresses_and_broadcast_adds_them(board, migrate):
    few, usual, many = (trace(board, migrate, WORK, mode=mode)[0].text.count("\tI_ADDR_")
                        for mode in (RETURN_STACK, 0, BRANCH_BROADCAST))
    assert few < 0.7 * usual and usual < 0.7 * many


def test_each_instruction_counts_as_one_cycle(board, migrate, reference):
    listing, = trace(board, migrate, WORK, mode=CYCLE_COUNTS,
                     setup="echo 10 >cyc_threshold")
    # The lister prints 0 for the unknown count that follows each Trace On.
    counts = [count for count in listing.numbers(r"I_CCNT_F\d.*Count=") if count]
    assert min(counts) >= 0x10
    assert sum(counts) == pytest.approx(len(reference), rel=0.05)


def test_timestamps_advance_with_the_guests_clock(board, migrate):
    listing, = trace(board, migrate, f"""
        cut -d' ' -f1 /proc/uptime >before; {WORK}; sleep 0.5; {WORK}
        cut -d' ' -f1 /proc/uptime >after""", mode=TIMESTAMPS)
    times = listing.numbers(r"ELEM_TIMESTAMP\(.*TS=")[:-1]  # the last marks the disabling
    elapsed = float((board.folder / "after").read_text()) - float(
        (board.folder / "before").read_text())
    assert times == sorted(times)
    assert 0.5 <= (times[-1] - times[0]) / 31.25e6 <= elapsed + 0.01


def test_context_ids_are_thread_ids(board, migrate):
    listing, = trace(board, migrate, f"{WORK} & echo $! >pid; wait", mode=CONTEXT_IDS)
    assert set(listing.numbers("CTXTID=")) == {int((board.folder / "pid").read_text())}


def test_a_context_id_comparator_selects_one_thread(boards, migrate, reference):
    board = boards(disposable=True)
    board.run(f"mkfifo /tmp/go; (read -r _ </tmp/go; exec {WORK}) & echo $! >/tmp/pid")
    listing, = trace(
        board, migrate, f"""{WORK}; echo >/tmp/go
        while grep -qs '^State:.[^Z]' /proc/$(cat /tmp/pid)/status; do sleep 0.05; done""",
        setup="""echo 0 >ctxid_idx; printf %x $(cat /tmp/pid) >ctxid_pid
        for i in 1 0; do echo $i >addr_idx; echo ctxid >addr_ctxtype; done""")
    assert_same_flow(listing.flow, reference)


def test_an_address_filter_starts_in_the_middle_of_a_block(board, migrate, reference):
    triple = symbols(migrate)["triple"]
    listing, = trace(board, migrate, WORK, only=triple[4:])
    assert_same_flow(listing.flow, [address for address in reference if address in triple[4:]])


def test_trace_runs_from_a_start_address_to_a_stop_address(boards, migrate, reference):
    start, stop = (symbols(migrate)[name].start for name in ("fib", "halve"))
    listing, = trace(boards(disposable=True), migrate, WORK, setup=f"""
        echo 2 >addr_idx; echo {start:x} >addr_start
        echo 3 >addr_idx; echo {stop:x} >addr_stop
        echo 0 >mode  # last, because Linux 4.9 sets "started" along with each address""")
    end = reference.index(stop) + len(symbols(migrate)["halve"]) // 4  # up to its return
    assert_same_flow(listing.flow, reference[reference.index(start):end])


def test_a_full_etf_keeps_the_newest_trace(board, migrate):
    listing, = trace(board, migrate, "taskset -c 3 migrate 400", sink=board.sink("etf"))
    whole = single_step(migrate, 400)
    assert 10000 < len(listing.flow) < len(whole)
    assert_same_flow(listing.flow, whole[-len(listing.flow):])


@pytest.mark.parametrize("kind, exception", [
    ("store", DATA_FAULT), ("undefined", TRAP), ("breakpoint", INSTRUCTION_DEBUG)])
def test_a_crash_is_an_exception_at_the_faulting_instruction(board, program, kind, exception):
    crash = program("crash", *BARE)
    listing, = trace(board, crash, f"! taskset -c 3 crash {kind}")
    *completed, faulting = single_step(crash, kind)
    assert_same_flow(listing.flow, completed)
    assert listing.exceptions[-1] == (faulting, exception)
    assert [number for _, number in listing.exceptions].count(CALL) == 1


def test_a_wild_jump_is_an_instruction_fault_at_its_target(board, program):
    listing, = trace(board, program("crash", *BARE), "! taskset -c 3 crash jump",
                     only=range(0, BARE_TEXT.stop))
    assert (0x1000, INSTRUCTION_FAULT) in listing.exceptions


def test_the_flow_is_exact_around_signal_handlers(board, program):
    signals = program("signals", *BARE)
    handler, restore = (symbols(signals)[name] for name in ("on_signal", "restore"))

    def own(flow):
        return [address for address in flow if address not in handler and address not in restore]

    listing, = trace(board, signals, "taskset -c 3 signals 1 30", mode=RETURN_STACK)
    # With no timer: qemu-user runs an SVC twice if a signal is pending as its system call begins.
    assert_same_flow(own(listing.flow), own(single_step(signals, 0, 30)))
    assert listing.flow.count(handler.start) == listing.flow.count(restore.start) > 10


def test_the_flow_is_exact_under_a_single_stepping_debugger(board, program, migrate):
    board.install(program("stepper"))
    listing, = trace(board, migrate, "taskset -c 3 stepper migrate 2")
    assert_same_flow(listing.flow, single_step(migrate, 2))
    assert INSTRUCTION_DEBUG in {number for _, number in listing.exceptions}


def test_the_flow_is_exact_while_the_kernel_is_traced_too(boards, migrate, reference):
    board = boards(disposable=True)
    board.run("echo 2 >/proc/sys/kernel/printk")
    listing, = trace(board, migrate, WORK, only=EVERYTHING, levels=sysfs_trace.ALL_LEVELS)
    assert "EL1" in listing.text
    assert_same_flow(listing.flow, reference)


def test_tracing_goes_on_after_a_cpu_has_been_offline(board, migrate, reference):
    online = "/sys/devices/system/cpu/cpu3/online"
    listing, = trace(board, migrate, f"{WORK}; echo 0 >{online}; echo 1 >{online}; {WORK}")
    assert_same_flow(listing.flow, reference * 2)


@pytest.mark.parametrize("parallel", [False, True], ids=["one-host-thread", "parallel"])
def test_four_sources_share_a_sink(boards, program, parallel):
    threads = program("four_threads", *BARE)
    listings = trace(boards(parallel=parallel), threads, "taskset -c 0 four_threads 100",
                     cpus=TRACEABLE_CPUS)
    # A worker starts on CPU 0, and its CPU sees it from its move on.
    for listing, flow in zip(listings[1:], single_step_threads(threads, 100)[1:], strict=True):
        assert len(flow) - 20 < len(listing.flow)
        assert_same_flow(listing.flow, flow[-len(listing.flow):])


def test_each_cluster_has_its_own_etf_in_the_second_layout(boards, migrate, reference):
    board = boards(layout="two-clusters")
    sinks = board.run("ls /dev | grep etf").stdout.split()
    assert len(sinks) == 2
    for cpu, sink in zip((1, 4), sinks):
        listing, = trace(board, migrate, f"taskset -c {cpu} migrate {SIZE}", cpus=[cpu], sink=sink)
        assert_same_flow(listing.flow, reference)


def test_stock_perf_records_and_decodes_a_thread(boards, migrate, reference):
    """Linux 4.9 reads the ETR through its RRD register here, and needs an ETM on every CPU."""
    board = boards(disposable=True)
    installed, etr = board.install(migrate), board.sink("etr")
    board.run(f"""
        for cpu in 1 2; do echo 0 >/sys/devices/system/cpu/cpu$cpu/online; done
        [ -d {PMU}/sinks ] && sink=@{etr} || echo 1 >{DEVICES}/{etr}/enable_sink
        taskset -c 3 perf record --no-bpf-event -B -N -o /tmp/perf.data -e cs_etm/$sink/u \\
            --per-thread -- migrate {SIZE}
        cp /tmp/perf.data .""")
    assert_same_flow(perf_flow(board.folder, "perf.data", {installed: migrate}), reference)
