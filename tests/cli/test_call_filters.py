"""--max-depth and --collapse, which hide frames of the calls view."""
import pytest

from support.assembly import assemble
from support.story import WRITE, Story


@pytest.fixture
def path(tmp_path):
    """main calls the library's sort, whose merge calls main's compare, and then flush."""
    program = assemble("""
    _start: bl      main
    .end:   nop
    main:   blr     x1
    .a:     ret
    compare: bl     key
    .b:     ret
    key:    ret""")
    library = assemble("""
    sort:   b       begin
    begin:  bl      merge
    .c:     bl      flush
    .d:     ret
    merge:  blr     x2
    .e:     ret
    flush:  nop
    .svc:   svc     0
            ret""", name="libsort.so.1", shared=True).moved(0x7000000)
    story = Story(program, library)
    story.start("_start").run("sort compare b e c svc").syscall(WRITE).run("d a end").exception()
    return story.write(tmp_path)


def outline(cstrace, path, *options):
    return " ".join(f"{item['depth']}:{item['function']}" if item["type"] == "enter" else "write"
                    for item in cstrace.items(path, *options, view="calls")
                    if item["type"] in ("enter", "syscall"))


@pytest.mark.parametrize("options, shown", [
    ("", "0:_start 1:main 2:sort 2:begin 3:merge 4:compare 5:key 3:flush write"),
    ("--max-depth 2", "0:_start 1:main"),
    ("--collapse libsort", "0:_start 1:main 2:sort 3:compare 4:key write"),
    ("--collapse all --max-depth 4", "0:_start 1:main 2:sort 3:compare write"),
    ("--call merge:1 --max-depth 2", "0:merge 1:compare")])
def test_frames_are_hidden(cstrace, path, options, shown):
    assert outline(cstrace, path, *options.split()) == shown


def test_a_collapsed_call_has_all_that_it_ran(cstrace, path):
    assert [item["instructions"] for item in cstrace.items(path, "--collapse", "all", view="calls")
            if item["type"] == "exit" and item["function"] == "sort"] == [12]


def test_a_library_that_did_not_run_is_named(cstrace, path):
    assert "'libs'" in cstrace.run("decode", path, "--collapse", "libs").stderr
    cstrace.run("decode", path, "--view", "ranges", "--max-depth", 1, status=2)
