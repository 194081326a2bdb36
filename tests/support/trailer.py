"""The entries that cstrace adds after perf's sections, as docs/format.md lays them out.

    perf.trailer += [trailer.cpu(1, traceable=False), trailer.code(program)]
"""
import struct

MAGIC = b"CSTRACE\x1a"
(FACT, CPU, TARGET, CODE, KERNEL_TEXT, KERNEL_SYMBOLS, CLOCK_PAIR, LOSS, PAUSE, TRACING_DATA,
 CHUNK_SPAN, FILTER, NOTE) = range(1, 14)
WINDOW, CLOCK_SAMPLE = 15, 20
DRAIN, SINK_BUSY, HOTPLUG, WRITE, OVERLAP = range(1, 6)
DEVICE = (8, 1)  # of every mapped file


def _strings(*texts):
    return b"".join(str(text).encode() + b"\0" for text in texts)


def entry(tag, body):
    return struct.pack("<IIQ", tag, 0, len(body)) + body + bytes(-len(body) % 8)


def part(entries, version=1):
    """What FILE.part holds while recording."""
    return MAGIC + struct.pack("<II", version, 0) + b"".join(entries)


def trailer(entries, offset):
    return part(entries) + struct.pack("<Q", offset) + MAGIC


def inode_of(path):
    """A made-up inode, the same in a mapping and in its code entry."""
    return sum(byte << i % 24 for i, byte in enumerate(str(path).encode()))


def fact(key, value):
    return entry(FACT, _strings(key, value))


def cpu(number, traceable=True, traced=None, core="Cortex-A57", sink="tmc_etr0"):
    traced = traceable if traced is None else traced
    return entry(CPU, struct.pack("<II", number, traceable | traced << 1)
                 + _strings(core, sink if traced else ""))


def target(pid, first_thread=False, only=True):
    return entry(TARGET, struct.pack("<II", pid, first_thread | only << 1))


def code(program, path=None, embed=True):
    """The file of `program`, which was mapped as `path`."""
    path, content = path or program.path, program.path.read_bytes() if embed else b""
    return entry(CODE, struct.pack("<IIQI20sQ", *DEVICE, inode_of(path), len(program.build_id),
                                   program.build_id, len(content)) + _strings(path) + content)


def kernel_text(address, text, name="[kernel]"):
    return entry(KERNEL_TEXT, struct.pack("<QQ", address, len(text)) + _strings(name) + text)


def kernel_symbols(text):
    return entry(KERNEL_SYMBOLS, text.encode())


def clock_pair(counter, time, frequency):
    return entry(CLOCK_PAIR, struct.pack("<QQQ", counter, time, frequency))


def clock_sample(ticks, earliest, latest):
    return entry(CLOCK_SAMPLE, struct.pack("<QQQ", ticks, earliest, latest))


def loss(start, end, cpu=-1, cause=DRAIN):
    return entry(LOSS, struct.pack("<QQiI", start, end, cpu, cause))


def pause(start, end):
    return entry(PAUSE, struct.pack("<QQ", start, end))


def gate(pid, tid, cpu=-1):
    return entry(14, struct.pack("<iii", pid, tid, cpu))


def window(start, end):
    return entry(WINDOW, struct.pack("<QQ", start, end))


def chunk_span(start, end):
    return entry(CHUNK_SPAN, struct.pack("<QQ", start, end))


def address_filter(text):
    return entry(FILTER, _strings(text))


def note(text):
    return entry(NOTE, _strings(text))


def stack_copy(time, tid, registers, stack):
    return entry(24, struct.pack("<QiI33Q", time, tid, len(stack), *registers) + stack)


def signal(time, pid, tid, number, code, has_handler=False):
    return entry(25, struct.pack("<QiiiiI", time, pid, tid, number, code, has_handler))
