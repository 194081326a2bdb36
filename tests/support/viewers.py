"""Runs the viewers that read cstrace's profiles."""
import os
import re
import subprocess


def pprof(folder, *arguments):
    """What `go tool pprof` prints. It must have no complaint."""
    done = subprocess.run(["go", "tool", "pprof", *map(str, arguments)], cwd=folder, text=True,
                          capture_output=True, env={"PATH": os.environ["PATH"], "HOME": folder})
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def pprof_top(folder, *arguments):
    """{function: (flat, cumulative)}."""
    text = pprof(folder, "-top", "-nodefraction=0", *arguments)
    return {name: (int(flat), int(total)) for flat, total, name in
            re.findall(r"(?m)^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+% +(.*)$", text)}


def callgrind_annotate(folder, *arguments):
    done = subprocess.run(["callgrind_annotate", "--threshold=100", "--show-percs=no", *arguments],
                          cwd=folder, text=True, capture_output=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def callgrind_functions(folder, *arguments):
    """{function: its instructions}."""
    text = callgrind_annotate(folder, "--auto=no", *arguments)
    return {name: int(count.replace(",", "")) for count, name in
            re.findall(r"(?m)^ *([\d,]+)  \S*?:(\S+)(?: \[.*\])?$", text)}
