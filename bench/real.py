"""Records Debian's programs on the virtual board. Run as: python3 -m bench.real FOLDER"""
import argparse
import subprocess
import tempfile
from pathlib import Path

from vboard import cache, debian
from vboard.host import ROOT

PACKAGES = ["sqlite3", "python3.11-minimal"]

SQL = """create table t(a integer primary key, b text, c int);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 3000)
insert into t select i, 'name' || (i * 7919 % 1000), i * 31 % 97 from n;
""" + "".join(f"select count(*), sum(c) from t where b = 'name{k * 37}';\n" for k in range(20))
PYTHON = "keep = []\nfor i in range(150):\n    keep.append([{'k': [j]} for j in range(40)])\n"

COMMANDS = {"sqlite3": "sqlite3 :memory: '.read /share/scan.sql'",
            "python": "python3.11 -S /share/loop.py"}

JOB = """set -e
root=/share/root
export LD_LIBRARY_PATH=/lib/aarch64-linux-gnu:$root/usr/lib/aarch64-linux-gnu
export LD_LIBRARY_PATH=$LD_LIBRARY_PATH:$root/lib/aarch64-linux-gnu PATH=/tmp:$PATH HOME=/tmp
export PYTHONHOME=$root/usr PYTHONDONTWRITEBYTECODE=1 PYTHONHASHSEED=0
cp $root/usr/bin/sqlite3 $root/usr/bin/python3.11 /tmp
"""
RECORD = """cstrace record --pause-to-drain -o /tmp/{name}.data -- {command} >/dev/null
mv /tmp/{name}.data /share
"""


def record(folder: Path) -> dict[str, Path]:
    """The recordings by name. Those that are already in `folder` are used again."""
    paths = {name: folder / f"{name}.data" for name in COMMANDS}
    if all(path.exists() for path in paths.values()):
        return paths
    root = cache.entry("bench", PACKAGES,
                       lambda into: debian.unpack(debian.with_dependencies(PACKAGES), into))
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        share = Path(scratch)
        subprocess.run(["cp", "-a", root, share / "root"], check=True)
        (share / "scan.sql").write_text(SQL)
        (share / "loop.py").write_text(PYTHON)
        (share / "job").write_text(JOB + "".join(RECORD.format(name=name, command=command)
                                                 for name, command in COMMANDS.items()))
        subprocess.run([ROOT / "vboard/run", "--timeout", "600", share / "job", share], check=True)
        for path in paths.values():
            (share / path.name).rename(path)
    return paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for path in record(parser.parse_args().folder).values():
        print(path)


if __name__ == "__main__":
    main()
