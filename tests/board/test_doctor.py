"""`cstrace doctor` on the real drivers, with the board broken in one way after another."""
import json
import tarfile

import pytest

from support.board import DEVICES

PARANOID = "/proc/sys/kernel/perf_event_paranoid"
# Bit 27 of `mode` is left out: Linux 4.9 shows it clear at first, though it is in force.
SETTINGS = f"""for device in {DEVICES}/*; do
    for name in enable_source enable_sink syncfreq event_ts buffer_size mgmt/ctl; do
        [ ! -e $device/$name ] || echo $device/$name $(cat $device/$name)
    done
    [ ! -e $device/mode ] || echo $device/mode $(($(cat $device/mode) & ~(1 << 27)))
done"""


def examine(board, options="", prefix="", status=0):
    done = board.run(f"{prefix} cstrace doctor --json {options}", status=status)
    report = json.loads(done.stdout)
    assert report["ready"] == (done.returncode == 0)
    return report["findings"]


def faults(findings):
    return [finding for finding in findings if finding["verdict"] in ("warning", "error")]


def first_fault(board, **how):
    """As one line: the verdict, the check, the message and the fix."""
    return "{verdict} {check}: {message}; {fix}".format(**faults(examine(board, **how))[0])


def follow_fix(board, check, **how):
    fix, = (fault["fix"] for fault in faults(examine(board, **how)) if fault["check"] == check)
    board.run(fix[fix.index("echo"):].replace("sudo ", ""))


def while_it_runs_wait_for(condition):
    """Prints the ID of the last background job, and fails if that ends first."""
    return f"until {condition}; do kill -0 $!; sleep 0.05; done; echo $!"


def test_a_sound_board_is_ready_and_is_left_alone(board):
    before = board.run(SETTINGS).stdout
    findings = examine(board)
    assert faults(findings) == []
    assert {finding["check"] for finding in findings} == {
        "kernel", "device-tree", "paths", "authentication", "cpus", "permissions", "locked-memory",
        "sinks", "buffer", "trace-ids", "context-ids", "idle"}
    assert board.run(SETTINGS).stdout == before


def test_a_missing_tmc_driver_is_named_also_by_record(boards):
    if not boards().has("/lib/modules/coresight-tmc.ko"):
        pytest.skip("this kernel's drivers are built in")
    board = boards(without_modules=["coresight-tmc"], disposable=True)
    fault = first_fault(board, status=1)
    assert fault.startswith("error kernel:") and "CONFIG_CORESIGHT_LINK_AND_SINK_TMC" in fault
    assert "coresight-tmc" in board.run("cstrace record -- true", status=125).stderr


def test_a_link_missing_from_the_tree_is_named(boards):
    fault = first_fault(boards(unlink=["funnel_major"], disposable=True), status=1)
    assert fault.startswith("error paths: no path leads from CPUs 0,3-5 to a sink")
    assert "8010000 an output port" in fault


def test_a_disabled_node_a_missing_clock_and_a_cpu_absent_at_boot_are_each_named(boards):
    board = boards(disable=["etr"], tree_source="&etm3 { /delete-property/ clocks; };",
                   append="maxcpus=5", disposable=True)
    found = "\n".join(f"{fault['message']}; {fault['fix']}" for fault in faults(examine(board)))
    assert found.startswith("1 node is disabled: /etr@")
    assert "9940000; give it clocks" in found
    assert "9b40000; bring CPU 5 online" in found
    assert "dmesg" not in found  # the replicator waits for the ETR, and that is said


def test_an_offline_cpu_is_named_and_the_fix_works(board):
    board.run("echo 0 >/sys/devices/system/cpu/cpu4/online")
    assert first_fault(board).startswith("warning cpus: CPU 4 could be traced, but is offline")
    follow_fix(board, "cpus")
    assert faults(examine(board)) == []


def test_an_unprivileged_user_is_told_so_also_by_record(board):
    board.run(f"echo 3 >{PARANOID}")
    fault = first_fault(board, prefix="as-user", status=1)
    assert fault.startswith("error permissions:") and "sudo" in fault
    assert "only root" in board.run("as-user cstrace record -- true", status=125).stderr


def test_a_small_limit_on_locked_memory_is_named(board):
    board.run(f"echo 0 >{PARANOID}")
    status = 0 if board.perf_shares_sinks() else 1
    found = faults(examine(board, prefix="ulimit -l 0; as-user", status=status))
    assert found[-1]["check"] == "locked-memory" and "ulimit -l" in found[-1]["fix"]


def test_a_sink_held_through_sysfs_is_named_and_the_fix_works(board):
    etr = board.sink("etr")
    board.run(f"echo 1 >{DEVICES}/{etr}/enable_sink; echo 1 >{board.etm(3)}/enable_source")
    assert first_fault(board, status=1).startswith(f"error sinks: {etr} is in use: CPU 3 traced")
    follow_fix(board, "sinks", status=1)
    assert faults(examine(board)) == []
    board.run(f"cat /dev/{etr} >/dev/null")


def test_a_sink_held_by_perf_is_named_with_its_holder(board):
    if not board.perf_shares_sinks():
        pytest.skip("the guest's perf cannot choose a sink on this kernel")
    capturing = f"grep -q 0x1 {DEVICES}/{board.sink('etr')}/mgmt/ctl"
    pid = board.run(f"""perf record -e cs_etm/@{board.sink('etr')}/u -C 3 -o /tmp/perf.data \\
                            >/dev/null 2>&1 &
                        {while_it_runs_wait_for(capturing)}""").stdout.strip()
    assert f"perf (pid {pid})" in first_fault(board, status=1)


def test_a_live_recorder_is_named_and_a_killed_one_is_undone_by_list_alone(board):
    before = board.run(SETTINGS).stdout
    recording = "grep -qs 'recording on' /tmp/said"
    pid = board.run(f"""cstrace record --backend sysfs --cpus 3 >/tmp/said 2>&1 &
                        {while_it_runs_wait_for(recording)}""").stdout.strip()
    assert f"in use by cstrace record (pid {pid})" in first_fault(board, status=1)
    board.run(f"kill -9 {pid}; while ls /proc/{pid}/task/*/fd/0; do sleep 0.05; done")
    assert f"(pid {pid}) was killed" in first_fault(board)
    assert board.run(SETTINGS).stdout != before
    assert pid in board.run("cstrace list").stderr
    assert board.run(SETTINGS).stdout == before
    assert faults(examine(board)) == []


def test_a_reset_trace_id_is_named_before_and_after_its_next_use(boards):
    board = boards(disposable=True)
    board.run(f"echo 1 >{board.etm(3)}/reset")
    if board.config.kernel == "6.12":  # it hands out an ID at each use, so none can be spoilt
        assert faults(examine(board, "--self-test")) == []
        return
    assert "seems to have changed the trace ID of CPU 3" in first_fault(board)
    # The recorder reads the ID from the hardware, and so still works.
    assert [fault["check"] for fault in faults(examine(board, "--self-test"))] == ["trace-ids"]
    fault = first_fault(board)
    assert "has changed the trace ID of CPU 3" in fault and "from 0x16 to 0x04" in fault


def test_a_buffer_beyond_the_cma_pool_is_named(boards):
    board = boards(disposable=True)
    resizable = board.succeeds(f"echo 0x8000000 >{DEVICES}/{board.sink('etr')}/buffer_size")
    if not resizable:
        board = boards(tree_source="&etr { arm,buffer-size = <0x8000000>; };", disposable=True)
    fault = first_fault(board, status=0 if resizable else 1)
    assert " buffer: " in fault and "does not fit the CMA pool" in fault
    done = board.run("cstrace record --backend sysfs --buffer-size 128M -- true", status=125)
    assert "cma=256M" in done.stderr


@pytest.mark.parametrize("layout, cpus", [("tx2", ["0,3-5", "0,3-5"]),
                                          ("two-clusters", ["0-2", "3-5"])])
def test_the_self_test_passes_on_each_sink_and_restores_the_board(boards, layout, cpus):
    board = boards(layout=layout)
    before = board.run(SETTINGS).stdout
    trials = [found for found in examine(board, "--self-test") if found["check"] == "self-test"]
    assert [trial["verdict"] for trial in trials] == ["ok", "ok"]
    assert sorted(trial["message"].split()[4] for trial in trials) == cpus
    assert board.run(SETTINGS).stdout == before


def test_only_the_self_test_finds_etms_given_to_the_wrong_cpus(boards):
    board = boards(disposable=True, tree_source="&etm3 { cpu = <&{/cpus/cpu@4}>; };"
                                                "&etm4 { cpu = <&{/cpus/cpu@3}>; };")
    assert faults(examine(board)) == []
    found = faults(examine(board, "--self-test", status=1))
    assert [fault["check"] for fault in found] == ["self-test"] * 4
    assert all("CPU 3" in fault["message"] or "CPU 4" in fault["message"] for fault in found)


def test_a_saved_board_shows_on_the_host_what_it_showed_itself(boards, cstrace, tmp_path):
    board = boards(disposable=True)
    board.run("hostname private-name; echo 'sleep 99; :' >/tmp/private-program")
    board.run("mkdir -p /boot; printf 'CONFIG_CORESIGHT=m\\nCONFIG_PID_IN_CONTEXTIDR=y\\n' "
              ">/boot/config-$(uname -r)")
    board.run("taskset -c 2 sh /tmp/private-program 99 >/dev/null 2>&1 &")
    findings, listed = examine(board, "--save b.tar.gz"), board.run("cstrace list").stdout
    assert [finding["verdict"] for finding in findings if finding["check"] == "self-test"] == [
        "ok", "ok"]
    assert cstrace.json("doctor", "--board", "b.tar.gz")["findings"] == findings
    assert cstrace.run("list", "--board", "b.tar.gz").stdout == listed
    with tarfile.open(tmp_path / "b.tar.gz") as archive:
        files = {entry.name: archive.extractfile(entry).read() for entry in archive
                 if entry.isfile()}
    assert not any(b"private-" in name.encode() + content for name, content in files.items())
    assert not any("chosen" in name or "cmdline" in name for name in files)
    assert any(name.endswith("/remote-endpoint") for name in files)
    assert any(b"CONFIG_CORESIGHT=" in content for content in files.values())
    assert len(files[f"trials/{board.sink('etr')}-cpu5.bin"]) > 100


def test_a_saved_board_has_no_trace_of_another_program(board, tmp_path):
    board.run("taskset -c 4 sh -c 'while :; do :; done' >/dev/null 2>&1 &")
    examine(board, "--save b.tar.gz", status=None)
    with tarfile.open(tmp_path / "b.tar.gz") as archive:
        cpus = {name[-5] for name in archive.getnames() if name.startswith("trials/")}
    assert "5" in cpus and "4" not in cpus
