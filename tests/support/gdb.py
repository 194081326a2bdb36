"""Drives the real gdb through `cstrace debug`, and speaks to the server without it."""
import os
import re
import subprocess

from support.command import SANITIZERS

MARK = "@@@@"


def gdb_arguments(commands):
    """For batch mode, with a mark before the output of each command."""
    return [
        "-batch", "-nx",
        *(word for command in commands for word in ("-ex", rf"echo {MARK}\n", "-ex", command))]


def outputs_of(command_line, **options):
    """What gdb printed at its start, and then for each command, errors included."""
    done = subprocess.run(list(map(str, command_line)), stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          errors="replace", timeout=300, **options)
    assert not re.search("Sanitizer|runtime error|internal-error", done.stdout), done.stdout
    return [part.strip() for part in done.stdout.split(MARK + "\n")]


def functions_in(backtrace):
    """Innermost first."""
    return re.findall(r"^#\d+ +(?:0x\w+ in )?(<signal handler called>|[^(\n]+?)(?: \(|$)",
                      backtrace, re.MULTILINE)


def packet(text):
    data = text if isinstance(text, bytes) else text.encode()
    return b"$%s#%02x" % (data, sum(data) % 256)


def replies_in(output):
    return [reply.decode("latin-1") for reply in re.findall(rb"\$([^#]*)#..", output)]


def debug(cstrace, recording, *commands, options=()):
    """outputs_of() a run of `cstrace debug`."""
    home = {"HOME": str(cstrace.cwd), "XDG_CACHE_HOME": f"{cstrace.cwd}/.cache"}
    return outputs_of([cstrace.path, "debug", recording, *options, "--", *gdb_arguments(commands)],
                      cwd=cstrace.cwd, env={**os.environ, **SANITIZERS, **home})


def walk(command, count):
    """A command that prints the PC, and then again after each of `count` moves."""
    return (
        f"python for n in range({count + 1}): "
        f"n and gdb.execute('{command}', to_string=True); print('pc=%x' % gdb.newest_frame().pc())")


def places_in(output):
    """What walk() printed."""
    return [int(address, 16) for address in re.findall(r"^pc=(\w+)$", output, re.MULTILINE)]


def line_in(output):
    """The last line of source that gdb showed."""
    return re.findall(r"^(?:0x\w+\t)?\d+\t\s*(.*)$", output, re.MULTILINE)[-1]
