"""Timestamps become the recording's time: exactly, or within the error that is stated."""
import pytest

from support import etm, trailer
from support.assembly import assemble
from support.command import of_type
from support.flow import decode_with
from support.machine import BOOTED, MS, SECOND, US, Machine, Burst
from support.perf_data import TS_SOURCE_VIRTUAL, PerfData
from support.workers import visit, workers


class VirtualCounter(PerfData):
    """Every trace unit says that it counts the virtual counter."""

    def cpu_block(self, cpu):
        return super().cpu_block(cpu)[:-1] + [TS_SOURCE_VIRTUAL]


@pytest.fixture
def check(cstrace, tmp_path):
    def check(machine, perf, within, stated=None, method="fitted", wild=()):
        """Each system call is `within` its true time, and the stated error, at most `stated`."""
        flow = decode_with(cstrace, perf.write(tmp_path))
        clock, misses = flow.account["clock"], []
        for cpu in machine.cpus:
            calls = [item for item in of_type(flow.items, "exception") if item["cpu"] == cpu]
            bursts = [burst for burst in machine.traced if burst.cpu == cpu]
            misses += [abs(call["time"] - burst.end)
                       for call, burst in zip(calls, bursts, strict=True) if burst not in wild]
        assert clock["method"] == method, clock
        assert max(misses) <= within, clock
        if method != "exact":
            assert max(misses) <= clock["error"] <= (stated or within)
        return flow
    return check


@pytest.mark.parametrize("zero, cycles, mask", [(5000, 0, 0), (-5000, 0, 0),
                                                (5000, 0x9000_0000, 2**56 - 1)])
def test_the_kernels_conversion_is_exact(cstrace, tmp_path, zero, cycles, mask):
    code, ticks, mult, shift = workers(), 2**52 + 12345, 0x3415_5555, 24
    perf = VirtualCounter(cpu_wide=True, version=2)
    perf.time_conv(shift, mult, zero % 2**64, cycles, mask)
    perf.process(7, code)
    perf.chunk({0: etm.sync() + visit(code, "one", 7, ticks)}, time=2**60)
    flow = decode_with(cstrace, perf.write(tmp_path))
    assert [item["time"] for item in flow.items] == [
        zero + (each * mult >> shift) for each in (ticks, ticks + 10)]
    assert flow.account["clock"]["method"] == "exact"


TWO_LOOPS = """
main:   cbnz    x0, main
        b       other
other:  cbnz    x0, other
        b       main
"""


@pytest.mark.parametrize("engine", ["auto", "opencsd"])
@pytest.mark.parametrize("lead", [0, 3])
def test_timestamps_that_come_only_at_syncs_date_all_of_a_long_run(cstrace, tmp_path, lead, engine):
    """Each loop runs from one sync to the next. The timestamp comes `lead` turns after a sync."""
    code, rounds, times = assemble(TWO_LOOPS), 20, {"main": 7000, "other": 3000}
    packets, now = b"", SECOND
    for name in [*times] * rounds + ["main"]:
        at = getattr(code, name)
        packets += etm.sync() + (etm.address_with_context(at, 7) if packets else etm.resume(at, 7))
        packets += etm.atoms("E") * lead + etm.timestamp(now)
        if now < SECOND + rounds * sum(times.values()):
            packets += etm.atoms("E") * 3000 + etm.atoms("NE")
        now += times[name]
    perf = VirtualCounter(cpu_wide=True, version=2)
    perf.time_conv(0, 1, 0, 0, 0)
    perf.process(7, code)
    perf.chunk({0: packets}, time=2 * SECOND)
    report = cstrace.json("report", perf.write(tmp_path), "--engine", engine)
    assert report["time"] == rounds * sum(times.values())
    found = {function["name"]: function["time"] for function in report["functions"]}
    for name, time in times.items():
        assert found[name] == pytest.approx(rounds * time, rel=0.002)


def with_pairs(machine, behind=0):
    perf = machine.recording()
    perf.trailer += [trailer.clock_pair(machine.ticks(time - behind), time, int(machine.rate))
                     for time in (BOOTED, machine.end)]
    return perf


def test_timestamps_that_prove_to_be_the_system_counter_are_exact(check):
    machine = Machine()
    check(machine, with_pairs(machine), within=64, method="exact")


@pytest.mark.parametrize("behind", [100 * US, 20 * SECOND])
def test_timestamps_of_another_counter_at_the_same_rate_are_fitted(check, behind):
    machine = Machine()
    check(machine, with_pairs(machine, behind), within=10 * US)


def test_a_conversion_that_no_trace_unit_vouches_for_is_proved_first(check):
    machine = Machine(first_tick=BOOTED // 32)
    for zero, method in ((0, "exact"), (MS, "fitted")):
        perf = machine.recording()
        perf.time_conv(shift=0, mult=32, zero=zero)
        check(machine, perf, within=10 * US, method=method)


@pytest.mark.parametrize("rate", [1e6, 19.2e6, 31.25e6, 47.11e6, 1e9])
def test_switch_records_give_the_rate_and_the_offset(check, rate):
    machine = Machine(rate=rate, seed=int(rate))
    check(machine, machine.recording(), within=10 * US)


def test_system_call_events_alone_give_them_too(check):
    machine = Machine()
    check(machine, machine.recording(switches=False, syscalls=True), within=3 * US)


def test_without_context_ids_the_fit_finds_every_thread(check):
    machine = Machine(context_ids=False)
    flow = check(machine, machine.recording(), within=10 * US)
    for cpu in machine.cpus:
        assert [item["tid"] for item in flow.ranges if item["cpu"] == cpu] == [
            burst.tid for burst in machine.traced if burst.cpu == cpu]


@pytest.mark.parametrize("rate", [31.25e6, 47.11e6])
@pytest.mark.parametrize("context_ids", [True, False])
def test_the_last_moments_of_a_long_recording_are_placed(check, context_ids, rate):
    machine = Machine(rate, duration=3 * SECOND, context_ids=context_ids)
    machine.bursts = [burst for burst in machine.bursts if burst.start > machine.end - 100 * MS]
    check(machine, machine.recording(), within=15 * US)


def test_a_cpu_that_stalls_after_a_switch_does_no_harm(check):
    machine = Machine(stalls=0.3, duration=2 * SECOND)
    check(machine, machine.recording(), within=10 * US)


@pytest.mark.parametrize("seed", range(3))
def test_lost_switch_records_do_no_harm(check, seed):
    machine = Machine(seed=seed)
    machine.runs = [run for run in machine.runs[3:-3] if machine.rng.random() > 0.1]
    perf = machine.recording()
    perf.lost(10)
    check(machine, perf, within=10 * US, stated=20 * US)


@pytest.mark.parametrize("leap", [2**61, -2**44, 2**24, -2**20])
def test_wild_timestamps_do_no_harm(check, leap):
    machine = Machine()
    wild = [machine.bursts[0], machine.bursts[-1], *machine.bursts[5::30]]
    times = {time for burst in wild for time in (burst.start, burst.end)}
    true_ticks = machine.ticks
    machine.ticks = lambda time: true_ticks(time) + leap * (time in times)
    check(machine, machine.recording(), within=10 * US, stated=20 * US, wild=wild)


@pytest.mark.parametrize("drift", [5e-6, 100e-6])
def test_a_drifting_counter_is_followed(check, drift):
    machine = Machine(duration=60 * SECOND, typical_run=100 * MS, drift=drift)
    check(machine, machine.recording(chunks=4), within=15 * US, stated=40 * US)


def test_the_times_of_many_chunks_give_a_rough_fit(check):
    machine = Machine(typical_run=100 * US)
    check(machine, machine.recording(switches=False, chunks=50), within=50 * US, stated=100 * US)


def one_long_run():
    machine = Machine(cpus=(0,))
    machine.runs = [Burst(0, 100, BOOTED + MS, BOOTED + 101 * MS)]
    machine.bursts = [Burst(0, 100, start + 50 * US, start + MS - 50 * US)
                      for start in range(BOOTED + MS, BOOTED + 101 * MS, MS)]
    return machine


def measured(machine, *times, perf=None, late=0):
    perf = perf or machine.recording()
    perf.trailer += [trailer.clock_sample(machine.ticks(time - late), time - US, time + 2 * US)
                     for time in times]
    return perf


@pytest.mark.parametrize("make", [lambda: one_long_run().recording(),
                                  lambda: Machine().recording(switches=False)],
                         ids=["one long run", "one chunk"])
def test_a_rate_that_nothing_settles_is_marked_as_an_estimate(cstrace, tmp_path, make):
    path = make().write(tmp_path)
    flow = decode_with(cstrace, path)
    assert flow.account["clock"]["estimated"] and "durations are estimates" in flow.stderr
    assert flow.account["clock"]["error"] > 50 * MS
    assert cstrace.run("report", path).stdout.startswith("times are ESTIMATES\n")


@pytest.mark.parametrize("rate", [1e6, 47.11e6, 1e9])
def test_two_measurements_need_no_help_from_the_sideband(check, rate):
    machine = Machine(rate=rate)
    check(machine, measured(machine, BOOTED, machine.end, perf=machine.recording(switches=False)),
          within=2 * US, stated=3 * US, method="measured")


def test_measurements_follow_a_drifting_counter(check):
    machine = Machine(duration=60 * SECOND, typical_run=100 * MS, drift=5e-6)
    check(machine, measured(machine, *range(BOOTED, machine.end + 1, 10 * SECOND)),
          within=30 * US, stated=100 * US, method="measured")


def test_measurements_can_prove_the_system_counter(check):
    machine = one_long_run()
    check(machine, measured(machine, BOOTED, machine.end, perf=with_pairs(machine)), within=64,
          method="exact")


def test_the_one_measurement_of_a_killed_recorder_helps_the_fit(check):
    machine = Machine()
    check(machine, measured(machine, BOOTED), within=10 * US)


def test_measurements_that_the_trace_belies_are_dropped(check):
    machine = Machine()
    check(machine, measured(machine, BOOTED, machine.end, late=10 * SECOND), within=10 * US)


def test_a_schedule_that_repeats_itself_is_admitted_to_be_ambiguous(check):
    machine = Machine(cpus=(0,))
    starts = range(BOOTED + MS, machine.end - 10 * MS, 2 * MS)
    machine.runs = [Burst(0, 100, start, start + MS) for start in starts]
    machine.bursts = [Burst(0, 100, start + 5 * US, start + MS - 5 * US) for start in starts[20:60]]
    flow = check(machine, machine.recording(), within=200 * MS)
    assert flow.account["clock"]["error"] >= 40 * MS


@pytest.mark.parametrize("seed", range(6))
def test_absurd_times_still_give_an_order(cstrace, tmp_path, seed):
    machine = Machine(seed=seed, duration=50 * MS, cpus=(0,), context_ids=seed % 2)
    rng, share = machine.rng, [0.02, 0.3, 1][seed % 3]

    def spoil(value):
        absurd = rng.choice([1, 2**64 - 2, rng.getrandbits(rng.randint(1, 63)) + 1])
        return absurd if rng.random() < share else value

    for run in machine.runs:
        run.start, run.end = spoil(run.start), spoil(run.end)
    ticks = sorted(spoil(machine.ticks(time)) for burst in machine.bursts
                   for time in (burst.start, burst.end))
    machine.ticks = lambda time: ticks.pop(0)
    perf = machine.recording()
    perf.trailer += [trailer.clock_pair(*map(spoil, (10**9, BOOTED, 10**7))) for _ in range(3)]
    flow = decode_with(cstrace, perf.write(tmp_path))
    times = [item["time"] for item in flow.ranges]
    assert len(times) == len(machine.traced) and times == sorted(times)
