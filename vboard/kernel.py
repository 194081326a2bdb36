"""Provides Debian's arm64 kernels, with the modules that the board needs."""
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from vboard import cache, debian
from vboard.host import CROSS, BoardError, say, tool

DEFAULT = "6.1"
# For each series, the package that depends on its newest image.
SERIES = {"6.1": "linux-image-arm64", "6.12": "linux-image-6.12-arm64"}
# In the order of loading.
BOOT_MODULES = ["virtio_mmio", "virtio_console", "netfs", "fscache", "9pnet", "9pnet_virtio", "9p"]
CORESIGHT_MODULES = ["configfs", "coresight", "coresight-funnel", "coresight-replicator",
                     "coresight-tmc", "coresight-etm4x"]
SPARE_MODULES = ["dummy"]  # not loaded: something harmless for a job to load and trace
MODULES = BOOT_MODULES + CORESIGHT_MODULES + SPARE_MODULES
TMC_KBUILD = """obj-m := coresight-tmc.o
coresight-tmc-y := coresight-tmc-core.o coresight-tmc-etf.o coresight-tmc-etr.o
"""


def _fetch_driver_source(scratch: Path) -> Path:
    source = f"linux-source-{DEFAULT}"
    debian.unpack([source], scratch / "source")
    (scratch / "tmc").mkdir()
    tool("tar", "-xf", scratch / f"source/usr/src/{source}.tar.xz", "-C", scratch / "tmc",
         "--use-compress-program=xz -T0", "--strip-components=4", "--no-same-owner",
         f"{source}/drivers/hwtracing/coresight")
    return scratch / "tmc"


def _fetch_binaries(scratch: Path) -> None:
    image = debian.dependency(SERIES[DEFAULT], "linux-image-")
    headers = image.replace("image", "headers")
    debian.unpack([image], scratch / "image",
                  ["./boot/*", *(f"*/{name}.ko" for name in MODULES if name != "coresight-tmc")])
    debian.unpack([headers, headers.replace("arm64", "common"),
                   f"linux-kbuild-{DEFAULT}:{debian.host_architecture()}"], scratch / "headers")


def _build_tmc(source: Path, scratch: Path) -> None:
    """Debian leaves this one driver out, so it is built from Debian's unmodified source."""
    headers, = (scratch / "headers/usr/src").glob("linux-headers-*-arm64")
    common, = (scratch / "headers/usr/src").glob("linux-headers-*-common")
    (headers / "Makefile").write_text(f"include {common}/Makefile\n")
    (source / "Kbuild").write_text(TMC_KBUILD)
    tool("env", "-u", "MAKEFLAGS", "make", "-s", f"-j{os.cpu_count()}", "-C", headers,
         f"M={source}", "ARCH=arm64", f"CROSS_COMPILE={CROSS}",
         f"KCFLAGS=-ffile-prefix-map={scratch}/=", "modules")
    tool(f"{CROSS}strip", "-g", source / "coresight-tmc.ko")


def _fetch_and_build(scratch: Path) -> list[Path]:
    say("downloading Debian's arm64 kernel and its source (about 210 MB, once)")
    with ThreadPoolExecutor() as pool:
        source = pool.submit(_fetch_driver_source, scratch)
        _fetch_binaries(scratch)
    say("building the kernel's TMC driver")
    _build_tmc(source.result(), scratch)
    return [*scratch.glob("image/**/*.ko"), scratch / "tmc/coresight-tmc.ko"]


def _fetch_complete(series: str, scratch: Path) -> list[Path]:
    """A later kernel has every driver, built in or as a compressed module."""
    say(f"downloading Debian's arm64 Linux {series} (about 90 MB, once)")
    debian.unpack([debian.dependency(SERIES[series], "linux-image-")], scratch / "image")
    tool("xz", "-d", *(file for name in MODULES for file in scratch.rglob(f"{name}.ko.xz")))
    return list(scratch.rglob("*.ko"))


def stock(series: str) -> Path:
    """The kernel's Image. Beside it are `config` and the folder `modules`."""
    def fill(folder: Path) -> None:
        scratch = folder / "scratch"
        (folder / "modules").mkdir()
        for module in (_fetch_and_build(scratch) if series == DEFAULT
                       else _fetch_complete(series, scratch)):
            module.rename(folder / "modules" / module.name)
        next(scratch.glob("image/boot/vmlinuz-*")).rename(folder / "Image")
        next(scratch.glob("image/boot/config-*")).rename(folder / "config")
        shutil.rmtree(scratch)

    return cache.entry("kernel", [series, *MODULES], fill) / "Image"


def find(name: str) -> Path:
    """One of Debian's by its series, or else the image at this path."""
    if name in SERIES:
        return stock(name)
    if not Path(name).is_file():
        raise BoardError(f"there is no kernel image {name}: give a file, or {' or '.join(SERIES)}")
    return Path(name).resolve()
