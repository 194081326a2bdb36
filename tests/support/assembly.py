"""Turns a few lines of assembly into an ELF file, and tells where its labels are.

    code = assemble('''
    main:   bl      leaf
    .back:  svc     0
    .end:
    leaf:   ret
    ''')
    code.main, code.back, code["leaf"]      # addresses

`name:` starts a function, which runs to the next one. `.name:` only names an address, and leaves
no symbol in the file. Files are cached by content under build/, so tests must not change them.
"""
import dataclasses
import fcntl
import hashlib
import os
import re
import struct
import subprocess
import tempfile
from pathlib import Path

from support.command import ROOT

CACHE = ROOT / "build/test-cache"
PAGE = 0x1000
LABEL = re.compile(r"^[ \t]*(\.?[A-Za-z_][\w$]*):", re.MULTILINE)
LABEL_TABLE = b"<labels>"
TOOLS = {"a64": "aarch64-linux-gnu-", "a32": "arm-linux-gnueabihf-", "t32": "arm-linux-gnueabihf-"}
PREAMBLES = {"a64": ".arch armv8.8-a",
             "a32": ".arch armv8-a; .syntax unified; .arm",
             "t32": ".arch armv8-a; .syntax unified; .thumb"}
PT_LOAD, PT_NOTE, PF_X, NT_GNU_BUILD_ID = 1, 4, 1, 3


@dataclasses.dataclass(frozen=True)
class Program:
    """An ELF file, and where its code is in memory."""
    path: Path
    start: int  # of the code
    offset: int  # of the code in the file
    code: bytes
    build_id: bytes  # empty if it has none
    labels: dict

    @classmethod
    def load(cls, path, labels=None):
        """Describes any little-endian ELF file by its first executable segment."""
        data = Path(path).read_bytes()
        segments = list(_segments(data))
        _, _, offset, start, size = next(s for s in segments if s[0] == PT_LOAD and s[1] & PF_X)
        notes = b"".join(data[s[2]:s[2] + s[4]] for s in segments if s[0] == PT_NOTE)
        at = notes.find(struct.pack("<I4s", NT_GNU_BUILD_ID, b"GNU"))
        build_id = notes[at + 8:at + 8 + notes[at - 4]] if at >= 0 else b""
        return cls(Path(path), start, offset, data[offset:offset + size], build_id, labels or {})

    def __getitem__(self, label):
        return self.labels[label]

    def __getattr__(self, label):
        if label in self.__dict__.get("labels", ()):
            return self.labels[label]
        raise AttributeError(label)

    def spans(self, text):
        """The (start, end) pairs that "main-back leaf-end" names, to compare with decoded ones."""
        return [tuple(self[label] for label in pair.split("-")) for pair in text.split()]

    def word(self, address):
        return struct.unpack_from("<I", self.code, address - self.start)[0]

    def moved(self, by):
        """The same file, loaded `by` bytes higher."""
        labels = {name: address + by for name, address in self.labels.items()}
        return dataclasses.replace(self, start=self.start + by, labels=labels)

    def copy(self, path, patches=None):
        """A copy at `path`, with the 32-bit words in {address: word} replaced."""
        data = bytearray(self.path.read_bytes())
        for address, word in (patches or {}).items():
            struct.pack_into("<I", data, address - self.start + self.offset, word)
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(data)
        code = bytes(data[self.offset:self.offset + len(self.code)])
        return dataclasses.replace(self, path=Path(path), code=code)


def _segments(data):
    """Yields (type, flags, offset, address, size in the file)."""
    wide = data[4] == 2
    table, size, count = struct.unpack_from("<32xQ14xHH" if wide else "<28xI10xHH", data)
    for at in range(table, table + size * count, size):
        if wide:
            yield struct.unpack_from("<IIQQ8xQ", data, at)
        else:
            kind, offset, address, length, flags = struct.unpack_from("<III4xI4xI", data, at)
            yield kind, flags, offset, address, length


def cached(name, key, make):
    """The path of a file that make(path) writes the first time that `key` is seen."""
    path = CACHE / hashlib.sha256(repr(key).encode()).hexdigest()[:20] / name
    path.parent.mkdir(parents=True, exist_ok=True)
    # Two builds can differ, so a second process must not replace what the first is using.
    with open(f"{path.parent}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                make(Path(scratch) / name)
                os.replace(Path(scratch) / name, path)
    return path


def _with_symbols(text, labels, isa):
    """Gives each function a type and a size, and lists every label's address in a section."""
    for label in labels:
        if label.startswith("."):
            text = re.sub(rf"(?<![\w.]){re.escape(label)}\b", ".L" + label, text)
    functions = [label for label in labels if not label.startswith(".")]
    lines = [PREAMBLES[isa], ".text", *(f'.global {f}; .hidden {f}; .type {f}, %function'
                                        for f in functions), text, ".text", ".Lthe_end:"]
    lines += [f".size {f}, {end} - {f}" for f, end in zip(functions, functions[1:] + [".Lthe_end"])]
    lines += ['.section .labels, ""', f'.ascii "{LABEL_TABLE.decode()}"']
    lines += [f".dc.a {'.L' * label.startswith('.')}{label}" for label in labels]
    return "\n".join(lines) + "\n"


def assemble(text, *, address=0x400000, isa="a64", name="program", build_id=True, shared=False,
             lines=False):
    """Links `text` at `address`, a multiple of the page size.

    `isa` is a64, a32 or t32; `.arm` and `.thumb` switch within the text. A `shared` object has its
    code at 0x1000: see Program.moved(). `lines` adds a DWARF line table.
    """
    labels = LABEL.findall(text)
    assert not {label.lstrip(".") for label in labels} & set(Program.__dataclass_fields__), \
        "a label has the name of a field of Program"
    source = _with_symbols(text, labels, isa)
    link = ["-z", "separate-code", "-z", f"max-page-size={PAGE}", "-e", "0",
            "--build-id=" + ("sha1" if build_id else "none"),
            "-shared" if shared else f"-Ttext-segment={address - PAGE:#x}"]

    def make(path):
        (path.parent / "code.s").write_text(source)
        for command in (["as", *["-g"] * lines, "-o", "code.o", "code.s"],
                        ["ld", *link, "-o", path.name, "code.o"]):
            subprocess.run([TOOLS[isa] + command[0], *command[1:]], cwd=path.parent, check=True)

    program = Program.load(cached(name, (source, link, lines), make))
    table = program.path.read_bytes().rpartition(LABEL_TABLE)[2]
    values = struct.unpack_from(f"<{len(labels)}{'Q' if isa == 'a64' else 'I'}", table)
    for label, value in zip(labels, values):
        program.labels[label.lstrip(".")] = value & ~1  # bit 0 marks Thumb
    return program
