"""The autofdo, lcov and symfs exports, each read by the tool that it is for."""
import dataclasses
import re

import pytest

from support import etm, stock_perf, trailer
from support.assembly import assemble
from support.code_cases import LATE, ran, recorded, straight, tool, visits
from support.emulated import compile_program, executed
from support.encoder import encode
from support.perf_data import PerfData, one_thread

SOURCE = """\
static volatile int sink;
__attribute__((noinline)) int hot(int i)
{
    return i * 3;
}
__attribute__((noinline)) int cold(int i)
{
    if (i > 5)
        sink = 2;
    return i - 1;
}
int main(void)
{
    for (int i = 0; i < 1000; i++) {
        if (i % 4 == 0)
            hot(i);
        if (sink)
            cold(i);
    }
    return 0;
}
"""


def line_of(text):
    return next(n for n, line in enumerate(SOURCE.splitlines(), 1) if text in line)


def traced(folder, *flags, extra=b""):
    """Records a run of SOURCE, and leaves a copy of it in the folder."""
    (folder / "program.c").write_text(SOURCE)
    program = compile_program(SOURCE, "-O0", *flags)
    return program, one_thread(folder, program, encode(program, executed(program)) + extra)


def host_tool(folder, name, *args):
    return tool(name, *args, cwd=folder, prefix="")


def test_create_gcov_makes_a_profile_from_which_gcc_gets_the_true_counts(cstrace, tmp_path):
    program, path = traced(tmp_path, "-gdwarf-4")
    cstrace.run("export", path, "--format", "autofdo", "-o", "counts.txt")
    host_tool(tmp_path, "create_gcov", f"--binary={program.path}", "--profiler=text",
              "--profile=counts.txt", "--gcov=profile.afdo", "--gcov_version=1")
    profile = host_tool(tmp_path, "dump_gcov", "--gcov_version=1", "profile.afdo")
    assert re.search(r"^hot total:\d+ head:250$", profile, re.M) and "cold total" not in profile

    tool("gcc-11", "-O2", "-c", "-fauto-profile=profile.afdo", "-fdump-ipa-afdo=dump", "program.c",
         cwd=tmp_path)
    assert "[count: 250]" in (tmp_path / "dump").read_text().split("int hot (int i)")[-1]


def test_autofdo_warns_of_dwarf_that_create_gcov_cannot_read(cstrace, tmp_path):
    _, path = traced(tmp_path)
    assert "-gdwarf-4" in cstrace.run("export", path, "--format", "autofdo", "-o", "-").stderr


def test_autofdo_lists_ranges_and_branches_by_file_offset(cstrace, tmp_path):
    code = assemble("main: nop\n.loop: nop; b.ne .loop\n.out: svc 0\n.end:")
    packets = (etm.start(code.main, 7) + etm.atoms("E") + etm.exception(etm.IRQ, code.loop)
               + etm.resume(code.loop, 7) + etm.atoms("EN") + etm.exception(etm.CALL, code.end))
    path = one_thread(tmp_path, code, packets)
    done = cstrace.run("export", path, "--format", "autofdo", "-o", "-")
    assert code.offset == 0x1000
    assert done.stdout.split() == ["3", "1000-1008:1", "1004-1008:2", "100c-100c:1", "0",
                                   "1", "1008->1004:2"]


def test_binary_chooses_whose_profile_is_written(cstrace, tmp_path):
    program = straight("main", 2, lines=True)
    library = straight("work", 5, shared=True, name="libwork.so").moved(0x7f00000000)
    perf = PerfData()
    perf.process(7, program, library)
    perf.chunk({0: visits(program.start, library.start)}, time=LATE)
    export = "export", perf.write(tmp_path), "--format", "autofdo", "-o", "-"
    done = cstrace.run(*export)
    assert done.stdout.split() == ["1", "1000-1004:1", "0", "0"] and "--binary" in done.stderr
    assert "1000-1010:1" in cstrace.run(*export, "--binary", "libwork.so").stdout
    assert "named absent" in cstrace.run(*export, "--binary", "absent", status=1).stderr


def fields(tracefile, key):
    return [line[len(key) + 1:].split(",") for line in tracefile.splitlines()
            if line.startswith(key + ":")]


def test_lcov_counts_lines_functions_and_branches_as_the_source_implies(cstrace, tmp_path):
    _, path = traced(tmp_path)
    done = cstrace.run("export", path, "--format", "lcov", "-o", "-")
    lines = {int(line): int(count) for line, count in fields(done.stdout, "DA")}
    wanted = {"i * 3": 250, "i > 5": 0, "sink = 2": 0, "for (": 1001, "i % 4": 1000,
              "hot(i)": 250, "cold(i)": 0, "return 0": 1}
    assert {text: lines[line_of(text)] for text in wanted} == wanted
    assert fields(done.stdout, "FNDA") == [["250", "hot"], ["0", "cold"], ["1", "main"]]

    def ways(text):
        return sorted(f[3] for f in fields(done.stdout, "BRDA") if int(f[0]) == line_of(text))

    assert (ways("i % 4"), ways("if (sink)"), ways("i > 5")) == (["250", "750"], ["0", "1000"],
                                                                 ["-", "-"])
    assert "incomplete" not in done.stderr


def test_genhtml_renders_the_coverage(cstrace, tmp_path):
    program, path = traced(tmp_path)
    tracefile = cstrace.run("export", path, "--format", "lcov", "-o", "-").stdout
    # The folder in which the program was compiled is gone.
    (tmp_path / "run.info").write_text(re.sub("SF:.*/", f"SF:{tmp_path}/", tracefile))
    said = host_tool(tmp_path, "genhtml", "--branch-coverage", "-o", "html", "run.info")
    assert "(2 of 3 functions)" in said and "(5 of 8 branches)" in said
    page, = (tmp_path / "html").rglob("program.c.gcov.html")
    assert re.search(r'class="lineNoCov"> +0 : +sink = 2;', page.read_text())


OPTIMISED = """\
volatile int sink;
__attribute__((noinline)) void never(void)
{
    sink = 1;
}
static void only_inlined(void)
{
    sink = 2;
}
void also_inlined(void)
{
    sink = 3;
}
int main(int count, char **words)
{
    only_inlined();
    also_inlined();
    sink = 4; __asm__("b 1f; cbz x0, 1f; 1:");
    return 0;
}
"""


def test_optimised_code_keeps_to_the_rules_of_genhtml_2(cstrace, tmp_path):
    """It refuses a function that did not run before a line that did, and a line that ran with
    branches of which none did."""
    program = compile_program(OPTIMISED, "-O2")
    path = one_thread(tmp_path, program, encode(program, executed(program)))
    tracefile = cstrace.run("export", path, "--format", "lcov", "-o", "-").stdout
    assert fields(tracefile, "FNDA") == [["0", "never"], ["1", "only_inlined:8"],
                                         ["1", "also_inlined"], ["1", "main"]]
    assert ["18", "1"] in fields(tracefile, "DA") and not fields(tracefile, "BRDA")


def test_a_loop_to_a_functions_first_instruction_is_no_call(cstrace, tmp_path):
    code = assemble("spin: nop\nb.ne spin\nret", lines=True)
    path = one_thread(tmp_path, code, etm.start(code.spin, 7) + etm.atoms("EENE"))
    tracefile = cstrace.run("export", path, "--format", "lcov", "-o", "-").stdout
    assert fields(tracefile, "FNDA") == [["1", "spin"]]
    assert [count for _, count in fields(tracefile, "DA")] == ["3", "3", "1"]


def test_lcov_warns_when_gaps_make_it_incomplete(cstrace, tmp_path):
    _, path = traced(tmp_path, extra=etm.OVERFLOW)
    assert "incomplete" in cstrace.run("export", path, "--format", "lcov", "-o", "-").stderr


def test_lcov_without_line_information_fails_and_leaves_no_file(cstrace, tmp_path):
    path = recorded(tmp_path, straight("main", 2))
    assert "-g" in cstrace.run("export", path, "--format", "lcov", "-o", "out", status=1).stderr
    assert [file.name for file in tmp_path.iterdir()] == [path.name]


def test_a_line_break_in_a_name_cannot_add_to_an_lcov_record(cstrace, tmp_path):
    program = assemble("evil_DA_9_9: ret", lines=True)
    changed = tmp_path / "program"
    changed.write_bytes(program.path.read_bytes().replace(b"evil_DA_9_9", b"evil\nDA:9,9"))
    path = recorded(tmp_path, program, path=changed)
    tracefile = cstrace.run("export", path, "--format", "lcov", "-o", "-").stdout
    assert fields(tracefile, "FNDA") == [["1", r"evil\x0aDA:9", "9"]]


def with_embedded(folder, files, *addresses):
    """`files` are (recorded path, Program)."""
    perf = PerfData()
    perf.comm(7, "app", is_exec=True)
    for path, program in files:
        perf.map(7, program, path=path)
        perf.trailer.append(trailer.code(program, path))
    perf.chunk({0: visits(*addresses)}, time=LATE)
    return perf.write(folder)


def test_stock_perf_decodes_with_the_exported_binaries(cstrace, tmp_path):
    program = straight("main", 2)
    vdso = straight("clock", 3, shared=True).moved(0xffff80000000)
    whole = dataclasses.replace(vdso, start=vdso.start - vdso.offset, offset=0,
                                code=vdso.path.read_bytes())
    path = with_embedded(tmp_path, [("/opt/board/app", program), ("[vdso]", whole)],
                         program.start, vdso.start)
    cstrace.run("export", path, "--format", "symfs", "-o", "root")
    assert (tmp_path / "root/opt/board/app").read_bytes() == program.path.read_bytes()
    listing = stock_perf.perf(tmp_path, "script", "-f", "-i", path, "--symfs", "root",
                              "--itrace=i1i", "-F", "ip,sym")
    assert listing.split()[1::2] == ["main"] * 2 + ["clock"] * 3


def test_two_builds_of_one_path_are_both_exported(cstrace, tmp_path):
    old, new = straight("old", 2), straight("new", 3, address=0x500000)
    files = [("/bin/app", old), ("/bin/app", new)]
    cstrace.run("export", with_embedded(tmp_path, files, old.start), "--format", "symfs", "-o",
                "root")
    path = recorded(tmp_path, new, path="/bin/app")
    assert ran(cstrace.items(path, "--symfs", "root")) == [("new", 3)]


@pytest.mark.parametrize("name", ["/../escaped", "../escaped", "/a/../../escaped", "/", "/..",
                                  "//{}/escaped", "/" + "deep/" * 500 + "x", "/" + "long" * 100],
                         ids=lambda name: name[:16])
def test_a_recorded_path_never_chooses_a_place_outside_the_folder(cstrace, tmp_path, name):
    program = straight("main", 2)
    path = with_embedded(tmp_path, [(name.format(tmp_path), program)], program.start)
    cstrace.run("export", path, "--format", "symfs", "-o", "root")
    assert sorted(file.name for file in tmp_path.iterdir()) == [path.name, "root"]
    written, = (file for file in (tmp_path / "root").rglob("*") if file.is_file())
    assert written.read_bytes() == program.path.read_bytes()


def test_symfs_of_a_recording_without_binaries_says_so(cstrace, tmp_path):
    path = recorded(tmp_path, straight("main", 2))
    said = cstrace.run("export", path, "--format", "symfs", "-o", "root", status=1).stderr
    assert "holds no binaries" in said and not (tmp_path / "root").exists()
