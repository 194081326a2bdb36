"""Call stacks through every way of leaving a function. The counts can be read off the code."""
import struct

import pytest

from support import etm, trailer
from support.assembly import assemble
from support.emulated import compile_program, executed
from support.encoder import encode
from support.perf_data import one_thread
from support.story import CLONE, EXECVE, KERNEL, Story, folded

ENTRY_OFFSET = 24  # of e_entry in an ELF file


@pytest.fixture
def stacks(cstrace, tmp_path):
    """The folded stacks of a story, without what all begin with."""
    def of(story, *options, below="prog;_start"):
        found = folded(cstrace, story.write(tmp_path), *options)
        return {stack.removeprefix(below).lstrip(";"): count for stack, count in found.items()}
    return of


def story_of(text, route, **options):
    """One thread runs from _start along the route, and is then interrupted."""
    story = Story(assemble(text), **options)
    story.start("_start").run(route).exception()
    return story


def test_a_function_counts_under_each_of_its_callers(stacks):
    assert stacks(story_of("""
    _start: bl      one
    .a:     bl      leaf
    .end:   nop
    one:    bl      leaf
    .b:     ret
    leaf:   nop
            ret""", "b a end")) == {"": 2, "one": 2, "one;leaf": 2, "leaf": 2}


def test_recursion_gives_a_frame_for_each_level(stacks):
    assert stacks(story_of("""
    _start: bl      down
    .end:   nop
    down:   cbz     x0, .up
            bl      down
    .up:    ret""", "down down down up up up end")) == {
        "": 1, "down": 3, "down;down": 3, "down;down;down": 2}


def test_a_tail_call_replaces_its_caller(stacks):
    assert stacks(story_of("""
    _start: bl      direct
    .back:  nop
    .end:   nop
    direct: b       table
    last:   ret
    table:  br      x1""", "table last back end")) == {"": 2, "direct": 1, "table": 1, "last": 1}


def test_a_block_that_runs_into_the_next_function_is_split(stacks):
    assert stacks(story_of("""
    _start: bl      first
    .again: bl      first
    .end:   nop
    first:  nop
            nop
    second: nop
    third:  ret""", "again end")) == {"": 2, "first": 4, "second": 2, "third": 2}


def test_a_jump_table_stays_in_its_function(stacks):
    assert stacks(story_of("""
    _start: bl      switch
    .end:   nop
    switch: br      x1
            bl      switch
    .case:  ret""", "switch case end")) == {"": 1, "switch": 2}


def test_lazy_binding_leaves_no_frame_behind(stacks):
    assert stacks(story_of("""
    _start:  bl     stub
    .again:  bl     stub
    .end:    nop
    stub:    br     x17
    resolve: bl     fix_up
    .fixed:  br     x16
    fix_up:  ret
    puts:    ret""", "stub resolve fixed puts again puts end")) == {
        "": 2, "stub": 2, "resolve": 2, "resolve;fix_up": 1, "puts": 2}


def test_longjmp_returns_to_the_level_of_a_recursion_that_called_setjmp(stacks):
    found = stacks(story_of("""
    _start:  bl     dive
    dive:    cbz    x0, .deeper
             bl     _setjmp
    .set:    cbnz   x0, .landed
    .deeper: cbz    x1, .jump
             bl     dive
    .jump:   bl     longjmp
    .landed: bl     recover
    _setjmp: ret
    longjmp: br     x30
    recover: nop
    .end:    nop""", "dive set dive deeper jump longjmp set landed end"))
    assert found["dive;dive;longjmp"] == 1
    assert [stack for stack in found if "recover" in stack] == ["dive;recover"]


THROW = """
    _start:  bl     catcher
    .back:   nop
    .end:    nop
    middle:  bl     throw
    throw:   ret
    handle:  ret
    catcher: bl     middle
             ret
    {}
    .pad:    bl     handle
    .done:   ret"""


def test_an_exception_unwinds_to_its_landing_pad(stacks):
    assert stacks(story_of(THROW.format(""), "throw pad done back end")) == {
        "": 2, "catcher": 3, "catcher;middle": 1, "catcher;middle;throw": 1, "catcher;handle": 1}


def test_a_landing_pad_may_be_in_the_cold_part_of_its_function(stacks):
    cold = ".type catcher.cold, %function; .set catcher.cold, .; .size catcher.cold, 8"
    found = stacks(story_of(THROW.format(cold), "throw pad done back end"))
    assert (found[""], found["catcher.cold;handle"]) == (2, 1)


def test_switching_coroutines_forgets_the_stack(stacks):
    assert stacks(story_of("""
    _start:      bl     yield
    yield:       bl     swapcontext
    .resumed:    nop
    .end:        nop
    swapcontext: br     x16""", "swapcontext resumed end"), below="prog") == {
        "_start": 1, "_start;yield": 1, "_start;yield;swapcontext": 1, "[unknown];yield": 1}


SIGNALS = """
    _start:     bl      work
    .back:      nop
    .end:       nop
    work:       nop
    .middle:    nop
                ret
    handler:    bl      leaf
    .handled:   ret
    leaf:       ret
    sigreturn:  mov     x8, #139
    .svc:       svc     0
    next:       nop"""


def test_a_signal_handler_runs_above_the_code_that_it_interrupted(stacks):
    story = Story(assemble(SIGNALS))
    thread = story.start("_start").run("middle").exception().at("handler")
    thread.run("handled sigreturn svc").exception(etm.CALL).at("middle").run("back end").exception()
    assert stacks(story) == {"": 2, "work": 3, "work;handler": 2, "work;handler;leaf": 1,
                             "work;sigreturn": 2}


def test_a_second_signal_takes_the_place_of_the_first(stacks):
    story = Story(assemble(SIGNALS))
    thread = story.start("_start").run("middle").exception()
    for _ in range(2):
        thread.at("handler").run("handled sigreturn svc").exception(etm.CALL)
    thread.at("middle").run("back end").exception()
    assert stacks(story) == {"": 2, "work": 3, "work;handler": 4, "work;handler;leaf": 2,
                             "work;sigreturn": 4}


@pytest.mark.parametrize("where, rest",
                         [("work", "back end"), ("middle", "back end"), ("back", "end")])
def test_an_interrupt_and_a_migration_change_nothing(stacks, where, rest):
    story = Story(assemble(SIGNALS))
    story.start("_start").run(where).exception().sleep(500, cpu=4).run(rest).exception()
    assert stacks(story) == {"": 2, "work": 3}


FORKS = """
    _start: bl      first
    .a:     bl      second
    .end:   nop
    first:  bl      clone
    .b:     ret
    second: bl      clone
    .c:     ret
    clone:  mov     x8, #220
    .svc:   svc     0
            cbz     x0, .fresh
            ret
    .fresh: bl      routine
    routine: nop
    .idle:  nop"""


def test_each_child_starts_with_the_stack_of_its_own_fork(stacks):
    story = Story(assemble(FORKS))
    parent, children = story.start("_start"), []
    for route, tid in ("svc", 8), ("b a svc", 9):
        children.append(parent.run(route).enter_syscall(CLONE).spawn(tid))
        parent.leave_syscall(tid)
    parent.run("c end").exception()
    children[0].rename("elder").run("b a").exception().leave_cpu()
    children[1].rename("younger").run("c end").exception()
    found = stacks(story, below="")
    assert {stack: count for stack, count in found.items() if "prog" not in stack} == {
        "elder;_start;first;clone": 2, "elder;_start;first": 1,
        "younger;_start;second;clone": 2, "younger;_start;second": 1}


def test_a_new_thread_starts_with_an_empty_stack(stacks):
    story = Story(assemble(FORKS))
    child = story.start("_start").run("svc").enter_syscall(CLONE).spawn(8, is_thread=True)
    child.rename("worker").run("fresh idle").exception()
    assert stacks(story, "--tid", 8, below="worker") == {"clone": 2, "clone;routine": 1}


def test_exec_starts_a_new_stack_under_the_new_name(stacks, tmp_path):
    code = assemble("""
    begin:  bl      launch
    launch: mov     x8, #221
    .svc:   svc     0
            nop""")
    code = code.copy(tmp_path / "program")
    with open(code.path, "r+b") as file:
        file.seek(ENTRY_OFFSET)
        file.write(struct.pack("<Q", code.begin))
    story = Story(code)
    thread = story.start("begin").run("svc").enter_syscall(EXECVE).rename("next", is_exec=True)
    thread.leave_syscall().at("begin").run("svc").exception()
    assert stacks(story, below="") == {
        "prog;begin": 1, "prog;begin;launch": 2, "next;begin": 1, "next;begin;launch": 1}


def test_the_name_follows_an_exec_that_fell_in_a_gap(stacks):
    story = Story(assemble("_start: nop\nmain: nop\n.a: nop\n.b: nop\n.c: nop"))
    thread = story.start("main", name="sh").run("a").exception().lose_trace()
    thread.rename("env", is_exec=True).rename("xz", is_exec=True).story.wait(10)
    thread.run("c").exception()
    assert stacks(story, below="") == {"sh;[unknown];main": 1, "xz;[unknown];main": 2}


NESTED = """
    _start: bl      outer
    .a:     nop
    .end:   nop
    outer:  mov     x29, sp
            bl      middle
    .b:     ret
    middle: mov     x29, sp
            bl      inner
    .c:     nop
    .d:     ret
    inner:  nop
    .svc:   svc     0
    .in:    nop
            ret"""


def test_frames_from_before_the_trace_are_one_unknown(stacks):
    story = Story(assemble(NESTED))
    story.start("middle").run("svc").exception()
    assert stacks(story, below="prog") == {"[unknown];middle": 2, "[unknown];middle;inner": 1}


def test_returns_reveal_outer_frames_also_for_what_ran_before(stacks):
    story = Story(assemble(NESTED))
    story.start("in").run("c b").exception()
    assert stacks(story, below="prog") == {
        "[unknown];outer;middle;inner": 2, "[unknown];outer;middle": 2}


def test_a_return_to_the_start_leaves_nothing_unknown(stacks):
    story = Story(assemble(NESTED))
    story.start("d").run("b a end").exception()
    assert stacks(story) == {"": 1, "outer": 1, "outer;middle": 1}


def test_a_sampled_call_chain_reveals_outer_frames(stacks):
    story = Story(assemble(NESTED))
    story.start("middle").run("svc").syscall(chain="b a").run("c").exception()
    assert stacks(story) == {"outer;middle": 2, "outer;middle;inner": 4}


def test_a_chain_that_skips_the_caller_of_a_leaf_says_so(stacks):
    story = Story(assemble(NESTED))
    story.start("inner").run("svc").syscall(chain="b a")
    assert stacks(story, "--weight", "syscalls") == {"outer;[unknown];inner": 1}


def test_a_chain_ends_at_an_address_that_follows_no_call(stacks):
    story = Story(assemble(NESTED))
    story.start("middle").run("svc").syscall(chain="b end")
    assert stacks(story, "--weight", "syscalls", below="prog") == {
        "[unknown];outer;middle;inner": 1}


def test_after_a_gap_the_old_frames_are_not_guessed(stacks):
    story = Story(assemble(NESTED))
    story.start("_start").run("inner").lose_trace().at("in").run("c d").exception()
    assert stacks(story, below="prog") == {
        "_start": 1, "_start;outer": 2, "_start;outer;middle": 2,
        "[unknown];middle;inner": 2, "[unknown];middle": 1}


CALLBACK = """
    _start:   bl      sort
    .back:    nop
    .end:     nop
    compare:  ret
    sort:     nop
    .sorting: nop"""


def test_a_filter_leaves_an_unknown_frame_for_the_code_outside(stacks):
    story = Story(assemble(CALLBACK))
    story.perf.trailer.append(trailer.address_filter("_start,compare"))
    thread = story.start("_start").run("sort")
    for _ in range(2):
        thread.at("compare").run("sorting")
    thread.at("back").run("end").exception()
    assert stacks(story) == {"": 2, "[unknown];compare": 2}


def test_the_stack_outlives_a_call_into_missing_code(cstrace, tmp_path):
    code = assemble("""
    _start: bl      main
    main:   blr     x1
    .back:  nop
    .end:   nop""")
    packets = (etm.start(code["_start"], 7) + etm.atoms("EE") + etm.address(0x900000)
               + etm.atoms("E") + etm.address(code.back) + etm.exception(etm.IRQ, code.end))
    assert folded(cstrace, one_thread(tmp_path, code, packets)) == {
        "program;_start": 1, "program;_start;main": 2}


def test_a_traced_kernel_keeps_each_threads_frames_across_a_switch(stacks):
    kernel = assemble("""
    vectors:    bl      schedule
    .leave_:    eret
    schedule:   bl      switch_to
    .back_:     ret
    switch_to:  b       .swap_
    .swap_:     ret""", address=KERNEL, name="kernel")
    story = Story(assemble(SIGNALS), kernel=kernel)
    first = story.start("_start").run("middle").exception().at("vectors").run("swap_")
    second = story.start("leaf", tid=8, name="other")
    first.hand_over(second).run("back_ leave_ handled").exception().at("vectors").run("swap_")
    second.hand_over(first).run("back_ leave_ middle back end").exception()
    assert stacks(story, "--tid", 7) == {
        "": 2, "work": 3, "work;vectors": 2, "work;vectors;schedule": 2,
        "work;vectors;schedule;switch_to": 2}


def test_the_way_into_a_kernel_with_kpti_keeps_the_users_frames(stacks):
    kernel = assemble("""
    trampoline: bl      .ahead_
                b       .
    .ahead_:    ret
    vectors:    nop
    .entry_:    nop
    .leave_:    eret""", address=KERNEL, name="kernel")
    story = Story(assemble(SIGNALS), kernel=kernel)
    thread = story.start("_start").run("middle").exception().at("trampoline")
    thread.run("ahead_ entry_ leave_ middle back end").exception()
    assert stacks(story) == {"": 2, "work": 3, "work;trampoline": 1,
                             "work;trampoline;trampoline": 1, "work;vectors": 2}


def test_code_without_symbols_is_named_by_where_it_was_called(stacks):
    code = assemble("""
    _start: bl      .first
    .end:   nop
    .size _start, 8
            .section .more, "ax"
    .first: bl      .second
    .back:  ret
    .second: ret""")
    story = Story(code)
    story.start("_start").run("back end").exception()
    first, second = (f"program+{code[label]:#x}" for label in ("first", "second"))
    assert stacks(story) == {"": 1, first: 2, f"{first};{second}": 1}


def test_a_runaway_recursion_is_truncated_and_still_counted_exactly(cstrace, tmp_path):
    code = assemble("""
    _start: bl      down
    down:   bl      down""")
    path = one_thread(tmp_path, code, etm.start(code["_start"], 7) + etm.atoms("E" * 200_000))
    found = folded(cstrace, path)
    assert sum(found.values()) == 200_000
    assert max(stack.count(";") for stack in found) == 1024 + 2
    assert "[truncated]" in cstrace.run("report", path).stderr
    down = cstrace.json("report", path)["functions"][0]
    assert (down["name"], down["self"], down["total"]) == ("down", 199_999, 199_999)


def test_totals_stay_exact_with_more_stacks_than_the_tree_holds(cstrace, tmp_path):
    """Two functions each call both, 19 deep: a million different stacks."""
    code = assemble("""
    _start: bl      left
    .end:   nop
    left:   cbz     x0, .l2
            bl      left
    .l1:    bl      right
    .l2:    ret
    right:  cbz     x0, .r2
            bl      left
    .r1:    bl      right
    .r2:    ret""")
    left = right = etm.atoms("EE")
    for level in range(19):
        sync = etm.sync() + etm.address_with_context(code.left, 7) if level == 8 else b""
        left, right = (etm.atoms("NE") + sync + left + etm.address(first, 9) + etm.atoms("E")
                       + right + etm.address(second, 9) + etm.atoms("E")
                       for first, second in ((code.l1, code.l2), (code.r1, code.r2)))
    path = one_thread(tmp_path, code, etm.start(code["_start"], 7) + etm.atoms("E") + left)
    instructions = 2**19 * 2 + (2**19 - 1) * 4
    found = {row["name"]: row for row in cstrace.json("report", path)["functions"]}
    assert set(found) == {"_start", "left", "right"}
    assert (found["left"]["total"], found["left"]["calls"]) == (instructions, 2**19)
    # All but the chain of 20 `left`s from the top is inside some `right`.
    assert found["right"]["total"] == instructions - 19 * 4 - 2


INLINED = """
static volatile int sink;
__attribute__((noipa)) void leaf(void) { sink++; }
static inline __attribute__((always_inline)) void inner(void) { leaf(); sink++; }
static inline __attribute__((always_inline)) void outer(void) { inner(); }
int main(void) { outer(); leaf(); return 0; }
"""


def test_inlined_functions_have_frames_unless_turned_off(cstrace, tmp_path):
    program = compile_program(INLINED)
    path = one_thread(tmp_path, program, encode(program, executed(program)))

    def below_main(*options):
        return {stack.partition(";main;")[2]: count
                for stack, count in folded(cstrace, path, *options).items() if ";main;" in stack}

    inlined, plain = below_main(), below_main("--no-inline")
    assert set(inlined) == {"leaf", "outer;inner", "outer;inner;leaf"}
    assert plain == {"leaf": inlined["leaf"] + inlined["outer;inner;leaf"]}


INLINED_JUMP = r"""
static volatile int sink;
__attribute__((noipa)) void leaf(void) { sink++; }
static inline __attribute__((always_inline)) void inner(void) { asm volatile("b leaf"); }
__attribute__((noipa)) void host(void) {
    asm volatile("mov x9, x30\n bl leaf\n mov x30, x9\n b 1f\n 1:");
    inner();
}
int main(void) { for (int i = 0; i < 50; i++) host(); }
"""


def test_a_jump_out_of_an_inlined_function_leaves_its_host_too(cstrace, tmp_path):
    program = compile_program(INLINED_JUMP)
    path = one_thread(tmp_path, program, encode(program, executed(program)))
    stacks = {stack.partition(";main;")[2]: count for stack, count in folded(cstrace, path).items()}
    assert stacks["host;inner"] == 50 and stacks["host;leaf"] == stacks["leaf"]


RECURSIVE_CATCH = """
static volatile int sink;
extern "C" __attribute__((noipa)) void caught() { sink++; }
extern "C" __attribute__((noipa)) void descend(int depth) {
    if (depth == 0) throw 1;
    if (depth == 3) try { descend(2); } catch (int) { caught(); }
    else descend(depth - 1);
    sink++;
}
int main() { descend(4); }
"""


def test_an_exception_is_caught_at_the_right_level_of_a_recursion(cstrace, tmp_path):
    program = compile_program(RECURSIVE_CATCH, language="c++")
    path = one_thread(tmp_path, program, encode(program, executed(program)))
    assert [stack.partition(";main;")[2] for stack in folded(cstrace, path) if "caught" in
            stack.split(";")] == ["descend;descend;caught"]


def test_unwind_tables_give_stripped_functions_their_bounds(stacks):
    """So a tail call is seen, and a function that is found running has a name."""
    code = assemble("""
    .first:  .cfi_startproc
             nop
    .inside: b      .second
             .cfi_endproc
    .second: .cfi_startproc
             nop
    .end:    nop
             .cfi_endproc""")
    story = Story(code)
    story.start("inside").run("end").exception()
    assert stacks(story, below="prog;[unknown]") == {
        f"program+{code.first:#x}": 1, f"program+{code.second:#x}": 1}


def test_a_name_cannot_break_a_folded_line(stacks):
    story = Story(assemble(CALLBACK))
    story.start("_start", name="a;b\n\x1b c").run("sorting").exception()
    assert set(stacks(story, below="")) == {
        r"a\x3bb\x0a\x1b c;_start", r"a\x3bb\x0a\x1b c;_start;sort"}
