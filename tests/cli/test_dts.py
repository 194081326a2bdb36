"""The overlays and the kernel fragments, against the trees, bindings and options of Linux 6.1."""
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.command import ROOT

sys.path.append(str(ROOT))

from vboard import cache  # noqa: E402

SOURCE = Path("/usr/src/linux-source-6.1.tar.xz")
TREES = "arch/arm64/boot/dts/nvidia"
BINDINGS = "Documentation/devicetree/bindings/arm"
NEEDED = [TREES, "include/dt-bindings", "include/uapi/linux/input-event-codes.h",
          f"{BINDINGS}/arm,coresight-*", f"{BINDINGS}/primecell.yaml", "*Kconfig*"]
BOARDS = ["tegra186-p2771-0000", "tegra186-p3509-0000+p3636-0001"]  # the TX2 and the TX2 NX
MAINLINE = ROOT / "build/dts/jetson-tx2-mainline-coresight.dtbo"
L4T = ROOT / "build/dts/jetson-tx2-l4t-etr-16m.dtbo"


def run(*command, text=None):
    done = subprocess.run(list(map(str, command)), input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


class Tree:
    """A compiled device tree, with an overlay applied if there is one."""

    def __init__(self, source, overlay, folder):
        self.path = folder / ("applied.dtb" if overlay else "base.dtb")
        run("dtc", "-q", "-@", "-I", "dts", "-o", folder / "base.dtb", text=source)
        if overlay:
            run("fdtoverlay", "-i", folder / "base.dtb", "-o", self.path, overlay)

    def cells(self, node, name):
        return [int(cell) for cell in run("fdtget", "-tu", self.path, node, name).stdout.split()]

    def children(self, node):
        names = run("fdtget", "-l", self.path, node or "/").stdout.split()
        return [f"{node}/{name}" for name in names]

    def handle(self, node):
        return self.cells(node, "phandle")[0]

    def endpoints(self, device, direction):
        ports = [node for node in self.children(device) if node.endswith(f"/{direction}-ports")]
        return [f"{port}/endpoint" for node in ports for port in self.children(node)]


@pytest.fixture(scope="module")
def linux():
    def unpack(folder):
        run("tar", "-xf", SOURCE, "-C", folder, "--strip-components=1", "--no-same-owner",
            "--use-compress-program=xz -T0", "--wildcards",
            *(f"linux-source-6.1/{pattern}" for pattern in NEEDED))

    return cache.entry("linux-trees", [str(SOURCE.stat().st_size), *NEEDED], unpack)


def preprocess(linux, text):
    return run("cpp", "-nostdinc", "-undef", "-P", "-D__DTS__", "-x", "assembler-with-cpp",
               "-I", linux / "include", "-I", linux / TREES, text=text).stdout


def apply_mainline(linux, board, folder):
    return Tree(preprocess(linux, f'#include "{board}.dts"'), MAINLINE, folder)


@pytest.fixture(scope="module")
def tx2(linux, tmp_path_factory):
    return apply_mainline(linux, BOARDS[0], tmp_path_factory.mktemp("tx2"))


@pytest.fixture(scope="module")
def complaints(linux, tmp_path_factory):
    """complaints(PATH) is what the kernel's CoreSight bindings say of a compiled tree."""
    schema = tmp_path_factory.mktemp("schema") / "schema.json"
    run("dt-mk-schema", "-j", "-o", schema, linux / BINDINGS)

    def validate(path):
        done = run("dt-validate", "-l", "coresight", "-s", schema, path)
        return [line.split(": ", 1)[1] for line in (done.stdout + done.stderr).splitlines()
                if line.startswith(str(path))]

    return validate


@pytest.mark.parametrize("board", BOARDS)
def test_each_etm_belongs_to_its_a57(linux, board, tmp_path):
    tree = apply_mainline(linux, board, tmp_path)
    for address, cpu in {0x9840000: 2, 0x9940000: 3, 0x9a40000: 4, 0x9b40000: 5}.items():
        assert tree.cells(f"/etm@{address:x}", "reg") == [0, address, 0, 0x1000]
        assert tree.cells(f"/etm@{address:x}", "cpu") == [tree.handle(f"/cpus/cpu@{cpu}")]


def test_the_links_are_nvidias_and_each_is_stated_at_both_ends(tx2):
    devices = [node for node in tx2.children("")
               if re.match("/(etm|funnel|etf|replicator|etr|tpiu)", node)]
    inputs = {tx2.handle(end): end for device in devices for end in tx2.endpoints(device, "in")}
    links = set()
    for device in devices:
        for output in tx2.endpoints(device, "out"):
            far_end = inputs.pop(tx2.cells(output, "remote-endpoint")[0])
            assert tx2.cells(far_end, "remote-endpoint") == [tx2.handle(output)]
            _, target, _, port, _ = far_end.split("/")
            links.add(f"{device[1:]} {target} {port}")
    assert not inputs
    assert links == {
        "etm@9840000 funnel-a57 port@0", "etm@9940000 funnel-a57 port@1",
        "etm@9a40000 funnel-a57 port@2", "etm@9b40000 funnel-a57 port@3",
        "funnel-a57 funnel@9010000 port@1", "funnel@9010000 funnel@8010000 port",
        "funnel@8010000 etf@8030000 port", "etf@8030000 replicator port",
        "replicator etr@8050000 port", "replicator tpiu@8060000 port"}


def test_the_plain_numbers_equal_the_kernels_macros(linux, tx2):
    clock, read, write, stream = (int(word, 0) for word in preprocess(linux, """
        #include <dt-bindings/clock/tegra186-clock.h>
        #include <dt-bindings/memory/tegra186-mc.h>
        TEGRA186_CLK_DBGAPB TEGRA186_MEMORY_CLIENT_ETRR TEGRA186_MEMORY_CLIENT_ETRW TEGRA186_SID_ETR
        """).split())
    clocks = [tx2.cells(node, "clocks") for node in tx2.children("")
              if re.match("/(etm|funnel|etf|etr|tpiu)@", node)]
    assert clocks == [[tx2.handle("/bpmp"), clock]] * 9
    assert tx2.cells("/etr@8050000", "interconnects")[1::3] == [read, write]
    assert tx2.cells("/etr@8050000", "iommus") == [tx2.handle("/iommu@12000000"), stream]


def test_the_bindings_accept_all_but_the_etrs_interconnects(tx2, complaints):
    """Tegra's memory controller needs them, and the generic TMC binding does not list them."""
    assert complaints(tx2.path) == ["etr@8050000: Unevaluated properties are not allowed "
                                    "('interconnect-names', 'interconnects' were unexpected)"]


def test_the_bindings_would_refuse_a_wrong_overlay(tx2, complaints, tmp_path):
    wrong = shutil.copy(tx2.path, tmp_path / "wrong.dtb")
    run("fdtput", "-d", wrong, "/etm@9940000", "cpu")
    assert "etm@9940000: 'cpu' is a required property" in complaints(wrong)


def test_the_l4t_overlay_enlarges_an_etr_that_has_no_label(tmp_path):
    tree = Tree('/dts-v1/; / { etr@8050000 { status = "okay"; }; };', L4T, tmp_path)
    assert tree.cells("/etr@8050000", "arm,buffer-size") == [16 << 20]


def test_the_nanos_nodes_lead_each_cpu_to_the_etr(linux, tmp_path):
    source = preprocess(linux, f'''#include "tegra210-p3450-0000.dts"
                                   #include "{ROOT}/configs/jetson-nano/coresight.dtsi"''')
    tree = Tree(source, None, tmp_path)
    ends = {tree.handle(f"{port}/endpoint"): f"{port}/endpoint" for node in tree.children("")
            if re.match("/(etm|funnel|etf|replicator|etr)", node)
            for port in tree.children(f"{node}/ports")}
    far = {end: ends[tree.cells(end, "remote-endpoint")[0]] for end in ends.values()}
    assert all(far[far[end]] == end for end in far)
    for cpu in range(4):
        path = [f"/etm@73{4 + cpu}40000"]
        assert tree.cells(path[0], "cpu") == [tree.handle(f"/cpus/cpu@{cpu}")]
        assert tree.cells(far[f"{path[0]}/ports/port@0/endpoint"][:-len("/endpoint")],
                          "reg") == [cpu]
        for _ in range(5):
            path.append("/" + far[f"{path[-1]}/ports/port@0/endpoint"].split("/")[1])
        assert path[1:] == ["/funnel@73010000", "/funnel@72010000", "/etf@72030000",
                            "/replicator", "/etr@72050000"]


@pytest.mark.parametrize("name", ["tx2/kernel-l4t", "tx2/kernel-mainline", "nano/kernel-l4t",
                                  "orin/kernel-l4t"])
def test_the_fragments_name_real_options(linux, name):
    known = run("grep", "-rhE", "--include=Kconfig*", "^(menu)?config ", linux).stdout.split()
    lines = (ROOT / f"configs/jetson-{name}.config").read_text().splitlines()
    options = {re.fullmatch(r"CONFIG_(\w+)=y", line)[1] for line in lines if line[0] != "#"}
    assert {"CORESIGHT_SOURCE_ETM4X", "PID_IN_CONTEXTIDR"} <= options <= set(known)
