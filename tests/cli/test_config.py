"""`record --config`, as far as it goes before it needs hardware."""
import pytest

from support.command import ROOT

NO_SINK = ("--sink", "no-such-sink")  # so that nothing is recorded, even on a board


def refusal(cstrace, text, *options):
    (cstrace.cwd / "a.conf").write_text(text)
    return cstrace.run("record", "--config", "a.conf", *NO_SINK, *options, status=2).stderr


def assert_loads(cstrace, path, *options):
    """Usage errors give 2; a file that loads fails later, for want of hardware."""
    done = cstrace.run("record", "--config", path, *NO_SINK, *options, status=(1, 125))
    assert "no CPU that can be traced" in done.stderr or "no-such-sink" in done.stderr


def test_the_first_releases_file_loads_and_its_values_take_effect(cstrace):
    """tests/unit/test_config.c checks every value as read, and tests/board/ what they do."""
    path = ROOT / "tests/data/record-0.1.conf"
    assert_loads(cstrace, path)
    said = cstrace.run("record", "--config", path, "--", "true", status=2).stderr
    assert "--pid 1 " in said


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/*/*.conf")), ids=lambda path: path.name)
def test_each_shipped_profile_loads(cstrace, path):
    assert_loads(cstrace, path, "--", "true")


@pytest.mark.parametrize("text, message", [
    ("[record]\n\nbuffer = 4M\n", "a.conf:3: unknown setting 'buffer'"),
    ("[record]\ncpus = 0\nbuffer-size = big\n", "a.conf:3: buffer-size: "),
    ("[record]\nkernel = maybe\n", "a.conf:2: kernel: 'maybe' is not one of"),
    ("[record]\ncpus = 0\n# again\nCPUS = 3\n", "a.conf:4: cpus is already set on line 2"),
    ("[record]\nconfig = a.conf\n", "a.conf:2: one configuration file cannot name another"),
])
def test_a_mistake_names_its_line(cstrace, text, message):
    assert message in refusal(cstrace, text)


@pytest.mark.parametrize("line", [
    "events = sched, syscalls", "events = Sched Faults", "buffer-size = 0x400000",
    "duration = 2sec", "duration = 5\u00b5s", "backend = SysFS", "cpus = 0, 3 - 5"])
def test_values_may_be_spelt_in_the_ordinary_ways(cstrace, line):
    (cstrace.cwd / "a.conf").write_text(f"[record]\n{line}\n")
    assert_loads(cstrace, "a.conf", "--", "true")


def test_a_missing_file_is_named(cstrace):
    assert "absent.conf" in cstrace.run("record", "--config", "absent.conf", "-a", status=1).stderr


def test_the_command_lines_choice_of_target_silences_the_files(cstrace):
    assert "either -a or --cpus" in refusal(cstrace, "[record]\nall-cpus = yes\ncpus = 0\n")
    assert_loads(cstrace, "a.conf", "-C", "3")


def test_the_command_lines_list_replaces_the_files(cstrace):
    assert "nonsense" in refusal(cstrace, "[record]\nevents = nonsense\nevents = sched\n", "-a")
    assert_loads(cstrace, "a.conf", "-a", "--events", "faults")


def test_record_passes_over_the_daemons_section(cstrace):
    (cstrace.cwd / "a.conf").write_text("[daemon]\nunknown-here = 1\n[record]\ncpus = 0\n")
    assert_loads(cstrace, "a.conf")


def test_the_traced_commands_own_config_option_is_not_read(cstrace):
    done = cstrace.run("record", *NO_SINK, "true", "--config", "absent.conf", status=125)
    assert "absent.conf" not in done.stderr
