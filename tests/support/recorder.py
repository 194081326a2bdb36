"""Runs `cstrace record` on the board with one back end, and decodes the result on the host.

On Linux 4.9 perf can trace only one CPU, so tests name their CPUs through `Recorder.cpus`.
"""
import itertools
from functools import cache

import pytest

from support.board import DEVICES, TRACEABLE_CPUS
from support.command import addresses, gap_reasons, of_type
from support.programs import assert_same_flow, single_step_threads

DATA = "cstrace.data"
SMALL_BUFFER = 32 * 1024

# `await CONDITION` polls it. `gate` makes a pipe on descriptor 3, for a program's `r` steps.
# `stand_aside` moves the shell to an untraced CPU, so that its polling does not fill the sink.
SHELL = """
stand_aside() { taskset -p -c 2 $$ >/dev/null; }
await() { until eval "$1"; do usleep 20000; done; }
gate() { mkfifo /tmp/gate; exec 3<>/tmp/gate; }
has_lines() { [ -f $1 ] && [ $(grep -c . $1) -ge $2 ]; }
"""

# Prints every setting that a recording may change.
SETTINGS = f"""
cat /proc/sys/kernel/printk /proc/sys/kernel/sched_rt_runtime_us
for device in {DEVICES}/*; do
    grep -sH . $(find $device/ -maxdepth 1 -type f -perm 644) $device/mgmt/ctl || true
done
"""


class Recorder:
    def __init__(self, board, cstrace, backend):
        self.board, self.cstrace, self.backend = board, cstrace, backend
        self.has_one_cpu = backend == "perf" and not board.perf_shares_sinks()
        self.cpus = TRACEABLE_CPUS[-1:] * 4 if self.has_one_cpu else TRACEABLE_CPUS
        self.cpu_list = ",".join(map(str, sorted(set(self.cpus))))
        self.command = f"cstrace record --backend {backend}"
        self.follows_thread = False  # for a test to set

    def needs_all_of_perf(self):
        if self.has_one_cpu:
            pytest.skip("this kernel's perf interface traces one CPU, and cannot do this")

    def shell(self, script, **options):
        return self.board.run(SHELL + script, **options)

    def run(self, arguments, **options):
        return self.shell(f"{self.command} {arguments}", **options)

    def start(self, arguments):
        """A script that starts a recording with no COMMAND as $recorder, and waits for it."""
        return (f"{self.command} {arguments} 2>/tmp/said & recorder=$!\n"
                "await 'grep -qs \"recording on\" /tmp/said || ! kill -0 $recorder'\n")

    def items(self, *options, recording=DATA, **keywords):
        return self.cstrace.items(recording, *options, **keywords)

    def info(self, recording=DATA):
        return self.cstrace.json("info", recording)

    def assert_exact(self, program, *arguments):
        """Each thread's trace is whole, and equals a single-stepped run."""
        items = self.items()
        assert gap_reasons(items) == []
        assert_same_flows(thread_flows(items), reference(program, *arguments))


def without_restarts(flow):
    """The kernel runs a system call's instruction again when ptrace has interrupted the call."""
    return [address for address, _ in itertools.groupby(flow)]


def thread_flows(items):
    """The addresses of each thread, the oldest thread first."""
    ranges = of_type(items, "range")
    return [without_restarts(addresses([item for item in ranges if item["tid"] == tid]))
            for tid in sorted({item["tid"] for item in ranges})]


@cache
def reference(program, *arguments):
    return single_step_threads(program, *arguments)


def assert_same_flows(actual, expected):
    assert len(actual) == len(expected)
    for ours, theirs in zip(actual, expected):
        assert_same_flow(ours, theirs)


def small_etr_board(boards, size=SMALL_BUFFER, **changes):
    """A board whose ETR takes `--buffer-size 32K`: old kernels need it in the device tree."""
    if not boards().has(f"{DEVICES}/*/buffer_size"):
        changes["tree_source"] = f"&etr {{ arm,buffer-size = <{size}>; }};"
    return boards(**changes)
