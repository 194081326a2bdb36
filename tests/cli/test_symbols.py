"""The names that addresses get."""
import lzma
import re

import pytest

from support import etm
from support.assembly import Program, assemble
from support.code_cases import LATE, names, ran, recorded, straight, tool
from support.perf_data import PerfData

ARM = "arm-linux-gnueabihf-"


def linked(folder, text, *flags, prefix="aarch64-linux-gnu-"):
    """Assembly as it is written, without the types and sizes that assemble() adds."""
    (folder / "a.s").write_text(text + "\n")
    tool("as", "a.s", "-o", "a.o", cwd=folder, prefix=prefix)
    tool("ld", "-e0", "-z", "separate-code", "a.o", "-o", "a.out", *flags, cwd=folder,
         prefix=prefix)
    return Program.load(folder / "a.out")


def name_of_each_word(cstrace, folder, text):
    """`text` has only returns, so each is a range of its own."""
    program = linked(folder, text)
    every = range(program.start, program.start + len(program.code), 4)
    return names(cstrace.items(recorded(folder, program, *every)))


def function(name, body, binding="global"):
    return f".{binding} {name}; .type {name}, %function; {name}: {body}; .size {name}, . - {name}\n"


@pytest.mark.parametrize("text, wanted", [
    (function("f", "ret; .global label; label: ret; loop: ret"), ["f", "f", "f"]),
    (function("f", "ret") + "ret\n" + function("g", "ret"), ["f", None, "g"]),
    ("ret; bare: ret; ret; .global next; next: ret", [None, "bare", "bare", "next"]),
    (".type f, %function; f: ret; loop: ret; .global g; g: ret", ["f", "f", "g"]),
    ("bare: ret\n" + function("f", "ret") + "ret", ["bare", "f", None]),
    (function("outer", "ret\n" + function("inner", "ret") + "ret"), ["outer", "inner", "outer"]),
    ('bare: ret; .section .other, "ax"; ret', ["bare", None]),
], ids=["labels do not split a sized function", "padding has no name", "no type and no size",
        "a type but no size", "an unsized symbol ends at the next", "one function inside another",
        "an unsized symbol ends with its section"])
def test_hand_written_assembly(cstrace, tmp_path, text, wanted):
    assert name_of_each_word(cstrace, tmp_path, text) == wanted


def test_of_aliases_the_one_that_a_programmer_writes_is_chosen(cstrace, tmp_path):
    text = (function("__libc_malloc", function("malloc", "ret", "weak"))
            + function("raise", function("sig", "ret", "weak"))
            + function("exported", function("own", "ret", "local")))
    assert name_of_each_word(cstrace, tmp_path, text) == ["malloc", "raise", "exported"]


def exponential_name():
    """Each template argument refers twice to the one before it."""
    references = [f"S{digit}_" for digit in "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"]
    return "_Z1fI1AIiiE" + "".join(f"S0_I{before}{before}E" for before in references) + "Evv"


@pytest.mark.parametrize("mangled, wanted", [
    ("_ZN5shape6circle4areaEv", "shape::circle::area"),
    ("_ZN5shape4drawIiEEvT_.cold", "shape::draw<int>.cold"),
    ("_Znot_mangled", "_Znot_mangled"),
    (exponential_name(), exponential_name()),
], ids=["method", "clone of a template", "not C++", "expands without bound"])
def test_cpp_names_are_demangled(cstrace, tmp_path, mangled, wanted):
    assert name_of_each_word(cstrace, tmp_path, function(mangled, "ret")) == [wanted]


def stubs_of(program, prefix="aarch64-linux-gnu-"):
    """{address: name}, as objdump has them."""
    listing = tool("objdump", "-d", "-j", ".plt", program.path, prefix=prefix)
    return {int(at, 16): name for at, name in re.findall(r"^(\w+) <(\S+)>:", listing, re.M)}


@pytest.mark.parametrize("flags", [(), ("-z", "force-bti"), ("-z", "pac-plt"),
                                   ("-z", "force-bti", "-z", "pac-plt")], ids=" ".join)
def test_plt_stubs_are_named_after_their_targets(cstrace, tmp_path, flags):
    (tmp_path / "lib.s").write_text(function("one", "ret") + function("two", "ret"))
    tool("gcc", "-shared", "-nostdlib", "lib.s", "-o", "lib.so", cwd=tmp_path)
    program = linked(tmp_path, "bl two; bl one", "lib.so", *flags)
    stubs = stubs_of(program)
    assert sorted(stubs.values()) == [".plt", "one@plt", "two@plt"]
    assert names(cstrace.items(recorded(tmp_path, program, *stubs))) == list(stubs.values())


def test_a_static_programs_stub_is_named_after_its_indirect_function(cstrace, tmp_path):
    text = ("bl copy\n" + function("resolver", "ret")
            + ".type copy, %gnu_indirect_function; .set copy, resolver")
    program = linked(tmp_path, text)
    items = cstrace.items(recorded(tmp_path, program, program.start,
                                   program.start + len(program.code) - 4))
    assert names(items) == ["copy@plt", "resolver"]


def run_aarch32(cstrace, folder, program, *stops):
    """Visits each (address, is Thumb)."""
    perf = PerfData()
    perf.process(7, program)
    perf.chunk({0: etm.sync() + b"".join(
        etm.resume(at, 7, thumb=thumb, aarch64=False, bits=32) + etm.atoms("E")
        for at, thumb in stops)}, time=LATE)
    return cstrace.items(perf.write(folder))


def test_arm_and_thumb_functions_start_at_their_first_instruction(cstrace, tmp_path):
    code = assemble("wide: nop; bx lr\n.thumb\nnarrow: nop; nop.w; bx lr", isa="a32")
    items = run_aarch32(cstrace, tmp_path, code, (code.wide, False), (code.narrow, True))
    assert ran(items) == [("wide", 2), ("narrow", 3)]
    assert [item["offset"] for item in items if item["type"] == "range"] == [0, 0]


@pytest.mark.parametrize("flags", [(), ("--long-plt",)], ids=["short", "long"])
def test_aarch32_plt_stubs_are_named(cstrace, tmp_path, flags):
    program = linked(tmp_path, "bl two; bl one", "-shared", *flags, prefix=ARM)
    stubs = stubs_of(program, ARM)
    assert sorted(stubs.values()) == [".plt", "one@plt", "two@plt"]
    items = run_aarch32(cstrace, tmp_path, program, *[(at, False) for at in stubs])
    assert names(items) == list(stubs.values())


def stripped(program, path, *flags):
    path.parent.mkdir(parents=True, exist_ok=True)
    tool("objcopy", "--strip-all", *flags, program.path, path)
    return Program.load(path)


def debug_file(program, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    tool("objcopy", "--only-keep-debug", program.path, path)
    return path


def test_a_debug_file_is_found_by_build_id(cstrace, tmp_path):
    program = straight("hidden", 2)
    path = recorded(tmp_path, stripped(program, tmp_path / "app"))
    assert names(cstrace.items(path)) == [None]

    debug_file(program, tmp_path / "root/any/name")
    assert names(cstrace.items(path, "--symfs", "root")) == ["hidden"]
    assert names(cstrace.items(path, "--image", "root/any/name")) == ["hidden"]


@pytest.mark.parametrize("place", ["bin", "bin/.debug", "usr/lib/debug/bin"])
def test_a_debug_link_is_followed_if_its_checksum_fits(cstrace, tmp_path, place):
    program = straight("hidden", 2, build_id=False)
    debug = debug_file(program, tmp_path / "root" / place / "app.debug")
    bare = stripped(program, tmp_path / "root/bin/app", f"--add-gnu-debuglink={debug}")
    path = recorded(tmp_path, bare, path="/bin/app")
    assert names(cstrace.items(path, "--symfs", "root")) == ["hidden"]

    debug_file(straight("stale", 2, build_id=False), debug)
    assert names(cstrace.items(path, "--symfs", "root")) == [None]


def test_symbols_come_from_gnu_debugdata(cstrace, tmp_path):
    program = straight("hidden", 2)
    packed = lzma.compress(debug_file(program, tmp_path / "mini").read_bytes())
    for content, wanted in (packed, "hidden"), (packed[:-40], None):
        (tmp_path / "mini.xz").write_bytes(content)
        bare = stripped(program, tmp_path / "app",
                        f"--add-section=.gnu_debugdata={tmp_path}/mini.xz")
        assert names(cstrace.items(recorded(tmp_path, bare))) == [wanted]


def test_a_stripped_library_keeps_the_names_that_it_exports(cstrace, tmp_path):
    program = linked(tmp_path, function("shown", "ret") + function("own", "ret", "local"),
                     "-shared", "-s")
    items = cstrace.items(recorded(tmp_path, program, program.start, program.start + 4))
    assert names(items) == ["shown", None]


IFUNCS = """
static int plain(int x) { return x + 1; }
static int tuned(int x) { return x + 2; }
static int either(int x) { return x + 3; }
static void *pick(long features) { return features & 1 ? tuned : features & 2 ? plain : either; }
static void *pick_other(void) { return either; }
int copy(int) __attribute__((ifunc("pick")));
int other(int) __attribute__((ifunc("pick_other")));
"""


@pytest.mark.parametrize("model", ["small", "tiny"])
def test_the_target_of_an_ifunc_goes_by_the_name_that_is_called(cstrace, tmp_path, model):
    (tmp_path / "a.c").write_text(IFUNCS)
    tool("gcc", "-O1", f"-mcmodel={model}", "-fPIC", "-shared", "-nostdlib", "-z", "separate-code",
         "a.c", cwd=tmp_path)
    at = {name: int(address, 16) for address, _, name in
          map(str.split, tool("nm", tmp_path / "a.out").splitlines())}
    visited = [at[name] for name in ("plain", "tuned", "either", "pick")]
    program = Program.load(tmp_path / "a.out")
    path = recorded(tmp_path, program, *visited)
    assert names(cstrace.items(path)) == ["copy", "copy", "either", "pick"]
    own, = cstrace.json("report", path, "--view", "tree", "--function", "plain")["callers"][:1]
    assert own["name"] == "copy"

    path = recorded(tmp_path, stripped(program, tmp_path / "bare.so"), *visited)
    assert names(cstrace.items(path)) == ["copy", "copy", None, "copy@ifunc"]
