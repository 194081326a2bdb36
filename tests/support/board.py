"""Keeps virtual boards running across tests, and runs shell scripts on them.

BOARD_KERNEL=SERIES|IMAGE and BOARD_TREE=l4t in the environment run the tests on another kernel.
"""
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from support.command import ROOT

sys.path.append(str(ROOT))

from vboard.host import BoardError  # noqa: E402
from vboard.machine import SHARE, Machine  # noqa: E402
from vboard.qemu import Config  # noqa: E402

CSTRACE = ROOT / "build/aarch64/cstrace"
DEVICES = "/sys/bus/coresight/devices"
PMU = "/sys/bus/event_source/devices/cs_etm"
TRACEABLE_CPUS = (0, 3, 4, 5)  # in the default layout
MAX_RUNNING = 3

# Undoes what tests commonly leave behind. Any other change needs Board.discard().
TIDY = f"""
kill -9 -1
while grep -qs '(cstrace) [^Z]' /proc/*/task/*/stat; do usleep 20000; done  # its events last
for cpu in /sys/devices/system/cpu/cpu*/online; do
    read -r online <$cpu; [ $online = 1 ] || echo 1 >$cpu
done
for switch in {DEVICES}/*/enable_source {DEVICES}/*/enable_sink; do
    read -r on <$switch; [ "$on" = 0 ] || echo 0 >$switch
done
read -r paranoid </.paranoid; echo $paranoid >/proc/sys/kernel/perf_event_paranoid
rm -rf /tmp/* /small/* /run/*
"""


def default_config():
    return Config(kernel=os.environ.get("BOARD_KERNEL") or Config.kernel,
                  tree=os.environ.get("BOARD_TREE", Config.tree))


class Pool:
    """The running machines, by configuration. All see the folder `share`."""

    def __init__(self, share):
        self.share, self.machines = share, {}
        share.chmod(0o755)  # for the guest's unprivileged user

    def get(self, config):
        if config not in self.machines:
            others = [key for key in self.machines if key != default_config()]
            if len(self.machines) >= MAX_RUNNING:
                self.discard(others[0])
            machine = self.machines[config] = Machine(config, self.share)
            machine.install(CSTRACE)
            machine.run(b"cat /proc/sys/kernel/perf_event_paranoid >/.paranoid", SHARE, None,
                        lambda *output: None)
        return self.machines[config]

    def discard(self, config):
        if config in self.machines:
            self.machines.pop(config).close()

    def close(self):
        for config in list(self.machines):
            self.discard(config)


class Board:
    """One test's use of a machine. The host's `folder` is the guest's working folder."""

    def __init__(self, pool, folder, **changes):
        changes = {key: tuple(value) if isinstance(value, list) else value
                   for key, value in changes.items()}
        self.pool, self.folder, self.config = pool, folder, replace(default_config(), **changes)
        self.guest_folder = SHARE / folder.relative_to(pool.share)
        folder.chmod(0o777)

    def run(self, script, status=0, timeout=300):
        """Runs it with `sh -e` as root, and checks the status: a number, a tuple, or None for any.

        What it starts in the background runs on until the test ends.
        """
        stdout, stderr = bytearray(), bytearray()

        def collect(out, err):
            stdout.extend(out)
            stderr.extend(err)

        try:
            code = self.pool.get(self.config).run(f"set -e\n{script}\n".encode(),
                                                  self.guest_folder, timeout, collect)
        except BaseException as error:
            self.discard()
            error.add_note((stdout + stderr).decode(errors="replace"))
            raise
        done = subprocess.CompletedProcess(script, code, stdout.decode(errors="replace"),
                                           stderr.decode(errors="replace"))
        allowed = status if isinstance(status, tuple) else (status,)
        assert status is None or code in allowed, f"status {code}\n{done.stdout}{done.stderr}"
        return done

    def install(self, program):
        """Copies a host file into the guest's memory, on its path. Returns the path there."""
        return self.pool.get(self.config).install(Path(program))

    def console(self):
        return self.pool.get(self.config).console()

    def discard(self):
        """Turns the machine off. Its next use boots a new one."""
        self.pool.discard(self.config)

    def tidy(self):
        if self.config in self.pool.machines:
            try:
                self.run(f"set +e\n{TIDY}", status=None, timeout=60)
            except BoardError:
                pass  # run() has discarded it

    def succeeds(self, script):
        return self.run(script, status=None).returncode == 0

    def has(self, path):
        """Whether a file matching the pattern exists in the guest."""
        return self.succeeds(f"ls -d {path}")

    def perf_shares_sinks(self):
        """Whether perf can trace several CPUs into one sink, with context IDs: not on Linux 4.9."""
        return self.has(f"{PMU}/sinks")

    def sink(self, kind):
        """The name of the first "etr" or "etf", which differs between kernels."""
        return self.run(f"ls {DEVICES} | grep {kind}").stdout.split()[0]

    def etm(self, cpu):
        """The sysfs folder of a CPU's trace unit."""
        return f"{DEVICES}/" + self.run(f"basename $(readlink {PMU}/cpu{cpu})").stdout.strip()
