"""Cortex-M, and ETMv3: exceptions, their returns and names, and the edges of Thumb code."""
import struct

import pytest

from support import etm, frames
from support.assembly import assemble
from support.command import of_type
from support.flow import decode

SYSTICK, PENDSV, TAIL_CHAIN = 0xf, 0xe, 0xfffffffe
FIRMWARE = """
main:   movs    r0, #1
.loop:  bl      work
.back:  b       .loop
.end:
work:   nop
.wide:  ldm.w   r1, {r2-r9}
.after: bx      lr
.done:
tick:   push    {lr}
        pop     {pc}
.out:
other:  nop
        bx      lr
.last:
"""


def firmware(text=FIRMWARE, arch="armv7e-m"):
    return assemble(f".arch {arch}\n{text}", isa="t32", address=0x8000000)


def at(address):
    return etm.address(address, 32, thumb=True)


def start(address):
    return etm.start(address, bits=32, thumb=True, secure=True)


def exception(number, returns_to, handler):
    head = bytes([0x06, (number & 0x1f) << 1 | 1 | 0x80 * (number > 0x1f)])
    return head + bytes([number >> 5]) * (number > 0x1f) + at(returns_to) + at(handler)


LEAVE = etm.atoms("E") + etm.EXCEPTION_RETURN


def flow_of(cstrace, code, packets, *args):
    (cstrace.cwd / "dump.bin").write_bytes(frames.frames((0x10, packets)))
    return decode(cstrace, "dump.bin", "--image", code.path, *args)


def stacks(cstrace, code, *args):
    folded = cstrace.run("export", "dump.bin", "--image", code.path, "--format", "folded", "-o",
                         "-", *args).stdout
    rows = (line.rsplit(" ", 1) for line in folded.splitlines())
    return {stack.partition("[unknown];")[2]: int(count) for stack, count in rows}


@pytest.mark.parametrize("chained", [0, 1, 3])
def test_handlers_return_and_chain_without_nesting(cstrace, chained):
    code = firmware()
    turn = (etm.atoms("E") + exception(SYSTICK, code.wide, code.tick) + LEAVE
            + (exception(PENDSV, TAIL_CHAIN, code.other) + LEAVE) * chained
            + at(code.wide) + etm.atoms("E") + at(code.back) + etm.atoms("E"))
    flow = flow_of(cstrace, code, start(code.loop) + turn * 5)
    assert flow.story(code) == " ".join(["loop-back work-wide systick tick-out"
                                         + " pendsv other-last" * chained
                                         + " wide-done back-end"] * 5)
    assert [item["address"] for item in of_type(flow.items, "exception")][:chained + 1] == [
        hex(code.wide)] + [None] * chained
    assert stacks(cstrace, code) == {"main": 10, "main;work": 15, "main;work;tick": 10,
                                     **({"main;work;other": 10 * chained} if chained else {})}


def test_a_return_address_inside_an_instruction_ends_the_range_with_it(cstrace):
    code = firmware()
    flow = flow_of(cstrace, code, start(code.work) + exception(SYSTICK, code.wide + 2, code.tick)
                   + LEAVE + at(code.wide) + etm.atoms("E"))
    assert flow.story(code) == "work-after systick tick-out wide-done"
    assert stacks(cstrace, code) == {"work": 4, "work;tick": 2}


def test_the_last_halfword_of_an_image_is_code(cstrace):
    code = firmware()
    assert code.start + len(code.code) == code.last
    assert flow_of(cstrace, code, start(code.other) + etm.atoms("E")).story(code) == "other-last"


@pytest.mark.parametrize("number, name", [
    (2, "nmi"), (3, "hardfault"), (0xb, "svcall"), (0x10, "irq0"), (0x208, "irq8"),
    (0x32c, "irq300"), (0x1f, "other")])
def test_a_cortex_ms_exceptions_have_their_own_names(cstrace, number, name):
    code = firmware()
    packets = start(code.work) + exception(number, code.wide, code.tick) + LEAVE
    flow = flow_of(cstrace, code, packets)
    found, = of_type(flow.items, "exception")
    assert (found["name"], found["number"], found["target"]) == (name, number, hex(code.tick))


def test_a_cortex_m7_that_cancels_an_atom_is_recognised(cstrace):
    code, cancel, commit = firmware(), b"\x2e\x01", b"\x2d\x01"
    flow = flow_of(cstrace, code, start(code.loop) + etm.atoms("E E") + cancel
                   + exception(SYSTICK, code.wide + 2, code.tick) + etm.atoms("E") + commit)
    assert flow.story(code) == "loop-back work-after systick tick-out"


def test_the_loops_of_armv8_1_m_are_branches(cstrace):
    code = firmware("main: wls lr, r0, .out\n.body: nop\nle lr, .body\n.out: bx lr\n.end:",
                    "armv8.1-m.main")
    flow = flow_of(cstrace, code, start(code.main) + etm.atoms("NENE"))
    assert flow.story(code) == "main-body body-out body-out out-end"


# ETMv3 (Arm IHI 0014, chapter 7), which has an atom for every instruction.

def etm3_start(address):
    return bytes(5) + b"\x80\x08\x21" + struct.pack("<I", address)


def executed(count):
    return bytes([0x80 | count << 2])


def etm3_branch(address, number=None, thumb=True):
    """The five-byte form, with an exception's number if one is given."""
    bits = address >> (1 if thumb else 2)
    last = (0x10 if thumb else 0x08) | bits >> 27 | 0x40 * (number is not None)
    return (bytes([bits << 1 & 0x7e | 0x81, *(bits >> shift & 0x7f | 0x80 for shift in (6, 13, 20)),
                   last]) + (b"" if number is None else bytes([number << 1])))


ETM3_EXCEPTION_EXIT = b"\x76"


def test_a_cortex_m4s_handlers_return_and_chain(cstrace):
    code = firmware()
    leave = executed(2) + ETM3_EXCEPTION_EXIT
    turn = (executed(2) + etm3_branch(code.tick, SYSTICK) + leave + etm3_branch(code.other, 8)
            + leave + etm3_branch(code.wide) + executed(2) + etm3_branch(code.back) + executed(1)
            + etm3_branch(code.tick, SYSTICK) + leave + etm3_branch(code.loop))
    flow = flow_of(cstrace, code, etm3_start(code.loop | 1) + turn * 4, "--protocol", "etm3")
    assert [(item["name"], item["address"]) for item in of_type(flow.items, "exception")] == [
        ("systick", hex(code.wide)), ("irq0", None), ("systick", hex(code.loop))] * 4
    assert stacks(cstrace, code, "--protocol", "etm3") == {
        "main": 8, "main;tick": 8, "main;work": 12, "main;work;tick": 8, "main;work;other": 8}


@pytest.mark.parametrize("number, name", [(0xe, "irq"), (0xa, "svc"), (0xc, "data-abort")])
def test_a_cortex_as_etm3_exceptions_have_their_names_and_return(cstrace, number, name):
    code = assemble("main: nop\n.next: b main\nvector: subs pc, lr, #4", isa="a32", address=0x8000)
    turn = (executed(1) + etm3_branch(code.vector, number, thumb=False) + executed(1)
            + ETM3_EXCEPTION_EXIT + etm3_branch(code.next, thumb=False) + executed(1))
    flow = flow_of(cstrace, code, bytes(100) + etm3_start(code.main) + turn * 3,
                   "--protocol", "etm3")
    assert {item["name"] for item in of_type(flow.items, "exception")} == {name}
    assert flow.gap_reasons == []
    assert stacks(cstrace, code, "--protocol", "etm3") == {"main": 6, "main;vector": 3}
