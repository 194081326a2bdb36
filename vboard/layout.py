"""Reads a board's description, from which both the device tree and the model's wiring come."""
import configparser
from dataclasses import dataclass, replace
from pathlib import Path

from vboard.host import HERE, BoardError

# Register windows must be RAM for the model to reach them. They lie in the top of it, which is
# kept from the kernel, at this base plus the address in the description.
WINDOW_BASE = 0x7000_0000
ADDRESSES = range(0x800_0000, 0x1000_0000, 0x1000)
MAX_CPUS = 8
KINDS = ("etm", "funnel", "replicator", "etf", "etr", "tpiu", "etm3")
KEYS = ("kind", "address", "outputs", "cpu", "size", "tree", "bandwidth", "scatter-gather")
UNMODELLED_KINDS = ("etm3",)  # no arm64 driver binds it, so it need only be in the tree


@dataclass(frozen=True)
class Link:
    target: str
    port: int


@dataclass(frozen=True)
class Device:
    name: str
    kind: str
    address: int
    outputs: tuple[Link, ...] = ()
    cpu: int = 0
    size: int = 0
    tree: str = ""  # the only style of tree that has it
    bandwidth: int = 0
    scatter_gather: bool = False


@dataclass(frozen=True)
class Layout:
    cpus: int
    devices: dict[str, Device]

    def in_tree(self, tree: str) -> "Layout":
        kept = {name: device for name, device in self.devices.items() if device.tree in ("", tree)}
        return Layout(self.cpus, {
            name: replace(device, outputs=tuple(o for o in device.outputs if o.target in kept))
            for name, device in kept.items()})

    def model_arguments(self) -> list[str]:
        modelled = [d for d in self.devices.values() if d.kind not in UNMODELLED_KINDS]
        devices = [f"device={d.kind}:{d.address:x}:{d.size or d.cpu or int(d.scatter_gather)}"
                   for d in modelled]
        links = [f"link={d.address:x}:{self.devices[link.target].address:x}:{link.port}"
                 for d in modelled for link in d.outputs]
        limits = [f"bandwidth={d.address:x}:{d.bandwidth}" for d in modelled if d.bandwidth]
        return devices + links + limits


def _read_link(text: str, names: list[str]) -> Link:
    target, _, port = text.partition(":")
    if target not in names:
        raise ValueError(f"there is no device '{target}'")
    return Link(target, int(port or 0))


def _read_device(section: configparser.SectionProxy, names: list[str], cpus: int) -> Device:
    for key in section:
        if key not in KEYS:
            raise ValueError(f"there is no key '{key}'")
    kind, address = section["kind"], int(section["address"], 0)
    if kind not in KINDS:
        raise ValueError(f"the kind must be one of {', '.join(KINDS)}")
    if address not in ADDRESSES:
        raise ValueError(f"the address must be a page from {ADDRESSES[0]:#x} to {ADDRESSES[-1]:#x}")
    cpu = int(section["cpu"]) if kind == "etm" else 0
    if cpu not in range(cpus):
        raise ValueError(f"there is no CPU {cpu}")
    outputs = tuple(_read_link(word, names) for word in section.get("outputs", "").split())
    size = int(section["size"], 0) if kind == "etf" else 0
    return Device(section.name, kind, WINDOW_BASE + address, outputs, cpu, size,
                  section.get("tree", ""), section.getint("bandwidth", 0) if kind == "etm" else 0,
                  kind == "etr" and section.getboolean("scatter-gather", False))


def _check_wiring(device: Device, devices: dict[str, Device]) -> None:
    for other in devices.values():
        if other is not device and other.address == device.address:
            raise ValueError(f"[{other.name}] has the same address")
    reached = {device.name}
    for _ in devices:
        reached = {link.target for name in reached for link in devices[name].outputs}
        if device.name in reached:
            raise ValueError("its outputs lead back to it")


def builtin_names() -> list[str]:
    return sorted(file.stem for file in (HERE / "layouts").glob("*.ini"))


def load(name: str) -> Layout:
    """Reads the layout with this name in layouts/, or else the file at this path."""
    path = HERE / f"layouts/{name}.ini" if name in builtin_names() else Path(name)
    if not path.is_file():
        raise BoardError(f"no layout '{name}': give a file, or one of {', '.join(builtin_names())}")
    parser = configparser.ConfigParser()
    section, devices = "board", {}
    try:
        parser.read(path)
        cpus = int(parser[section]["cpus"])
        if not 1 <= cpus <= MAX_CPUS:
            raise ValueError(f"cpus must be from 1 to {MAX_CPUS}")
        names = [name for name in parser.sections() if name != "board"]
        for section in names:
            devices[section] = _read_device(parser[section], names, cpus)
        for section in names:
            _check_wiring(devices[section], devices)
    except KeyError as key:
        raise BoardError(f"{path}: [{section}]: {key} is missing") from None
    except (ValueError, configparser.Error) as error:
        raise BoardError(f"{path}: [{section}]: {error}") from None
    return Layout(cpus, devices)
