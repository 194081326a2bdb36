"""Turns a choice of board into the files and the command line that QEMU needs."""
from dataclasses import dataclass
from pathlib import Path

from vboard import cache, devicetree, initrd, kernel, layout, plugin
from vboard.host import tool

PROGRAM = "qemu-system-aarch64"
RAM_SIZE = 1 << 30
KERNEL_ARGUMENTS = [
    "console=ttyAMA0", "quiet", "panic=-1", "oops=panic",
    "mem=896M",  # the rest holds the register windows
    "cryptomgr.notests",
]
UNHARDENED = ["nokaslr", "mitigations=off"]


@dataclass(frozen=True)
class Config:
    kernel: str = kernel.DEFAULT  # a series of Debian's, or an image's path
    tree: str = "mainline"
    layout: str = "tx2"
    parallel: bool = False  # a host thread for each guest CPU
    el2: bool = False  # CPUs with VHE, and the kernel at EL2
    hardened: bool = False  # KASLR, and so KPTI, as distributions boot
    append: str = ""  # further kernel arguments
    # Ways to break the board.
    disable: tuple[str, ...] = ()
    unlink: tuple[str, ...] = ()
    without_modules: tuple[str, ...] = ()
    tree_source: str = ""  # appended to the device tree's source

    def is_resumable(self) -> bool:
        """Whether it is likely to be asked for again. Saving loses QEMU's EL2 timers."""
        return self == Config(self.kernel, self.tree, self.layout, self.parallel,
                              hardened=self.hardened)


def _machine(cpus: int, el2: bool) -> list[str]:
    kind = ["virt,virtualization=on", "cortex-a76"] if el2 else ["virt", "cortex-a57"]
    return [PROGRAM, "-M", kind[0], "-cpu", kind[1], "-smp", str(cpus),
            "-m", f"{RAM_SIZE}B", "-nodefaults", "-nic", "none", "-display", "none"]


def _compile_tree(machine: list[str], source: str) -> Path:
    def fill(folder: Path) -> None:
        tool(*machine, "-M", "dumpdtb=virt.dtb", cwd=folder)
        base = tool("dtc", "-q", "-O", "dts", folder / "virt.dtb")
        (folder / "virt.dtb").unlink()
        tool("dtc", "-q", "-I", "dts", "-o", folder / "board.dtb", text=base + source)

    return cache.entry("tree", [*machine, source], fill) / "board.dtb"


@dataclass(frozen=True)
class Parts:
    """Everything that decides the state in which a board comes up."""
    machine: tuple[str, ...]
    model: Path
    wiring: tuple[str, ...]
    kernel: Path
    tree: Path
    initrd: Path
    append: str


def prepare(config: Config) -> Parts:
    image = kernel.find(str(config.kernel))
    board = layout.load(config.layout).in_tree(config.tree)
    source = devicetree.source(board, config.tree, config.disable, config.unlink)
    machine = _machine(board.cpus, config.el2)
    return Parts(tuple(machine), plugin.build(),
                 (f"level={2 if config.el2 else 1}", *board.model_arguments()), image,
                 _compile_tree(machine, source + config.tree_source),
                 initrd.build(image, config.without_modules),
                 " ".join([*KERNEL_ARGUMENTS, *([] if config.hardened else UNHARDENED),
                           config.append]))


def escape(path: Path) -> str:
    return str(path).replace(",", ",,")


def command(parts: Parts, parallel: bool, ram: int) -> list[str]:
    """The board without its ties to the host. `ram` is a file descriptor."""
    return [
        *parts.machine, "-no-reboot",
        "-accel", f"tcg,thread={'multi' if parallel else 'single'}",
        "-object", f"memory-backend-file,id=ram,size={RAM_SIZE},mem-path=/dev/fd/{ram},share=on",
        "-M", "memory-backend=ram",
        "-plugin", ",".join([escape(parts.model), f"ram={ram}", *parts.wiring]),
        "-kernel", str(parts.kernel), "-dtb", str(parts.tree), "-initrd", str(parts.initrd),
        "-append", parts.append,
    ]
