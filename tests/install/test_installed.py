"""make install, the manual and the Debian packages."""
import re
import subprocess
from contextlib import closing

import pytest

from support import ssh
from support.board import Board, Pool
from support.command import ROOT, Cstrace
from support.installing import make, output, version


def commands(prefix):
    return re.findall(r"^  (\w+)  ", output(prefix / "bin/cstrace", "--help"), re.MULTILINE)


def assert_decodes_its_examples(prefix, folder):
    """Outside the checkout, each gives what the checkout's own build gives."""
    examples = sorted((prefix / "share/cstrace/examples").glob("*.data"))
    assert examples
    for example in examples:
        report = Cstrace(prefix / "bin/cstrace", cwd=folder).json("report", example)
        wanted = Cstrace(cwd=folder).json("report", ROOT / "tests/data" / example.name)
        assert report["instructions"] > 0 and report["functions"] == wanted["functions"]


def test_the_installed_copy_decodes_a_bundled_recording(prefix, tmp_path):
    assert_decodes_its_examples(prefix, tmp_path)


def test_destdir_stages_the_files_for_the_prefix(tmp_path):
    stage = tmp_path / "a stage"
    make("install", f"DESTDIR={stage}", "PREFIX=/opt/trace")
    assert [path.name for path in stage.iterdir()] == ["opt"]
    assert (stage / "opt/trace/bin/cstrace").is_file()
    assert "libdir=/opt/trace/lib\n" in (stage / "opt/trace/lib/pkgconfig/cstrace.pc").read_text()


def test_each_man_page_renders_cleanly_with_every_option(prefix):
    for name in "", *commands(prefix):
        page = prefix / "share/man/man1" / f"cstrace{name and '-'}{name}.1"
        done = subprocess.run(["man", "--warnings", "-E", "ascii", "-l", page], text=True,
                              capture_output=True, check=True)
        assert done.stderr == ""
        if name:
            options = re.findall(r"^ +(?:-\w, )?(--[\w-]+)",
                                 output(prefix / "bin/cstrace", name, "--help"), re.MULTILINE)
            assert options and [option for option in options if option not in done.stdout] == []


@pytest.mark.parametrize("line, offers", [
    ("cstrace re", ["record", "report"]),
    ("cstrace decode --vi", ["--view"]),
    ("cstrace decode --view ra", ["ranges"]),
    ("cstrace export --format = f", ["flamegraph", "folded"]),
    ("cstrace record --backend s", ["sysfs"]),
    ("cstrace record -o re", []),
])
def test_bash_completes_commands_options_and_choices(prefix, line, offers):
    script = prefix / "share/bash-completion/completions/cstrace"
    assert output("bash", "-c", f"""source {script}; COMP_WORDS=({line})
        COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _cstrace; echo "${{COMPREPLY[@]}}"
        """).split() == offers


def test_the_completion_passes_shellcheck(prefix):
    assert output("shellcheck", "-s", "bash",
                  prefix / "share/bash-completion/completions/cstrace") == ""


@pytest.fixture(scope="module")
def packages():
    make("deb")
    host = output("dpkg", "--print-architecture").strip()
    return (ROOT / f"build/cstrace_{version()}_{host}.deb",
            ROOT / f"build/cstrace-board_{version()}_arm64.deb")


def install(package, root, *options):
    """With dpkg itself, into a root of the test's own that has no other package."""
    (root / "var/lib/dpkg").mkdir(parents=True)
    output("dpkg", f"--root={root}", "--log=/dev/null", "--force-not-root", "--force-bad-path",
           *options, "--install", package)


def test_the_host_package_installs_and_decodes(packages, tmp_path):
    depends = output("dpkg-deb", "--field", packages[0], "Depends").strip()
    assert "libopencsd" in depends
    output("dpkg-checkbuilddeps", "-I", "-d", depends, "/dev/null")
    install(packages[0], tmp_path, "--force-depends")
    assert_decodes_its_examples(tmp_path / "usr", tmp_path)


def test_the_host_package_records_on_a_board_through_ssh(packages, tmp_path):
    install(packages[0], tmp_path, "--force-depends")
    cstrace = Cstrace(tmp_path / "usr/bin/cstrace", cwd=tmp_path)
    with closing(Pool(tmp_path)) as pool:
        done = cstrace.run("record", "--ssh", ssh.HOST, "--", "env", "echo", "hello",
                           env=ssh.serve(Board(pool, tmp_path)))
    assert done.stdout == "hello\n"
    assert cstrace.json("report", "cstrace.data", "--strict")["instructions"] > 1000
    sent = (tmp_path / "ssh/1.up").stat().st_size
    assert sent > (tmp_path / "usr/libexec/cstrace/aarch64/cstrace").stat().st_size


def test_the_board_package_needs_nothing_and_suits_an_old_dpkg(packages, tmp_path):
    assert output("ar", "t", packages[1]).split() == [
        "debian-binary", "control.tar.xz", "data.tar.xz"]
    install(packages[1], tmp_path, "--force-architecture")
    assert "record" in output("qemu-aarch64", tmp_path / "usr/bin/cstrace", "--help")
    assert "no dynamic section" in output("readelf", "-d", tmp_path / "usr/bin/cstrace")
