"""A real Go runtime on four CPUs. The program's source says what each stack must be."""
from collections import Counter

from support.go import build_go
from support.recorder import DATA
from support.story import folded

ROUNDS = 100
TRUE_STACKS = {
    "main.ping;main.pingLeaf": ROUNDS,
    "main.pong;main.pongLeaf": ROUNDS,
    "main.alpha;main.relay;main.alphaLeaf": ROUNDS,
    "main.beta;main.relay;main.betaLeaf": ROUNDS,
    "main.gamma;main.relay;main.gammaLeaf": ROUNDS,
    "main.delta;main.relay;main.deltaLeaf": ROUNDS,
    "main.deep;" + "main.descend;" * 51 + "main.deepLeaf": 1,
    "main.spinner;main.spin;main.spinLeaf": 1,
    "main.survivor;main.recoverLeaf": 1,
    "runtime.main;main.main;main.together;main.mainLeaf": 3}


def test_each_goroutine_of_a_stripped_program_has_its_own_stack(board, cstrace):
    board.install(build_go("-ldflags=-s -w"))
    board.run(f"cstrace record --pause-to-drain -- goroutines {ROUNDS}")
    stacks = {stack.split(";", 1)[1]: count for stack, count in folded(cstrace, DATA).items()}

    # A leaf is one instruction, so its count is that of its calls.
    leaves = Counter({stack.removeprefix("runtime.goexit;"): count
                      for stack, count in stacks.items() if stack.endswith("Leaf")})
    for name in "gamma", "delta":
        leaves[f"main.{name};main.relay;main.{name}Leaf"] += leaves.pop(
            f"[unknown];main.relay;main.{name}Leaf", 0)
    # The trace can nearly always tell the others apart, and must never mix them up.
    for stack in ("main.ping;main.pingLeaf", "main.pong;main.pongLeaf",
                  "main.alpha;main.relay;main.alphaLeaf", "main.beta;main.relay;main.betaLeaf"):
        unknown = leaves.pop("[unknown];" + ";".join(stack.split(";")[-2:]), 0)
        assert unknown <= ROUNDS // 20
        leaves[stack] += unknown
    assert leaves == TRUE_STACKS
    assert any("main.spin;runtime.asyncPreempt" in stack for stack in stacks)
    assert any("main.descend;runtime.morestack;runtime.newstack;runtime.copystack" in stack
               for stack in stacks)
    assert not any("main." in stack.partition("runtime.schedule")[0] for stack in stacks
                   if "runtime.schedule" in stack)
