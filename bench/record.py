"""Measures the recorder beside perf on the virtual board. Run as: python3 -m bench.record [TABLE]

TABLE is modes, cpu or memory. For the second, a recorder attaches to a waiting thread, so that
only its own CPU time is counted.
"""
import json
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RUNS = 3
MIB = 1 << 20
BURSTS = 200
PROCESSES = 3000

RECORDERS = {
    "cstrace, perf back end": "cstrace record --backend perf",
    "cstrace, sysfs back end": "cstrace record --backend sysfs",
    "perf record": "perf record -e cs_etm//u",
}

MODES = {
    "none": "taskset -c 0,3-5",
    "default": "cstrace record -o /tmp/data --",
    "default, 1 MiB sink": "cstrace record -o /tmp/data --buffer-size 1M --",
    "pauses": "cstrace record -o /tmp/data --pause-to-drain --",
    "pauses, 1 MiB sink": "cstrace record -o /tmp/data --pause-to-drain --buffer-size 1M --",
    "windows": "cstrace record -o /tmp/data --sample 5ms/50ms --",
    "snapshot": "cstrace record -o /tmp/data --snapshot --",
}

# The guest's own clock times the program alone, and not the recorder's start and end.
TIMED = """
head -c 300000 /bin/busybox >/tmp/input
{prefix} time -f %e -o /tmp/time gzip -9 </tmp/input >/dev/null 2>&1
cat /tmp/time >>{index}.times
[ ! -e /tmp/data ] || mv /tmp/data {index}.data
"""

# perf gets a shared sink's trace only when the thread sleeps, so the thread naps between bursts.
SESSION = """
exec 3<>/tmp/gate
./steps {size} 3r{steps} <&3 & pid=$!
time -f '%U %S' -o {name}.cost {recorder} --per-thread --pid $pid -o /tmp/data 2>/dev/null &
recorder=$!
until [ -s /tmp/data ]; do usleep 100000; done
sleep 2
printf x >&3
wait $pid $recorder
mv /tmp/data {name}.data
"""

# In KiB, early and late: the peak with the kernel's rings, and the recorder's own memory.
LONG_SESSION = """
cstrace record -a --events sched,syscalls,faults -o /tmp/data 2>/tmp/said & recorder=$!
until grep -q 'recording on' /tmp/said; do usleep 100000; done
for processes in {first} {rest}; do
    for _ in $(seq $processes); do /bin/true; done
    awk '/VmHWM|RssAnon/ {{ print $2 }}' /proc/$recorder/status >>peaks
done
kill -INT $recorder; wait $recorder
stat -c %s /tmp/data >>peaks
"""


@dataclass
class Cost:
    cpu_seconds: float
    trace_mib: float


def on_board(folder: Path, script: str) -> None:
    (folder / "job").write_text(f"set -e\nmkfifo /tmp/gate\n{script}")
    subprocess.run([ROOT / "vboard/run", folder / "job", folder], check=True)


def read_cost(folder: Path, name: str) -> Cost:
    user, system = map(float, (folder / f"{name}.cost").read_text().split()[-2:])
    info = subprocess.check_output([ROOT / "build/cstrace", "info", "--json",
                                    folder / f"{name}.data"])
    return Cost(user + system, json.loads(info)["trace_bytes"] / MIB)


def measure(folder: Path, recorder: str) -> tuple[Cost, Cost]:
    """The medians for a thread that ends at once, and for one that works."""
    loads = {"idle": "", "busy": "wn" * BURSTS}
    on_board(folder, "".join(SESSION.format(size=600, steps=steps, name=f"{load}{run}",
                                            recorder=recorder)
                             for run in range(RUNS) for load, steps in loads.items()))

    def median(load: str) -> Cost:
        costs = [vars(read_cost(folder, f"{load}{run}")) for run in range(RUNS)]
        return Cost(**{key: statistics.median(cost[key] for cost in costs) for key in costs[0]})

    return median("idle"), median("busy")


def show_modes(folder: Path) -> None:
    on_board(folder, "".join(TIMED.format(prefix=prefix, index=index)
                             for _ in range(RUNS) for index, prefix in enumerate(MODES.values())))
    seconds = [statistics.median(map(float, (folder / f"{index}.times").read_text().split()))
               for index in range(len(MODES))]
    print("| Recording | Time | Slow-down | Trace | Completeness |\n|---|---|---|---|---|")
    print(f"| none | {seconds[0]:.2f} s | | | |")
    for index, name in list(enumerate(MODES))[1:]:
        account = json.loads(subprocess.check_output(
            [ROOT / "build/cstrace", "report", "--json", folder / f"{index}.data"],
            stderr=subprocess.DEVNULL))["account"]
        print(f"| {name} | {seconds[index]:.2f} s | {seconds[index] / seconds[0]:.1f} "
              f"| {account['trace_bytes'] / MIB:.1f} MiB | {account['completeness']} |", flush=True)


def show_cpu_time(folder: Path) -> None:
    subprocess.run(["aarch64-linux-gnu-gcc", "-O1", "-static", "-nostdlib", "-ffreestanding",
                    "-o", folder / "steps", ROOT / "tests/board/programs/steps.c"], check=True)
    print("| Recorder | Trace | CPU time with no trace | Further CPU time per MiB |")
    print("|---|---|---|---|")
    for name, recorder in RECORDERS.items():
        idle, busy = measure(folder, recorder)
        per_mib = (busy.cpu_seconds - idle.cpu_seconds) / (busy.trace_mib - idle.trace_mib)
        print(f"| {name} | {busy.trace_mib:.1f} MiB | {idle.cpu_seconds:.1f} s "
              f"| {per_mib * 1000:.0f} ms |", flush=True)


def show_memory(folder: Path) -> None:
    early = PROCESSES // 10
    on_board(folder, LONG_SESSION.format(first=early, rest=PROCESSES - early))
    *kib, size = map(int, (folder / "peaks").read_text().split())
    print("| After | Peak, with the kernel's rings | Own memory |\n|---|---|---|")
    for processes, peak, own in ((early, *kib[:2]), (PROCESSES, *kib[2:])):
        print(f"| {processes:,} processes | {peak / 1024:.1f} MiB | {own / 1024:.1f} MiB |")
    print(f"\nThe file grew to {size / MIB:.0f} MiB.")


def main() -> None:
    tables = {"modes": show_modes, "cpu": show_cpu_time, "memory": show_memory}
    for name in sys.argv[1:] or tables:
        with tempfile.TemporaryDirectory() as scratch:
            tables[name](Path(scratch))
        print()


if __name__ == "__main__":
    main()
