"""A made-up machine that schedules threads at random, and whose true times are known."""
import dataclasses
import random

from support import etm
from support.perf_data import PerfData
from support.tracepoints import SYS_ENTER, SYS_EXIT
from support.workers import visit, workers

US, MS, SECOND = 10**3, 10**6, 10**9
BOOTED = 50 * SECOND  # when the recording starts


@dataclasses.dataclass
class Burst:
    cpu: int
    tid: int
    start: int
    end: int


@dataclasses.dataclass
class Machine:
    """Each CPU has two threads. A run has a few bursts in user space, with system calls between.

    The kernel takes 2 to 20 µs on either side of a burst.
    """
    rate: float = 31.25e6
    first_tick: int = 0x1234_5678_9abc
    drift: float = 0  # the share by which the rate has grown after `duration`
    duration: int = 200 * MS
    typical_run: int = 2 * MS
    cpus: tuple = (0, 3)
    context_ids: bool = True
    stalls: float = 0  # the share of runs in which the CPU stands still for 100 ms
    seed: int = 1

    def __post_init__(self):
        self.code, self.rng = workers(), random.Random(self.seed)
        self.runs, self.bursts = [], []
        for cpu in self.cpus:
            now = BOOTED + 100 * US
            while now < BOOTED + self.duration:
                now = self._run(cpu, 100 + 2 * cpu + self.rng.randrange(2), now)
                now += self.rng.choice([US, self.rng.randrange(self.typical_run)])
        self.end = max(run.end for run in self.runs) + 100 * US

    def _run(self, cpu, tid, start):
        now = start + 100 * MS * (self.rng.random() < self.stalls)
        for _ in range(self.rng.randint(1, 3)):
            now += self.rng.randrange(2 * US, 20 * US)
            self.bursts.append(Burst(cpu, tid, now, now + self.rng.randrange(US, self.typical_run)))
            now = self.bursts[-1].end + self.rng.randrange(2 * US, 20 * US)
        self.runs.append(Burst(cpu, tid, start, now))
        return now

    def ticks(self, time):
        passed = time - BOOTED
        passed *= 1 + self.drift * passed / self.duration / 2
        return self.first_tick + int(passed * self.rate / SECOND)

    def packets(self, burst):
        return visit(self.code, "one", burst.tid if self.context_ids else None,
                     self.ticks(burst.start), self.ticks(burst.end))

    def recording(self, switches=True, syscalls=False, chunks=1, **options):
        """With the bursts and runs as they are now: a test may first drop some."""
        perf = PerfData(cpu_wide=True, cpus=self.cpus,
                        config=etm.TIMESTAMPS | etm.CONTEXT_IDS * self.context_ids, **options)
        for tid in sorted({burst.tid for burst in self.bursts}):
            perf.process(tid, self.code, time=BOOTED)
        for run in self.runs * switches:
            perf.run(run.tid, run.cpu, run.start, run.end)
        for burst in self.bursts * syscalls:
            perf.sample(SYS_EXIT, burst.tid, time=burst.start - US, cpu=burst.cpu)
            perf.sample(SYS_ENTER, burst.tid, time=burst.end + US, cpu=burst.cpu)
        limits = [BOOTED + (self.end - BOOTED) * i // chunks for i in range(chunks + 1)]
        self.traced = []
        for start, end in zip(limits, limits[1:]):
            inside = [s for s in self.bursts if start <= s.start and s.end < end]
            self.traced += inside
            perf.chunk({cpu: b"".join(etm.sync() * (i % 20 == 0) + self.packets(burst) for i, burst
                                      in enumerate(s for s in inside if s.cpu == cpu))
                        for cpu in self.cpus}, time=end)
        return perf
