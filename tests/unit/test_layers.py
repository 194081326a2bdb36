"""Data flows one way: a folder includes only what stands above it, and nothing forms a circle."""
import re
import subprocess
from graphlib import CycleError, TopologicalSorter
from pathlib import PurePath

import pytest

from support.command import ROOT

PRODUCT = ["common", "elf", "capture", "decode", "cli"]
DECODE = [f"decode/{name}" for name in
          "sideband input isa image flow stack kernel walk position profile output debug".split()]
MAY_INCLUDE = {
    "common": ["common"],
    "elf": ["common", "elf"],
    "capture": ["common", "elf", "capture"],
    **{folder: ["common", "elf", *DECODE[:place]] for place, folder in enumerate(DECODE, 1)},
    "library": ["common", "elf", *DECODE],
    "cli/board": ["common", "elf", "capture", "cli"],
    "cli/host": ["common", "elf", *DECODE, "cli"],
}


def includes(folder):
    """Every (file, header that it includes) under the folder."""
    found = [(str(path.relative_to(ROOT)), header) for path in (ROOT / folder).rglob("*.[ch]")
             for header in re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE)]
    assert found
    return found


def circle(pairs, group):
    """Groups of files that include each other in a circle, or None."""
    order = TopologicalSorter()
    for file, header in pairs:
        if group(file) != group(header):
            order.add(group(file), group(header))
    try:
        order.prepare()
    except CycleError as error:
        return error.args[1]
    return None


def module(file):
    return str(PurePath(file).with_suffix(""))


def test_a_circle_through_a_source_file_is_found():
    assert circle([("a.c", "b.h"), ("b.c", "c.h"), ("a.c", "a.h")], module) is None
    assert set(circle([("a.c", "b.h"), ("b.c", "c.h"), ("c.c", "a.h")], module)) == set("abc")


def test_every_folder_of_the_decoder_has_its_place():
    assert {f"decode/{path.name}" for path in (ROOT / "decode").iterdir()} == set(DECODE)


@pytest.mark.parametrize("folder", MAY_INCLUDE)
def test_a_folder_includes_only_what_stands_above_it(folder):
    allowed = tuple(f"{name}/" for name in MAY_INCLUDE[folder])
    assert [pair for pair in includes(folder) if not pair[1].startswith(allowed)] == []


@pytest.mark.parametrize("folder", PRODUCT)
def test_no_modules_include_each_other_in_a_circle(folder):
    assert circle(includes(folder), module) is None


def test_no_folders_of_capture_include_each_other_in_a_circle():
    assert circle(includes("capture"), lambda file: str(PurePath(file).parent)) is None


def test_no_files_call_each_other_in_a_circle():
    """Read from the objects, since files that share a private header hide it from the includes."""
    sources = [
        path.relative_to(ROOT) for folder in PRODUCT for path in (ROOT / folder).rglob("*.c")]
    listing = subprocess.run(["nm", "-APg", *(path.with_suffix(".o") for path in sources)],
                             check=True, cwd=ROOT / "build/obj", stdout=subprocess.PIPE,
                             text=True).stdout
    symbols = re.findall(r"^(.+): (\w+) (\w)", listing, re.MULTILINE)
    homes = {name: file for file, name, kind in symbols if kind != "U"}
    uses = [(file, homes[name]) for file, name, kind in symbols if kind == "U" and name in homes]
    assert uses
    assert circle(uses, module) is None
