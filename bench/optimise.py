"""Rebuilds a real program by its own trace, in three ways.

Run as: python3 -m bench.optimise CSTRACE

The program is zlib's example `enough`, from Debian's zlib1g-dev. It is single-stepped under QEMU,
which gives both the trace and the counts.
"""
import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.tracegen.emulate import ROOT

sys.path.append(str(ROOT / "tests"))
from support.assembly import Program  # type: ignore[import]  # noqa: E402
from support.emulated import executed  # type: ignore[import]  # noqa: E402
from support.encoder import encode  # type: ignore[import]  # noqa: E402
from support.perf_data import one_thread  # type: ignore[import]  # noqa: E402

SOURCE = "/usr/share/doc/zlib1g-dev/examples/enough.c"
TRAINING, TRIAL = ("24", "5", "9"), ("28", "6", "10")
GCC = f"aarch64-linux-gnu-gcc -O2 -g -static {SOURCE}"
CLANG = f"clang-19 --target=aarch64-linux-gnu -O2 -g -fdebug-info-for-profiling -static {SOURCE}"
LLVM = "/usr/lib/llvm-19/bin"

# For each format: how `app` is built, and how `better` is made from `profile`.
RECIPES = {
    "afdo": (GCC, f"{GCC} -fauto-profile=profile -o better"),
    "llvm-profgen": (
        CLANG,
        f"{LLVM}/llvm-profgen --binary=app --unsymbolized-profile=profile --output=app.prof && "
        f"{CLANG} -fprofile-sample-use=app.prof -o better"),
    "bolt": (f"{GCC} -Wl,-q",
             f"{LLVM}/perf2bolt --pa -p profile -o app.fdata app && {LLVM}/llvm-bolt app -o better "
             "--data=app.fdata --reorder-blocks=ext-tsp --relocs=0 --funcs=main,count.*,examine.*"),
}


def counts(path: Path) -> tuple[int, int]:
    """Of instructions and taken branches."""
    addresses = executed(Program.load(path), *TRIAL)
    return len(addresses), sum(after != before + 4
                               for before, after in zip(addresses, addresses[1:]))


def measure(cstrace: Path, form: str, folder: Path) -> None:
    build, rebuild = RECIPES[form]
    subprocess.run(f"{build} -o app", shell=True, cwd=folder, check=True)
    program = Program.load(folder / "app")
    recording = one_thread(folder, program, encode(program, executed(program, *TRAINING)))
    subprocess.run([cstrace, "export", recording, "--format", form, "-o", folder / "profile"],
                   check=True, stderr=subprocess.DEVNULL)
    subprocess.run(rebuild, shell=True, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    changes = (f"{before:,} | {after / before - 1:+.1%}"
               for before, after in zip(counts(folder / "app"), counts(folder / "better")))
    print(f"| `{form}` | {' | '.join(changes)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cstrace", type=Path)
    cstrace = parser.parse_args().cstrace.resolve()
    print("| Format | Instructions | Change | Taken branches | Change |\n|---|---|---|---|---|")
    for form in RECIPES:
        with tempfile.TemporaryDirectory() as folder:
            measure(cstrace, form, Path(folder))


if __name__ == "__main__":
    main()
