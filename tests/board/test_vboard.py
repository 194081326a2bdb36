"""vboard/run, and what the guest offers to a job."""
import os
import subprocess

import pytest

from support.board import DEVICES, PMU, ROOT, BoardError, default_config


@pytest.fixture
def vboard(tmp_path):
    def run(script, *options):
        config = default_config()
        (tmp_path / "job").write_text(script)
        return subprocess.run([ROOT / "vboard/run", "--kernel", config.kernel, "--tree",
                               config.tree, *options, "job", "a folder, shared"], cwd=tmp_path,
                              capture_output=True, text=True)
    return run


def test_a_job_runs_as_root_in_the_shared_folder_and_gives_its_status(vboard, tmp_path):
    done = vboard("id -u; cstrace --version >version; echo oops >&2; exit 7")
    assert (done.returncode, done.stdout) == (7, "0\n")
    assert done.stderr.endswith("oops\n")
    assert (tmp_path / "a folder, shared/version").read_text().startswith("cstrace ")


def test_a_job_is_stopped_at_the_time_limit(vboard):
    done = vboard("sleep 1000", "--timeout", "0.5")
    assert done.returncode == 124 and "no answer after 0.5 s" in done.stderr


def test_a_board_that_stops_is_reported_with_its_console(vboard):
    done = vboard("echo '<0>last words' >/dev/kmsg; poweroff -f")
    assert done.returncode == 125
    assert "the board has stopped" in done.stderr and "last words" in done.stderr


@pytest.mark.parametrize("options, message", [
    (["--kernel", "missing"], "there is no kernel image missing"),
    (["--layout", "missing"], "give a file, or one of scatter, two-clusters, tx2"),
    (["--disable", "missing"], "the layout has no 'missing', only etm0"),
])
def test_a_wrong_option_is_explained(vboard, options, message):
    done = vboard("true", *options)
    assert done.returncode == 125 and message in done.stderr


@pytest.mark.parametrize("device, message", [
    ("kind = etm\naddress = 0x9000000", "[unit]: 'cpu' is missing"),
    ("kind = etm\naddress = 0x9000000\ncpu = 2", "[unit]: there is no CPU 2"),
    ("kind = etr\naddress = 0x1000", "[unit]: the address must be"),
    ("kind = funnel\naddress = 0x9000000\noutputs = etf", "[unit]: there is no device 'etf'"),
    ("kind = funnel\naddress = 0x9000000\noutputs = unit", "[unit]: its outputs lead back to it"),
    ("kind = etr\naddress = 0x9000000\nsise = 1", "[unit]: there is no key 'sise'"),
    ("kind = etr\naddress = 0x9000000\n[twin]\nkind = etr\naddress = 0x9000000",
     "[unit]: [twin] has the same address"),
])
def test_a_mistake_in_a_layout_names_its_section(vboard, tmp_path, device, message):
    (tmp_path / "board.ini").write_text(f"[board]\ncpus = 2\n[unit]\n{device}\n")
    done = vboard("true", "--layout", "board.ini")
    assert done.returncode == 125 and message in done.stderr


def test_the_tree_can_be_broken_and_the_kernel_given_arguments(vboard):
    done = vboard(f"""ls {DEVICES} | grep -c etr; ls /lib/modules | grep -c dummy
                  grep -o marker /proc/cmdline
                  find /proc/device-tree/etf@* -name remote-endpoint | wc -l""",
                  "--disable", "etr", "--unlink", "etf", "--without-module", "dummy",
                  "--append", "marker")
    assert done.stdout.split() == ["0", "0", "marker", "1"]


def test_processes_that_need_one_cache_entry_make_it_once(tmp_path):
    script = """if True:
        from vboard import cache
        def fill(folder):
            print("made")
            (folder / "file").write_text("whole")
        print((cache.entry("test", ["input"], fill) / "file").read_text())"""
    racers = [subprocess.Popen(["/usr/bin/python3", "-c", script], cwd=ROOT, text=True,
                               env={**os.environ, "XDG_CACHE_HOME": str(tmp_path)},
                               stdout=subprocess.PIPE) for _ in range(4)]
    words = [word for racer in racers for word in racer.communicate()[0].split()]
    assert sorted(words) == ["made"] + ["whole"] * 4


def test_there_are_six_cpus_with_etms_on_four_and_no_network(board):
    assert board.run("nproc").stdout == "6\n"
    assert board.run(f"cd {PMU}; echo cpu?").stdout == "cpu0 cpu3 cpu4 cpu5\n"
    assert not board.has("/sys/class/net/*/device")


def test_the_guest_runs_dynamically_linked_cxx(board, program):
    board.install(program("throws", "-pthread"))
    assert board.run("throws").stdout == "caught\n"


def test_the_guest_has_a_user_namespaces_modules_and_a_small_disk(board):
    assert board.run("as-user id -u").stdout == "1000\n"
    assert board.run("unshare -mpf chroot / sh -c 'echo $$'").stdout == "1\n"
    board.run("insmod /lib/modules/dummy.ko; rmmod dummy")
    assert "No space left" in board.run("cat /dev/zero >/small/file", status=1).stderr


@pytest.mark.parametrize("script, timeout", [("poweroff -f", 300), ("sleep 1000", 0.5)],
                         ids=["died", "hung"])
def test_a_guest_that_fails_is_replaced_for_the_next_script(board, script, timeout):
    board.run("touch /marker")
    with pytest.raises(BoardError):
        board.run(script, timeout=timeout)
    assert not board.has("/marker")
