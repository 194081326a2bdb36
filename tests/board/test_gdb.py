"""gdb on a real kernel's recordings: shared libraries, threads, the kernel and crashes."""
import re

from support.daemon import BUFFER, Daemon
from support.gdb import debug, functions_in, places_in, walk
from support.programs import BARE, relocated, single_step
from support.recorder import DATA, small_etr_board


def test_steps_through_libraries_are_those_of_the_single_stepped_run(board, program, cstrace):
    dynamic = program("dynamic", "-lm")
    board.install(dynamic)
    board.run("cstrace record -- dynamic")
    *_, forth, back = debug(cstrace, DATA, "break *main", "reverse-continue", walk("stepi", 1000),
                            walk("reverse-stepi", 1000))
    assert relocated(places_in(forth)) == relocated(single_step(dynamic, start="main")[:1001])
    assert places_in(back) == places_in(forth)[::-1]


def test_each_thread_has_its_backtrace(board, program, cstrace):
    board.install(program("nested", "-fomit-frame-pointer", "-pthread"))
    board.run("cstrace record -- nested 3")
    *_, main, _, _, _, beside, threads = debug(cstrace, DATA, "tbreak leaf thread 1",
                                               "reverse-continue", "bt", "continue",
                                               "tbreak leaf if $_thread != 1", "reverse-continue",
                                               "bt", "info threads")
    assert [name for name in functions_in(main)
            if name != "??"] == ["leaf", "spin", "compare", "qsort_r", "sort", "main"]
    assert functions_in(beside)[:3] == ["leaf", "spin", "beside"]
    assert len(re.findall(r'Thread \d+ "nested"', threads)) == 2


def test_a_system_call_leads_into_the_kernel(board, program, cstrace):
    board.install(program("steps", *BARE))
    board.run("cstrace record --kernel --backend sysfs -- steps 1 w")
    *_, backtrace = debug(cstrace, DATA, "break do_exit", "reverse-continue", "bt")
    assert functions_in(backtrace)[0] == "do_exit" and functions_in(backtrace)[-1] == "main"


def test_a_daemons_dump_opens_at_the_crash(boards, program, cstrace):
    board = small_etr_board(boards, BUFFER)
    board.install(program("nested", "-fomit-frame-pointer", "-pthread"))
    daemon = Daemon(board, cstrace, "sysfs")
    daemon.start("watch = nested")
    daemon.shell("taskset -c 3 nested 200000 store || true; dumped 1")
    daemon.end()
    start, backtrace, _, _, earlier = debug(cstrace, daemon.folder / daemon.dumps()[0], "bt",
                                            "break leaf", "reverse-continue", "bt")
    assert "got SIGSEGV" in start
    assert functions_in(backtrace)[:3] == ["store", "end", "compare"]
    assert functions_in(backtrace)[-1] == "main"
    # The call of spin has left the buffer, so only a stack copy from before can tell its caller.
    assert functions_in(earlier)[:3] in (["leaf", "spin", "[unknown]"], ["leaf", "spin", "compare"])
