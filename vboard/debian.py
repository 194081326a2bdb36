"""Fetches Debian's arm64 packages into a private folder, leaving the host's dpkg state alone."""
import getpass
import shlex
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from vboard import cache
from vboard.host import BoardError, say, tool

# Debian drops superseded packages, so older lists may name files that are gone.
LISTS_FRESH_SECONDS = 3600


def host_architecture() -> str:
    return tool("dpkg", "--print-architecture").strip()


def _apt(program: str, *arguments: str, cwd: Path | None = None) -> str:
    state = cache.folder() / "apt"
    options = [
        "APT::Architecture=arm64", "APT::Architectures::=arm64",
        f"APT::Architectures::={host_architecture()}", "Acquire::Languages=none",
        f"APT::Sandbox::User={getpass.getuser()}", "Acquire::Retries=3",
        f"Dir::State::Lists={state}/lists", f"Dir::State::status={state}/status",
        f"Dir::Cache={state}", "Dir::Cache::pkgcache=pkgcache.bin",
    ]
    return tool(program, *(f"-o{option}" for option in options), *arguments, cwd=cwd)


def _update_lists() -> None:
    state = cache.folder() / "apt"
    stamp = state / "updated"
    with cache.locked("apt"):
        if stamp.exists() and time.time() - stamp.stat().st_mtime < LISTS_FRESH_SECONDS:
            return
        say("reading Debian's lists of arm64 packages")
        for name in "lists", "archives":
            (state / name / "partial").mkdir(parents=True, exist_ok=True)
        (state / "status").touch()
        _apt("apt-get", "-qq", "--error-on=any", "update")
        stamp.touch()


def dependency(package: str, prefix: str) -> str:
    """The package starting with `prefix` that `package` depends on."""
    _update_lists()
    for line in _apt("apt-cache", "depends", package).splitlines():
        relation, _, name = line.strip().partition(": ")
        if relation == "Depends" and name.startswith(prefix):
            return name
    raise BoardError(f"{package} depends on no {prefix}*: the board needs Debian 12's sources")


def with_dependencies(packages: Iterable[str]) -> list[str]:
    _update_lists()
    plan = _apt("apt-get", "--simulate", "--no-install-recommends", "install", *packages)
    return [line.split()[1] for line in plan.splitlines() if line.startswith("Inst ")]


@contextmanager
def downloaded(packages: Iterable[str]) -> Iterator[list[Path]]:
    """The packages' files, which are deleted afterwards."""
    _update_lists()
    with tempfile.TemporaryDirectory(prefix=".download-", dir=cache.folder()) as scratch:
        _apt("apt-get", "-qq", "download", *packages, cwd=Path(scratch))
        yield sorted(Path(scratch).glob("*.deb"))


def unpack(packages: Iterable[str], into: Path, only: Iterable[str] = ()) -> None:
    """Downloads and unpacks the packages: all their files, or those matching patterns."""
    patterns = shlex.join(only)
    into.mkdir(parents=True, exist_ok=True)
    with downloaded(packages) as files:
        for file in files:
            tool("bash", "-o", "pipefail", "-c",
                 f'dpkg-deb --fsys-tarfile "$0" | tar -x --no-same-owner --wildcards {patterns}',
                 file, cwd=into)


def static_libraries() -> Path:
    """A root folder with the headers and archives that the board's cstrace is built with."""
    packages = ["libarchive-dev", "libelf-dev", "libinih-dev", "libzstd-dev", "liblzma-dev",
                "zlib1g-dev"]

    def fill(folder: Path) -> None:
        say("downloading the arm64 libraries")
        unpack(packages, folder)

    return cache.entry("libraries", packages, fill)
