"""Data flows one way: a folder includes only what stands above it."""
import re

import pytest

from support.command import ROOT

LEVELS = [[f"decode/{name}" for name in names.split()] for names in (
    "input sideband", "isa image flow", "stack kernel walk", "profile", "output")]
DECODE = sum(LEVELS, [])
MAY_INCLUDE = {
    "common": ["common"],
    "elf": ["common", "elf"],
    "capture": ["common", "elf", "capture"],
    **{folder: ["common", "elf", *sum(LEVELS[:place], [])]
       for place, level in enumerate(LEVELS, 1) for folder in level},
    "library": ["common", "elf", *DECODE],
    "cli/board": ["common", "elf", "capture", "cli"],
    "cli/host": ["common", "elf", *DECODE, "cli"],
}


@pytest.mark.parametrize("folder", MAY_INCLUDE)
def test_a_folder_includes_only_what_stands_above_it(folder):
    allowed = tuple(f"{name}/" for name in MAY_INCLUDE[folder])
    includes = [(str(path.relative_to(ROOT)), header) for path in (ROOT / folder).rglob("*.[ch]")
                for header in re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE)]
    assert includes
    assert [pair for pair in includes if not pair[1].startswith(allowed)] == []
