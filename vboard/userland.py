"""Provides the guest's programs and libraries: BusyBox, perf, and the C and C++ runtimes."""
import re
import shutil
from pathlib import Path

from vboard import cache, debian
from vboard.host import CROSS, BoardError, say, tool

PACKAGES = ["busybox-static", "linux-perf", "libstdc++6"]
PROGRAMS = ["bin/busybox", "usr/bin/perf"]
RUNTIMES = ["libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1",
            "libgcc_s.so.1", "libstdc++.so.6"]
LIBRARIES = "lib/aarch64-linux-gnu"
LOADER = "ld-linux-aarch64.so.1"


def _needed(file: Path) -> list[str]:
    return re.findall(r"\(NEEDED\).*\[(.*)\]", tool(f"{CROSS}readelf", "-d", file))


def _copy_libraries(names: list[str], unpacked: Path, root: Path) -> None:
    for name in names:
        copy = root / LIBRARIES / name
        if copy.exists():
            continue
        found = [file for file in (unpacked / LIBRARIES / name, unpacked / "usr" / LIBRARIES / name)
                 if file.exists()]
        if not found:
            raise BoardError(f"none of the guest's packages holds {name}")
        shutil.copy(found[0], copy)
        _copy_libraries(_needed(copy), unpacked, root)


def _fill(root: Path) -> None:
    say("downloading the guest's programs (about 30 MB, once)")
    unpacked = root / "unpacked"
    debian.unpack(debian.with_dependencies(PACKAGES), unpacked)
    (root / LIBRARIES).mkdir(parents=True)
    for program in PROGRAMS:
        (root / program).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(unpacked / program, root / program)
        _copy_libraries(_needed(root / program), unpacked, root)
    _copy_libraries(RUNTIMES, unpacked, root)
    (root / "lib" / LOADER).symlink_to(f"{Path(LIBRARIES).name}/{LOADER}")
    shutil.rmtree(unpacked)


def ssh_server() -> Path:
    """A folder with OpenSSH's sshd, and in `LIBRARIES` all that it needs."""
    def fill(folder: Path) -> None:
        say("downloading an ssh server for the guest (about 15 MB, once)")
        unpacked = folder / "unpacked"
        libraries = [name for name in debian.with_dependencies(["openssh-server"])
                     if "lib" in name]
        debian.unpack(["openssh-server", *libraries], unpacked)
        (folder / LIBRARIES).mkdir(parents=True)
        shutil.copy(unpacked / "usr/sbin/sshd", folder)
        _copy_libraries(_needed(folder / "sshd"), unpacked, folder)
        shutil.rmtree(unpacked)

    return cache.entry("ssh-server", ["openssh-server"], fill)


def root() -> Path:
    """A folder with these files at the paths that they have in the guest."""
    return cache.entry("userland", PACKAGES + PROGRAMS + RUNTIMES, _fill)
