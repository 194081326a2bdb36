"""Snapshot folders, also as people and other systems write them."""
import os
import re

import pytest

from support import etm, frames
from support.assembly import assemble
from support.command import addresses, gap_reasons
from support.samples import program, run, run_addresses
from support.snapshot import Snapshot


@pytest.fixture
def snapshot():
    made = Snapshot()
    made.core(3, program())
    made.buffer({3: run()})
    return made


def dump_of(snapshot):
    return snapshot.ini["cpu_3.ini"]["dump0"]


def decodes(cstrace, folder, *args):
    items = cstrace.items(folder, *args)
    return (addresses(items), gap_reasons(items)) == (run_addresses(), [])


def each_line(pattern, replacement):
    return lambda text: re.sub(pattern, replacement, text, flags=re.MULTILINE)


EDITS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "upper case": str.upper,
    "spaces": each_line(r"^(.*)=(.*)$", r"  \1 \t= \2  "),
    "spaces in brackets": each_line(r"^\[(.*)\]$", r" [ \1 ] "),
    "comments": each_line(r"^(.+)$", r"; one\n# two=2\n\1 ; three"),
    "quotes": each_line(r"=(.+)$", r'="\1"'),
    "register numbers": each_line(r"^(TRC\w+)", r"\1(id:0x78,size:32)"),
    "decimal": each_line(r"=(0x\w+)$", lambda found: f"={int(found[1], 16)}"),
    "long lines": lambda text: "; " + "x" * 5000 + "\n" + text.replace("=", " " * 300 + "="),
    "long section names": lambda text: text.replace("buffer_", "buffer_" + "x" * 100),
    "comments as in C": each_line(r"^(.+)$", r"// one=1\n\1 // two"),
    "no last newline": str.rstrip,
}


@pytest.mark.parametrize("edit", EDITS)
def test_ways_to_write_the_text(cstrace, tmp_path, snapshot, edit):
    folder = snapshot.write(tmp_path / "s", EDITS[edit])
    assert decodes(cstrace, folder)
    assert cstrace.json("info", folder)["notes"] == []


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"])
def test_text_in_utf_16(cstrace, tmp_path, snapshot, encoding):
    folder = snapshot.write(tmp_path / "s")
    for path in folder.glob("*.ini"):
        path.write_bytes(path.read_text().encode(encoding))
    assert decodes(cstrace, folder)


@pytest.mark.parametrize("name, lies_at", [
    (r"Dumps\Code.BIN", "dumps/code.bin"), (r".\code.bin", "code.bin"),
    (r"C:\Users\me\code.bin", "code.bin"), ("/no/such/folder/code.bin", "code.bin"),
    ("my code#1;2.bin", "my code#1;2.bin")])
def test_ways_to_name_a_file(cstrace, tmp_path, snapshot, name, lies_at):
    dump_of(snapshot)["file"] = name
    (tmp_path / "s/dumps").mkdir(parents=True)
    snapshot.files[lies_at] = snapshot.files.pop("cpu_3_0.bin")
    assert decodes(cstrace, snapshot.write(tmp_path / "s"))


def test_a_file_outside_the_folder_is_used_and_named(cstrace, tmp_path, snapshot):
    dump_of(snapshot)["file"] = "../secret"
    snapshot.files["../secret"] = snapshot.files.pop("cpu_3_0.bin")
    folder = snapshot.write(tmp_path / "s")
    assert decodes(cstrace, folder)
    assert "secret, which is outside its folder" in cstrace.run("info", folder).stderr


def test_a_fifo_in_place_of_a_file_is_not_waited_for(cstrace, tmp_path, snapshot):
    del snapshot.files["cpu_3_0.bin"]
    folder = snapshot.write(tmp_path / "s")
    os.mkfifo(folder / "cpu_3_0.bin")
    assert "cpu_3_0.bin is missing" in cstrace.run("info", folder).stderr


def test_the_index_file_stands_for_its_folder(cstrace, tmp_path, snapshot):
    assert decodes(cstrace, snapshot.write(tmp_path / "s") / "snapshot.ini")


@pytest.mark.parametrize("length", [None, "0", "0x100000"])
def test_a_dump_starts_at_its_offset_and_ends_with_its_file(cstrace, tmp_path, snapshot, length):
    snapshot.files["cpu_3_0.bin"] = bytes(0x40) + program().code
    dump_of(snapshot).update(offset="0x40", length=length or "")
    assert decodes(cstrace, snapshot.write(tmp_path / "s"))


def test_missing_and_empty_dumps_are_named_and_the_others_used(cstrace, tmp_path, snapshot):
    snapshot.ini["cpu_3.ini"].update(dump1={"file": "gone.bin", "address": "0x1000"},
                                     dump2={"file": "empty.bin", "address": "0x2000"})
    snapshot.files["empty.bin"] = b""
    folder = snapshot.write(tmp_path / "s")
    assert decodes(cstrace, folder)
    assert cstrace.json("info", folder)["notes"] == ["the memory dump gone.bin is missing",
                                                     "the memory dump empty.bin is empty"]


def test_each_line_that_means_nothing_is_named_and_its_section_goes_on(cstrace, tmp_path, snapshot):
    folder = snapshot.write(tmp_path / "s", each_line(r"^\[dump0\]$", "[dump0]\nhuh: 1\n[open"))
    assert decodes(cstrace, folder)
    lines = (folder / "cpu_3.ini").read_text().splitlines()
    assert [int(note.split(":")[1]) for note in cstrace.json("info", folder)["notes"]] == [
        lines.index("huh: 1") + 1, lines.index("[open") + 1]


def test_sections_of_one_name_are_a_dump_each(cstrace, tmp_path, snapshot):
    snapshot.files["other.bin"] = bytes(4)
    snapshot.ini["cpu_3.ini"]["dump1"] = {"file": "other.bin", "address": "0x1000"}
    assert decodes(cstrace, snapshot.write(tmp_path / "s", each_line(r"dump\d", "dump")))


def test_more_dumps_than_a_process_may_have_files_open(cstrace, tmp_path, snapshot):
    core = snapshot.ini["cpu_3.ini"]
    code = core.pop("dump0")
    for i in range(1100):
        snapshot.files[f"{i}.bin"] = bytes(4)
        core[f"dump_{i}"] = {"file": f"{i}.bin", "address": hex(16 * i)}
    core["dump_last"] = code
    assert decodes(cstrace, snapshot.write(tmp_path / "s"))


def test_the_dumps_of_a_memory_space_serve_every_core(cstrace, tmp_path, snapshot):
    snapshot.device("ram", "memory_space", "", {}, dump=snapshot.ini["cpu_3.ini"].pop("dump0"))
    assert decodes(cstrace, snapshot.write(tmp_path / "s"))


def test_an_unknown_core_type_is_decoded_by_the_registers(cstrace, tmp_path, snapshot):
    snapshot.ini["cpu_3.ini"]["device"]["type"] = "Carmel"
    folder = snapshot.write(tmp_path / "s")
    assert decodes(cstrace, folder)
    assert "'Carmel' is not known" in cstrace.run("info", folder).stderr


def test_a_missing_register_is_assumed_aloud(cstrace, tmp_path, snapshot):
    del snapshot.ini["etm_3.ini"]["regs"]["TRCIDR2"]
    folder = snapshot.write(tmp_path / "s")
    assert decodes(cstrace, folder)
    assert "lacks TRCIDR2" in cstrace.run("info", folder).stderr


def test_a_buffer_may_be_several_files_and_needs_no_list_of_sources(cstrace, tmp_path, snapshot):
    trace = snapshot.files.pop("ETR_0.bin")
    snapshot.files.update(a=trace[:21], b=trace[21:])
    snapshot.ini["trace.ini"]["buffer_ETR_0"]["file"] = "a, b"
    del snapshot.ini["trace.ini"]["source_buffers"]
    assert decodes(cstrace, snapshot.write(tmp_path / "s"))


def test_frames_from_a_dstream_probe(cstrace, tmp_path, snapshot):
    stream = frames.through_port(frames.frames((frames.trace_id(3), run() * 30)))
    stream += frames.FULL_SYNC * (-len(stream) % 504 // 4)
    blocks = (stream[at:at + 504] + b"probe's!" for at in range(0, len(stream), 504))
    snapshot.buffer(b"".join(blocks), ["etm_3"], form="dstream_coresight")
    assert addresses(cstrace.items(snapshot.write(tmp_path / "s"))) == run_addresses() * 30
    assert "from a DSTREAM probe" in cstrace.run("info", "s/ETR_0.bin").stderr


def test_buffers_are_all_read_unless_one_is_chosen(cstrace, tmp_path, snapshot):
    snapshot.core(4, program(), registers=etm.ETE)
    snapshot.buffer(run() * 2, ["etm_4"], name="TRBE", form="source_data")
    folder = snapshot.write(tmp_path / "s")
    assert addresses(cstrace.items(folder)) == run_addresses() * 3
    assert addresses(cstrace.items(folder, "--buffer", "trbe")) == run_addresses() * 2
    said = cstrace.run("info", folder, "--buffer", "ETF", status=2).stderr
    assert "--buffer ETR_0" in said and "--buffer TRBE" in said


def test_each_type_of_source_has_its_protocol_and_trace_id(cstrace, tmp_path):
    made = Snapshot()
    devices = {"ETM3.5": {"ETMTRACEIDR": 1}, "PFT1.1": {"ETMTRACEIDR": 2},
               "ETM4.2": {"TRCTRACEIDR": 3}, "ETE": {"TRCTRACEIDR": 4},
               "STM": {"STMTCSR": 0x850005}, "ITM": {"ITMTCR": 0x60001}}
    for model, registers in devices.items():
        made.device(model, "trace_source", model, registers)
    made.buffer(bytes(16), devices)
    sources = cstrace.json("info", made.write(tmp_path / "s"))["sources"]
    assert [(source["trace_id"], source["protocol"]) for source in sources] == list(
        enumerate(["ETMv3", "PTM", "ETMv4", "ETE", "STM", "ITM"], start=1))


@pytest.mark.parametrize("file, section, key, value, message", [
    ("etm_3.ini", "regs", "TRCIDR0", "28000EA1", r"etm_3.ini:\d+: .*TRCIDR0.*\n.*after 0x"),
    ("etm_3.ini", "regs", "TRCTRACEIDR", "016", r"etm_3.ini:\d+: .*'016'"),
    ("etm_3.ini", "regs", "TRCTRACEIDR", "", r"etm_3.ini:\d+: .*TRCTRACEIDR"),
    ("etm_3.ini", "device", "type", "HTM", "no usable trace source\n.*'HTM'"),
    ("etm_3.ini", "device", "name", "other", "no trace source is called etm_3"),
    ("trace.ini", "buffer_ETR_0", "format", "zip", "unknown format 'zip'"),
    ("trace.ini", "buffer_ETR_0", "file", "gone.bin", "gone.bin of the trace buffer ETR_0"),
    ("trace.ini", "trace_buffers", "buffers", "buffer9", r"no section \[buffer9\]"),
    ("snapshot.ini", "trace", "metadata", "gone.ini", "lacks its file gone.ini")])
def test_a_mistake_is_named(cstrace, tmp_path, snapshot, file, section, key, value, message):
    snapshot.ini[file][section][key] = value
    done = cstrace.run("decode", snapshot.write(tmp_path / "s"), "--view", "ranges", status=1)
    assert re.search(message, done.stderr)


def test_too_many_devices_are_refused(cstrace, tmp_path, snapshot):
    snapshot.ini["snapshot.ini"]["device_list"].update({i: "cpu_3.ini" for i in range(5000)})
    assert "limit of 4096" in cstrace.run("info", snapshot.write(tmp_path / "s"), status=1).stderr


@pytest.mark.parametrize("address, more", [
    (0, {}), (0x400000, {}), (0x3ff000, {}), (0, {"offset": "0x0", "length": "0x100000"})],
    ids=["none", "of its code", "of its header", "with an offset and a length"])
def test_a_whole_elf_file_as_a_dump_lies_where_it_was_linked(cstrace, tmp_path, snapshot, address,
                                                             more):
    snapshot.files["program.elf"] = program().path.read_bytes()
    snapshot.ini["cpu_3.ini"]["dump0"] = {"file": "program.elf", "address": hex(address), **more}
    assert decodes(cstrace, snapshot.write(tmp_path / "s"))
    assert "main" in cstrace.run("report", "s").stdout


def test_a_shared_object_as_a_dump_is_loaded_at_its_address(cstrace, tmp_path, snapshot):
    library = assemble("entry: nop\nret\n.end:", shared=True).moved(0x7000000)
    snapshot.files["lib.so"] = library.path.read_bytes()
    snapshot.ini["cpu_3.ini"]["dump0"] = {"file": "lib.so", "address": "0x7000000"}
    snapshot.buffer({3: etm.start(library.entry) + etm.atoms("E")})
    assert addresses(cstrace.items(snapshot.write(tmp_path / "s"))) == [library.entry,
                                                                        library.entry + 4]
