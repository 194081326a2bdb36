"""What `record -o -` writes: whole, cut anywhere, and corrupt."""
import struct

import pytest

from support.command import ROOT, addresses

FILE, PART, INDEX, TRAILER, END, OUTPUT = range(1, 7)
STORED = ROOT / "tests/data/paused.data"
PIECE = 4000


def frame(kind, offset=0, body=b""):
    return struct.pack("<IIQ", kind, len(body), offset) + body


def pieces(kind, data, start=0):
    return b"".join(frame(kind, start + at, data[at:at + PIECE])
                    for at in range(0, len(data), PIECE))


def header(version=1):
    return b"CSTREAM\x1a" + struct.pack("<II", version, 0)


def stream_of(data):
    """The stream of a finished file, laid out as docs/format.md says."""
    trailer, = struct.unpack_from("<Q", data, len(data) - 16)
    unfinished = data[:48] + bytes(8) + data[56:72] + bytes(32) + data[104:trailer]
    return (header() + pieces(PART, data[trailer:-16]) + frame(OUTPUT, 0, b"hello")
            + pieces(FILE, unfinished) + frame(FILE, 0, data[:72])
            + frame(TRAILER, trailer, struct.pack("<Q", len(data) - 16 - trailer))
            + frame(FILE, len(data) - 16, data[-16:]) + frame(FILE, 72, data[72:104]) + frame(END))


STREAM = stream_of(STORED.read_bytes())


@pytest.mark.parametrize("before", [b"", b"Welcome to the board!\r\n"])
def test_a_stream_reads_as_its_file_from_a_pipe_or_a_copy(cstrace, tmp_path, before):
    (tmp_path / "saved").write_bytes(before + STREAM)
    wanted = cstrace.run("report", STORED)
    for done in cstrace.run("report", "saved"), cstrace.run("report", "-", input=before + STREAM):
        assert (done.stdout, done.stderr) == (wanted.stdout, wanted.stderr)


@pytest.mark.parametrize("rest, said", [(b"", "the stream is cut"),
                                        (b"\xff" * 9000, "the stream is corrupt")],
                         ids=["cut", "corrupt"])
def test_a_cut_stream_decodes_up_to_the_cut_and_says_so(cstrace, tmp_path, rest, said):
    cut = STREAM.index(struct.pack("<IIQ", FILE, PIECE, 14 * PIECE))
    (tmp_path / "cut").write_bytes(STREAM[:cut] + rest)
    flow = addresses(cstrace.items("cut"))
    assert len(flow) > 10000 and flow == addresses(cstrace.items(STORED))[:len(flow)]
    done = cstrace.run("report", "cut", "--strict", status=3)
    assert said in done.stderr and "copy the file" not in done.stderr


@pytest.mark.parametrize("stream, message", [
    (header(2), "try: a newer cstrace"),
    (header()[:10], "cut before the recording begins"),
    (header() + frame(OUTPUT, 0, b"hello"), "cut before the recording begins"),
    (header() + frame(FILE, 1 << 40, b"far"), "offset 0x10: the stream is corrupt"),
    (header() + frame(PART, 1 << 40, b"far"), "the stream is corrupt"),
    (header() + frame(TRAILER, 0, struct.pack("<Q", 1 << 50)), "the stream is corrupt"),
    (header() + frame(INDEX, 0, struct.pack("<QQ", 1 << 50, 0)), "the stream is corrupt"),
], ids=range(7))
def test_a_stream_with_no_recording_is_refused_at_once(cstrace, stream, message):
    assert message in cstrace.run("report", "-", input=stream, status=1).stderr
