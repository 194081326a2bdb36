"""A64 exceptions beside the return stack, their targets, and the newest kinds of branch."""
import pytest

from support import etm, frames
from support.assembly import assemble
from support.command import of_type
from support.flow import decode

CODE = """
main:   bl      leaf
.back:  b       main
.end:
leaf:   nop
.ret:   ret
.done:
vector: eret
.last:
"""
RETURN_STACK = "--register", "TRCCONFIGR=0x18c0"


def flow_of(cstrace, code, packets, *args, **options):
    (cstrace.cwd / "dump.bin").write_bytes(frames.frames((0x10, packets)))
    return decode(cstrace, "dump.bin", "--image", code.path, *args, **options)


def at_target(kind, packet):
    """An exception before the first instruction at the last branch's target."""
    return bytes([0x06, 0x40 | kind << 1]) + packet


@pytest.mark.parametrize("protocol", ["etm4", "ete"])
@pytest.mark.parametrize("first, story", [("main", "main-back "), ("leaf", "")],
                         ids=["with a return due", "empty"])
def test_an_interrupt_straight_after_eret_leaves_the_return_stack_alone(cstrace, protocol, first,
                                                                        story):
    code = assemble(CODE)
    eret = etm.atoms("E") + etm.EXCEPTION_RETURN * (protocol == "etm4")
    packets = (etm.start(code[first], el=1) + etm.atoms("E") * bool(story)
               + etm.exception(etm.IRQ, code.ret) + etm.address(code.vector) + eret
               + at_target(etm.IRQ, etm.exact_match(1)) + etm.exact_match(1) + eret
               + etm.exact_match(1) + etm.atoms("E") + etm.address(code.back) * (not story)
               + etm.atoms("E"))
    flow = flow_of(cstrace, code, packets, *RETURN_STACK, "--protocol", protocol)
    assert flow.story(code) == story + "leaf-ret irq vector-last irq vector-last ret-done back-end"
    assert flow.account["engines"]["opencsd"] == 0


def test_a_dump_with_the_return_stack_on_names_the_flag_that_decodes_it(cstrace):
    code = assemble(CODE)
    packets = etm.start(code.main) + etm.atoms("EEE" * 3)
    flow = flow_of(cstrace, code, packets)
    gap, = flow.gaps
    assert gap["reason"] != "wrong-image" and "return stack" in gap["cause"]
    assert " ".join(RETURN_STACK) in gap["fix"]
    assert flow_of(cstrace, code, packets, *RETURN_STACK).story(code) == " ".join(
        ["main-back leaf-done back-end"] * 3)
    given = flow_of(cstrace, code, packets, "--register", "TRCCONFIGR=0x8c0")
    assert given.gap_reasons == ["wrong-image"]


@pytest.mark.parametrize("after, target", [
    (lambda code: etm.address(code.vector) + etm.atoms("E"), "vector"),
    (lambda code: etm.timestamp(5) + etm.address_with_context(0x801c1480, el=2)
     + etm.resume(code.ret), 0x801c1480),
    (lambda code: at_target(etm.FIQ, etm.address(code.vector)), "vector"),
    (lambda code: etm.resume(code.ret) + etm.atoms("E"), None)],
    ids=["traced", "outside the traced range", "interrupted at once", "not sent"])
def test_an_exception_shows_its_target(cstrace, after, target):
    code = assemble(CODE)
    flow = flow_of(cstrace, code, etm.start(code.leaf) + etm.exception(etm.IRQ, code.ret)
                   + after(code))
    address = code.labels.get(target, target)
    assert of_type(flow.items, "exception")[0]["target"] == (address and hex(address))
    text = cstrace.run("decode", "dump.bin", "--image", code.path, "--view", "events").stdout
    assert (f"goes to {address or 0:x}" in text) == bool(address)


# Binutils 2.40 knows none of the branches of Armv9.5 and later.
@pytest.mark.parametrize("word, text", [
    (0x5500003f, "retaasppc #0x400000"), (0x5520003f, "retabsppc #0x400000"),
    (0xd65f0be3, "retaasppcr x3"), (0xd65f0fe3, "retabsppcr x3"), (0xd6ff03e0, "texit"),
    (0xd69f0bff, "eretaa"), (0xd71f083f, "braa x1, sp"), (0xd63f0c5f, "blrabz x2")])
def test_the_newest_indirect_branches_are_followed_and_shown(cstrace, word, text):
    code = assemble(f"main: nop\n.inst {word}\n.end: nop\nother: ret\n.last:")
    packets = etm.start(code.main) + etm.atoms("E") + etm.address(code.other) + etm.atoms("E")
    flow = flow_of(cstrace, code, packets, "--protocol", "ete")
    assert flow.story(code) == "main-end other-last" and "get wrong" not in flow.stderr
    assert text in cstrace.run("decode", "dump.bin", "--image", code.path, "--view", "insns").stdout


@pytest.mark.parametrize("word, text", [
    (0x54fffff1, "bc.ne #0x400000"), (0xf4e23fe1, "cbne x1, x2, #0x400000"),
    (0x7522bfe1, "cblt w1, #5, #0x400000"), (0x74c2bfe1, "cbbeq w1, w2, #0x400000")])
def test_the_newest_conditional_branches_are_followed_and_shown(cstrace, word, text):
    code = assemble(f"main: nop\n.inst {word}\n.end: ret\n.last:")
    flow = flow_of(cstrace, code, etm.start(code.main) + etm.atoms("ENE"), "--protocol", "ete")
    assert flow.story(code) == "main-end main-end end-last"
    assert text in cstrace.run("decode", "dump.bin", "--image", code.path, "--view", "insns").stdout
