"""Measures decoding beside perf. Run as: python3 -m bench.speed CSTRACE FOLDER

FOLDER keeps the traces, about 3 GB. Run it on an idle machine.
"""
import argparse
import dataclasses
import json
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from bench.real import record
from bench.tracegen.busy import busy
from bench.tracegen.generate import NAMES, REPETITION_NS, Trace, generate
from bench.tracegen.mappings import executed, touched
from bench.tracegen.spin import spin

RUNS = 5
LONG_RUNS = 1  # for the largest inputs, and where only memory counts
SCALE = 100
PEER_SCALE = 10  # perf and OpenCSD are slow, and linear, so they get a tenth of the trace
GIGABYTE = 10**9

REPORT = ("report",)
BRANCHES = ("decode", "--view", "branches")
PERF_REPORT = ("perf", "report", "-f", "--stdio", "--itrace=i1i", "-i")
PERF_SCRIPT = ("perf", "script", "-f", "--itrace=b", "-F", "ip,addr,sym,dso", "-i")


@dataclasses.dataclass
class Cost:
    cpu_seconds: float
    wall_seconds: float
    peak_mib: float


def run_once(command: list[str]) -> list[float]:
    # A child starts with its parent's peak memory, so GNU time stands between.
    with tempfile.NamedTemporaryFile("r") as figures:
        began = time.monotonic()
        child = subprocess.Popen(["time", "-f", "%M", "-o", figures.name, *command],
                                 stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.monotonic() - began
        if status:
            sys.exit(f"failed: {' '.join(command)}")
        return [usage.ru_utime + usage.ru_stime, wall, int(figures.read()) / 1024]


def measure(*command: object, runs: int = RUNS) -> Cost:
    """The median of each figure."""
    columns = zip(*(run_once([str(word) for word in command]) for _ in range(runs)))
    return Cost(*(statistics.median(column) for column in columns))


def table(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def report_of(cstrace: Path, path: Path) -> Any:
    return json.loads(
        subprocess.run([cstrace, "report", path, "--json"], check=True, capture_output=True).stdout)


def check_count(cstrace: Path, trace: Trace) -> None:
    """A fast wrong answer is worth nothing."""
    if report_of(cstrace, trace.path)["instructions"] != trace.instructions:
        sys.exit(f"{trace.path}: cstrace does not count the instructions that ran")


def compare_on(cstrace: Path, name: str, large: Trace, small: Trace) -> None:
    """The other tools get `small`."""
    reference = (cstrace, "report", "--engine", "opencsd", "--jobs", "1")
    costs = {job: measure(cstrace, *job, "--jobs", "1", large.path).cpu_seconds
             for job in (REPORT, BRANCHES)}
    for job, peer_name, peer in ((REPORT, "perf report", PERF_REPORT),
                                 (REPORT, "OpenCSD alone", reference),
                                 (BRANCHES, "perf script", PERF_SCRIPT)):
        ours = large.instructions / costs[job]
        theirs = small.instructions / measure(*peer, small.path, runs=1).cpu_seconds
        row(name, job[-1], f"{large.trace_bytes / costs[job] / 1e6:.0f}", f"{ours / 1e6:.0f}",
            peer_name, f"{theirs / 1e6:.1f}", f"{ours / theirs:.0f}")


def compare(cstrace: Path, folder: Path) -> None:
    table("One core", "Trace", "Job", "MB/s", "M instructions/s", "Beside", "M instructions/s",
          "Times")
    for name in NAMES:
        large = generate(folder, name, SCALE)
        check_count(cstrace, large)
        compare_on(cstrace, name, large, generate(folder, name, PEER_SCALE))


def compare_real(cstrace: Path, folder: Path) -> None:
    table("One core, real programs", "Program", "Job", "MB/s", "M instructions/s", "Beside",
          "M instructions/s", "Times")
    for name, path in record(folder).items():
        account = report_of(cstrace, path)["account"]
        trace = Trace(path, account["instructions"], account["trace_bytes"])
        with tempfile.TemporaryDirectory() as code:
            subprocess.run([cstrace, "export", path, "--format", "symfs", "-o", code], check=True,
                           capture_output=True)
            ours = measure(cstrace, *REPORT, "--jobs", "1", path).cpu_seconds
            theirs = measure(*PERF_REPORT, path, "--symfs", code, runs=1).cpu_seconds
        row(name, "report", f"{trace.trace_bytes / ours / 1e6:.0f}",
            f"{trace.instructions / ours / 1e6:.0f}", "perf report",
            f"{trace.instructions / theirs / 1e6:.1f}", f"{theirs / ours:.0f}")


def scale(cstrace: Path, folder: Path) -> None:
    table("Size and threads (report)", "Trace", "MB", "1 job, s", "ns a byte", "2 jobs, s",
          "Speed-up", "Peak MiB")
    for name, least_bytes in ("branchy", 0), ("cpuwide", 0), ("cpuwide", GIGABYTE):
        trace = generate(folder, name, SCALE, least_bytes)
        check_count(cstrace, trace)
        one, two = (measure(cstrace, *REPORT, "--jobs", jobs, trace.path,
                            runs=LONG_RUNS if least_bytes else RUNS) for jobs in "12")
        row(name, f"{trace.trace_bytes / 1e6:.0f}", f"{one.wall_seconds:.2f}",
            f"{one.wall_seconds * 1e9 / trace.trace_bytes:.1f}", f"{two.wall_seconds:.2f}",
            f"{one.wall_seconds / two.wall_seconds:.2f}",
            f"{max(one.peak_mib, two.peak_mib):.0f}")


def seek(cstrace: Path, folder: Path) -> None:
    table("Going to a place in 1 GB (cpuwide)", "Job", "Seconds", "Peak MiB")
    path = generate(folder, "cpuwide", SCALE, GIGABYTE).path
    last = "decode", path, "--last", "20"
    middle = 6 * REPETITION_NS + 50 * 10**6
    stretch = "report", path, "--time", f"+{middle}ns,+{middle + 10**6}ns"
    gdb = "debug", path, "--", "-batch", "-nx", "-ex"
    with tempfile.TemporaryDirectory() as cache:
        for name, command in (("--last 20, the first time", last), ("--last 20", last),
                              ("report --time, 1 ms", stretch),
                              ("debug and bt", (*gdb, "bt")),
                              ("debug and 1,000 reverse-stepi", (*gdb, "reverse-stepi 1000"))):
            cost = measure("env", f"XDG_CACHE_HOME={cache}", cstrace, *command,
                           runs=1 if "first" in name else RUNS)
            row(name, f"{cost.wall_seconds:.2f}", f"{cost.peak_mib:.0f}")


def sideband(cstrace: Path, folder: Path) -> None:
    table("Sideband (report --view sleep)", "Records", "Seconds", "Peak MiB")
    for records in 2_000_000, 20_000_000:
        cost = measure(cstrace, *REPORT, "--view", "sleep",
                       busy(folder, records).path, runs=LONG_RUNS)
        row(f"{records:,}", f"{cost.wall_seconds:.1f}", f"{cost.peak_mib:.0f}")


def growth(cstrace: Path, folder: Path) -> None:
    table("Many live mappings", "Job", "Mappings", "Input MB", "Seconds", "Peak MiB")
    for count in 20_000, 200_000:
        path = touched(folder, count)
        cost = measure(cstrace, *REPORT, "--view", "faults", path)
        row("report --view faults", f"{count:,}", f"{path.stat().st_size / 1e6:.1f}",
            f"{cost.wall_seconds:.2f}", f"{cost.peak_mib:.0f}")
    for count in 5_000, 50_000:
        path = executed(folder, count)
        with tempfile.TemporaryDirectory(dir=folder) as out:
            cost = measure(cstrace, "export", "--format", "snapshot", path, "-o", out, runs=1)
        row("export --format snapshot", f"{count:,}", f"{path.stat().st_size / 1e6:.1f}",
            f"{cost.wall_seconds:.2f}", f"{cost.peak_mib:.0f}")


def densest(cstrace: Path, folder: Path) -> None:
    table("Peak MiB for CPUs that spin (report)", "CPUs", "Bytes between syncs", "1 job", "2 jobs",
          "12 jobs")
    for cpus, sync_period in (4, 4096), (16, 4096), (48, 4096), (4, 80_000):
        trace = spin(folder, cpus, sync_period)
        check_count(cstrace, trace)
        costs = (measure(cstrace, *REPORT, "--jobs", jobs, trace.path, runs=LONG_RUNS)
                 for jobs in (1, 2, 12))
        row(str(cpus), f"{sync_period:,}", *(f"{cost.peak_mib:.0f}" for cost in costs))


TABLES = {
    "generated": compare, "real": compare_real, "size": scale, "seek": seek, "sideband": sideband,
    "growth": growth, "dense": densest}


def describe_machine(cstrace: Path) -> None:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = (subprocess.check_output([program, "--version"], text=True).splitlines()[-1]
                for program in (cstrace, Path("perf")))
    print(f"{model[1] if model else platform.machine()}, {os.cpu_count()} CPUs;",
          "; ".join(versions))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cstrace", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=TABLES, default=TABLES, help="these tables")
    options = parser.parse_args()
    cstrace = options.cstrace.resolve()
    options.folder.mkdir(parents=True, exist_ok=True)
    describe_machine(cstrace)
    for name in options.only:
        TABLES[name](cstrace, options.folder)


if __name__ == "__main__":
    main()
