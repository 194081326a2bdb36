"""Profiles for GCC, Clang and BOLT, the whole way: record, export, rebuild, and run the result."""
import re
import subprocess

import pytest

from support.assembly import Program
from support.code_cases import straight, tool, visits
from support.emulated import executed
from support.encoder import encode
from support.perf_data import one_thread

# The compilers guess that the common way of each branch is the rare one.
SOURCE = """\
static volatile int sink;
static inline int scaled(int i)
{
    if (i % 16 == 0)
        sink = i;
    return i * 3;
}
__attribute__((noinline)) int often(int i)
{
    if (sink == -1) {
        sink = 5;
        sink = i;
        return 7;
    }
    sink = scaled(i);
    sink = -1;
    return i + sink;
}
__attribute__((noinline)) int seldom(int i)
{
    return i - sink;
}
int (*volatile chosen[])(int) = { seldom, often };
int main(void)
{
    for (int i = 0; i < 1000; i++) {
        if (i % 5 == 0)
            sink = 0;
        else
            sink = -1;
        sink = chosen[i != 501](i);
    }
    return sink != 7;
}
"""
GCC = "aarch64-linux-gnu-gcc"
CLANG = "clang-19", "--target=aarch64-linux-gnu"


def host_tool(folder, *command):
    done = subprocess.run(command, cwd=folder, text=True, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT)
    assert done.returncode == 0, done.stdout
    return done.stdout


def compile_app(folder, name, *compiler):
    (folder / "app.c").write_text(SOURCE)
    return host_tool(folder, *compiler, "-O2", "-g", "-static", "-o", name, "app.c")


def run(folder, name):
    """The addresses that it runs. It must exit with 0."""
    return executed(Program.load(folder / name))


def export(cstrace, folder, form):
    program = Program.load(folder / "app")
    recording = one_thread(folder, program, encode(program, run(folder, "app")))
    return cstrace.run("export", recording, "--format", form, "-o", "profile")


def taken_branches(addresses):
    return sum(after != before + 4 for before, after in zip(addresses, addresses[1:]))


def assert_fewer_taken_branches(folder):
    assert taken_branches(run(folder, "better")) <= taken_branches(run(folder, "app")) - 500


def test_gcc_gets_the_true_counts_with_inlined_calls_and_call_targets(cstrace, tmp_path):
    compile_app(tmp_path, "app", GCC)
    export(cstrace, tmp_path, "afdo")
    assert compile_app(tmp_path, "better", GCC, "-fauto-profile=profile",
                       "-fdump-ipa-afdo=dump") == ""
    dump = (tmp_path / "dump").read_text()
    often = dump.split("int often (int i)")[-1].split("\n}")[0]
    counts = set(map(int, re.findall(r"\[count: (\d+)\]", often)))
    # Calls, those that reach scaled(), the others, and its store.
    assert {999, 200, 799, 13} <= counts
    assert re.search(r"Indirect call counter all: 1000, 1 values: \[\d+:999\]", dump)
    assert run(tmp_path, "better")


def test_gcc_s_profile_needs_lines(cstrace, tmp_path):
    code = straight("main", 2)
    done = cstrace.run("export", one_thread(tmp_path, code, visits(code.start)), "--format", "afdo",
                       "-o", "profile.afdo", status=1)
    assert "build it with -g" in done.stderr and not (tmp_path / "profile.afdo").exists()


@pytest.mark.parametrize("layout", ["noseparate-code", "separate-code"])
def test_clang_gets_the_true_counts_and_takes_fewer_branches(cstrace, tmp_path, layout):
    compile_app(tmp_path, "app", *CLANG, "-fdebug-info-for-profiling", f"-Wl,-z,{layout}")
    export(cstrace, tmp_path, "llvm-profgen")
    host_tool(tmp_path, "llvm-profgen-19", "--binary=app", "--unsymbolized-profile=profile",
              "--format=text", "--output=app.prof")
    profile = (tmp_path / "app.prof").read_text()
    assert re.search(r"^often:\d+:999$", profile, re.M)
    assert re.search(r"^ \S+: scaled:\d+$", profile, re.M)
    said = compile_app(tmp_path, "better", *CLANG, "-fprofile-sample-use=app.prof",
                       "-Rpass-analysis=sample-profile")
    assert "Applied 200 samples from profile" in said
    assert_fewer_taken_branches(tmp_path)


def test_bolt_gets_both_ways_of_each_branch_and_takes_fewer(cstrace, tmp_path):
    compile_app(tmp_path, "app", GCC, "-Wl,-q")
    assert "relocations" not in export(cstrace, tmp_path, "bolt").stderr
    host_tool(tmp_path, "/usr/lib/llvm-19/bin/perf2bolt", "--pa", "-p", "profile", "-o",
              "app.fdata", "app")
    edges = re.findall(r"^1 often \w+ 1 often \w+ 0 (\d+)$", (tmp_path / "app.fdata").read_text(),
                       re.M)
    assert {"200", "799"} <= set(edges)
    host_tool(tmp_path, "/usr/lib/llvm-19/bin/llvm-bolt", "app", "-o", "better", "--data=app.fdata",
              "--reorder-blocks=ext-tsp", "--funcs=often,main", "--relocs=0")
    assert "bolt" in tool("readelf", "-S", tmp_path / "better")
    assert_fewer_taken_branches(tmp_path)


def test_bolt_is_said_to_need_relocations(cstrace, tmp_path):
    compile_app(tmp_path, "app", GCC)
    assert "-Wl,-q" in export(cstrace, tmp_path, "bolt").stderr
