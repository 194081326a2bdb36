"""A real sshd on the virtual board, for the host's real ssh.

The board has no network, so `sshd -i` talks through two growing files in the shared folder. Run as
a program, this file is the ProxyCommand at their other end.
"""
import itertools
import os
import select
import shutil
import subprocess
import sys
from pathlib import Path

HOST = "board"

# One server for each connection, in turn. Its sandbox may write to a pipe, but to no file.
# dd feeds it, as cat splices, which can leave an empty buffer that sshd takes for an error.
SERVER = """
mkdir -p /run/sshd /tmp/ssh; cp -r ssh/server/* ssh/key ssh/key.pub /tmp/ssh; chmod 600 /tmp/ssh/key
grep -q ^sshd: /etc/passwd || echo sshd:x:99:99::/run/sshd:/bin/false >>/etc/passwd
rm -rf /root/.cache /tmp/.cache; taskset -p -c 1,2 $$ >/dev/null
for n in $(seq 20); do
    until [ -e ssh/$n.up ]; do usleep 100000; done
    while [ ! -e ssh/$n.closed ] && dd bs=64k; do usleep 50000; done <ssh/$n.up |
        LD_LIBRARY_PATH=/tmp/ssh/lib/aarch64-linux-gnu /tmp/ssh/sshd -i -f /dev/null \\
        -h /tmp/ssh/key -o AuthorizedKeysFile=/tmp/ssh/key.pub -o StrictModes=no \\
        -o SetEnv=PATH=$PATH -E ssh/log | cat >>ssh/$n.down || true
    touch ssh/$n.over
done >/dev/null 2>&1 &
"""


def serve(board):
    """Starts the server. Returns the environment in which `ssh board` reaches it."""
    from vboard import userland

    folder = board.folder / "ssh"
    shutil.copytree(userland.ssh_server(), folder / "server")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"],
                   check=True)
    (folder / "known").write_text(f"{HOST} {(folder / 'key.pub').read_text()}")
    (folder / "config").write_text(f"""
        ProxyCommand {sys.executable} -S '{__file__}' '{folder}'
        IdentityFile "{folder}/key"
        UserKnownHostsFile "{folder}/known"
        KexAlgorithms curve25519-sha256
        IdentityAgent none
        BatchMode yes
        RequestTTY force
        User root""")
    # ssh finds ~/.ssh by the password file, not by HOME.
    (folder / "ssh").write_text(
        f"#!/bin/sh\nexec {shutil.which('ssh')} -F '{folder}/config' \"$@\"\n")
    (folder / "ssh").chmod(0o755)
    board.run(SERVER)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


def proxy(folder):
    """Passes bytes both ways until either side ends, or the test makes the file `drop`."""
    number = next(n for n in itertools.count(1) if not (folder / f"{n}.up").exists())
    with open(folder / f"{number}.down", "w+b", 0) as down, \
            open(folder / f"{number}.up", "wb", 0) as up:
        try:
            while not (folder / "drop").exists():
                is_over = (folder / f"{number}.over").exists()
                sys.stdout.buffer.write(down.read())
                sys.stdout.flush()
                if is_over or (select.select([0], [], [], 0.02)[0]
                               and not up.write(os.read(0, 65536))):
                    break
        finally:
            (folder / f"{number}.closed").touch()


if __name__ == "__main__":
    proxy(Path(sys.argv[1]))
