"""Describes a layout as device-tree source, the way mainline or NVIDIA's L4T 4.9 does."""
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from vboard.host import BoardError
from vboard.layout import Device, Layout, Link

STYLES = ("mainline", "l4t")
COMPATIBLE = {"etm": "etm4x", "etm3": "etm3x", "etf": "tmc", "etr": "tmc", "tpiu": "tpiu"}
COMPATIBLE_BY_STYLE = {
    "mainline": {"funnel": "dynamic-funnel", "replicator": "static-replicator",
                 "merge": "static-funnel"},
    "l4t": {"funnel": "funnel", "replicator": "replicator"},
}
WITHOUT_REGISTERS = ("replicator", "merge")
CELLS = "#address-cells = <1>; #size-cells = <0>;"
CLOCK = ('trace_clock: trace-clock { compatible = "fixed-clock"; #clock-cells = <0>; '
         "clock-frequency = <24000000>; };")

Inputs = dict[int, list[str]]  # for each input port, the labels of the outputs that lead to it


def _inputs(name: str, devices: Collection[Device]) -> Inputs:
    inputs = defaultdict(list)
    for device in devices:
        for index, link in enumerate(device.outputs):
            if link.target == name:
                inputs[link.port].append(f"{device.name}_out{index}")
    return dict(sorted(inputs.items()))


def _separate_shared_inputs(devices: list[Device]) -> list[Device]:
    """Mainline allows one source an input, so several go through a funnel without registers."""
    links = [link for device in devices for link in device.outputs]
    merges = {link: Device(f"{link.target}_merge{link.port}", "merge", 0, (link,))
              for link in links if links.count(link) > 1}
    ports = {link: iter(range(len(links))) for link in merges}

    def reroute(link: Link) -> Link:
        return Link(merges[link].name, next(ports[link])) if link in merges else link

    rerouted = [replace(device, outputs=tuple(map(reroute, device.outputs))) for device in devices]
    return rerouted + list(merges.values())


def _output(device: Device, index: int) -> str:
    link = device.outputs[index]
    return (f"{device.name}_out{index}: endpoint {{ "
            f"remote-endpoint = <&{link.target}_in{link.port}>; }};")


def _ports(node: str, ports: list[tuple[int, int, str]]) -> str:
    """A node of ports, each given as its unit address, hardware number and endpoint."""
    body = " ".join(f"port@{unit} {{ reg = <{number}>; {endpoint} }};"
                    for unit, number, endpoint in ports)
    return f"{node} {{ {CELLS} {body} }};" if ports else ""


def _mainline_graph(device: Device, inputs: Inputs) -> str:
    ins = [(port, port, f"{device.name}_in{port}: endpoint {{ remote-endpoint = <&{source}>; }};")
           for port, (source,) in inputs.items()]
    outs = [(index, index, _output(device, index)) for index in range(len(device.outputs))]
    return _ports("in-ports", ins) + _ports("out-ports", outs)


def _l4t_input(device: Device, port: int, sources: list[str]) -> str:
    """NVIDIA numbers the remotes of a shared input, and misspells the TPIU's endpoint."""
    node = "enpoint@0" if device.kind == "tpiu" else "endpoint"
    remotes = " ".join(f"remote-endpoint{index if len(sources) > 1 else ''} = <&{source}>;"
                       for index, source in enumerate(sources))
    return f"{device.name}_in{port}: {node} {{ slave-mode; {remotes} }};"


def _l4t_graph(device: Device, inputs: Inputs) -> str:
    """Both directions share one node, and inputs below the last one used lead nowhere."""
    ports = [(index, _output(device, index)) for index in range(len(device.outputs))]
    ports += [(port, _l4t_input(device, port, inputs.get(port, [])))
              for port in range(max(inputs, default=-1) + 1)]
    return _ports("ports", [(unit, *port) for unit, port in enumerate(ports)])


def _node_name(device: Device, style: str) -> str:
    if style == "mainline":
        if device.kind in WITHOUT_REGISTERS:
            return device.name.replace("_", "-")
        return f"{device.kind}@{device.address:x}"
    if device.kind == "replicator":
        return f"{device.name}@{device.address:#x}"
    return f"{'ptm' if device.kind == 'etm' else device.name}@{device.address:x}"


def _node(device: Device, inputs: Inputs, style: str, enabled: bool) -> str:
    compatible = (COMPATIBLE | COMPATIBLE_BY_STYLE[style])[device.kind]
    primecell = "" if device.kind in WITHOUT_REGISTERS else ', "arm,primecell"'
    lines = [f'compatible = "arm,coresight-{compatible}"{primecell};',
             f'status = "{"okay" if enabled else "disabled"}";']
    if primecell or style == "l4t":
        lines.append(f"reg = <0 {device.address:#x} 0 0x1000>;")
        lines.append('clocks = <&trace_clock>; clock-names = "apb_pclk";')
    if device.kind == "etm":
        lines.append(f"cpu = <&{{/cpus/cpu@{device.cpu}}}>;")
    if device.scatter_gather:
        lines.append("arm,scatter-gather;")
    if device.kind == "etf" and style == "l4t":
        lines.append("coresight-default-sink;")
    lines.append((_l4t_graph if style == "l4t" else _mainline_graph)(device, inputs))
    return f"{device.name}: {_node_name(device, style)} {{ {' '.join(lines)} }};"


def source(layout: Layout, style: str, disabled: Collection[str], unlinked: Collection[str]) -> str:
    """Source to append to QEMU's own tree. Each node's label is its name in the layout.

    The `disabled` devices get that status, and the `unlinked` ones lose their outputs.
    """
    for name in *disabled, *unlinked:
        if name not in layout.devices:
            raise BoardError(f"the layout has no '{name}', only {', '.join(layout.devices)}")
    devices = [replace(device, outputs=()) if device.name in unlinked else device
               for device in layout.devices.values()]
    if style == "mainline":
        devices = _separate_shared_inputs(devices)
    nodes = [_node(device, _inputs(device.name, devices), style, device.name not in disabled)
             for device in devices]
    return "\n".join(["/ {", CLOCK, *nodes, "};", ""])
