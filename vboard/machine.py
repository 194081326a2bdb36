"""A running board, and the scripts that run on it."""
import shlex
import shutil
import time
from collections.abc import Callable
from pathlib import Path, PurePosixPath

from vboard import qemu, snapshot
from vboard.emulator import Emulator
from vboard.host import BoardError

SHARE = PurePosixPath("/share")
MOUNT = "mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000,access=any"


class Machine:
    """Boots on creation. The guest sees the folder `share` as /share."""

    def __init__(self, config: qemu.Config, share: Path):
        parts = qemu.prepare(config)
        saved = snapshot.of(parts) if config.is_resumable() else None
        self._emulator = Emulator(parts, config.parallel, share.resolve(), resuming=bool(saved))
        self._guest, self._scratch = self._emulator.guest, self._emulator.scratch
        self._runs = 0
        try:
            if saved:
                snapshot.resume(self._emulator, saved)
            else:
                self._guest.receive()
            self._check(f"date -s @{time.time():.0f} >/dev/null && "
                        f"{MOUNT} share {SHARE} && {MOUNT} scratch /host")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._emulator.close()

    def console(self) -> str:
        return self._emulator.console()

    def _check(self, command: str) -> None:
        self._guest.send(command)
        if self._guest.receive() != "0":
            raise BoardError(self._emulator.explain(f"this failed on the board: {command}"))

    def install(self, program: Path) -> PurePosixPath:
        """Copies a program into the guest's own memory, on its path."""
        installed = PurePosixPath("/usr/local/bin") / program.name
        shutil.copyfile(program, self._scratch / "program")
        self._check("cat /host/program >/usr/local/.new && chmod 755 /usr/local/.new && "
                    f"mv /usr/local/.new {shlex.quote(str(installed))}")
        return installed

    def run(self, script: bytes, folder: PurePosixPath, seconds: float | None,
            output: Callable[[bytes, bytes], None]) -> int:
        """Runs a shell script as root in the guest's `folder`, and returns its status.

        `output` is given its standard output and standard error, a piece at a time.
        """
        self._runs += 1
        job, out, err = (f"{self._runs}.{suffix}" for suffix in ("sh", "out", "err"))
        (self._scratch / job).write_bytes(script)
        with open(self._scratch / out, "w+b") as stdout, open(self._scratch / err, "w+b") as stderr:
            def forward() -> None:
                output(stdout.read(), stderr.read())

            self._guest.send(f"exec >>/host/{out} 2>>/host/{err}; "
                             f"cd {shlex.quote(str(folder))} && exec setsid sh /host/{job}")
            try:
                return int(self._guest.receive(seconds, forward))
            finally:
                forward()
