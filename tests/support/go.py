"""Cross-compiles tests/board/programs/goroutines.go, once for each set of flags."""
import os
import subprocess

from support.assembly import CACHE, cached
from support.programs import SOURCES

SOURCE = SOURCES / "goroutines.go"


def build_go(*flags, cgo=False):
    """Nothing of its own is inlined, so that each of its functions has a frame."""
    def make(path):
        subprocess.run(["go", "build", "-trimpath", "-gcflags=-l", *flags, "-o", path, SOURCE],
                       env={"PATH": os.environ["PATH"], "HOME": str(CACHE / "go"), "GOPROXY": "off",
                            "GOARCH": "arm64", "CGO_ENABLED": str(int(cgo)),
                            "CC": "aarch64-linux-gnu-gcc"}, check=True)

    return cached("goroutines", (SOURCE.read_text(), flags, cgo), make)
