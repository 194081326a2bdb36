"""What goes into a recording: the kernel, filters, events, and the trace units' options."""
import pytest

from support.command import addresses, gap_reasons, of_type
from support.programs import (BARE, BARE_TEXT, assert_same_flow, in_bare_text, single_step,
                              symbols)
from support.recorder import DATA, Recorder, reference
from support.stock_perf import perf

SIZE = 20
KERNEL_HALF = 1 << 63
PAGE = 0x1000
GETPID = 172


def functions(recorder, *options):
    report = recorder.cstrace.json("report", DATA, *options)
    return {function["name"]: function for function in report["functions"] if function["self"]}


def test_kernel_is_traced_and_decodes_from_the_recording_alone(recorder, steps):
    done = recorder.run(f"--kernel -- steps {SIZE} ww")
    if recorder.has_one_cpu:  # and so no context IDs
        assert "with --kernel is unreliable" in done.stderr
        assert any(name.endswith("sys_getpid") for name in functions(recorder, "--all-processes"))
        return
    items = recorder.items()
    assert not {"no-image", "wrong-image", "damaged"} & set(gap_reasons(items))
    assert_same_flow(in_bare_text(addresses(items)), reference(steps, SIZE, "ww")[0])
    assert any(name.endswith("sys_getpid") for name in functions(recorder))


@pytest.mark.parametrize("loaded", ["before", "meanwhile"])
def test_kernel_includes_modules(boards, cstrace, loaded):
    recorder = Recorder(boards(disposable=True), cstrace, "auto")
    load, use = "insmod /lib/modules/dummy.ko", "cat /sys/class/net/dummy0/statistics/rx_bytes"
    before, command = (load, use) if loaded == "before" else ("", f"sh -c '{load}; {use}'")
    recorder.shell(f"{before}\n{recorder.command} --kernel --pause-to-drain -- {command}")
    assert functions(recorder)["dummy_get_stats64"]["file"] == "[dummy]"


def test_without_kernel_only_user_space_is_traced(recorder, steps):
    recorder.run(f"--cpus {recorder.cpu_list} -- steps {SIZE} w")
    assert max(addresses(recorder.items())) < KERNEL_HALF


class TestFilters:
    @pytest.fixture
    def board(self, boards):
        """An address comparator cannot be taken out of use again."""
        return boards(disposable=True)

    @pytest.fixture(autouse=True)
    def only_where_perf_can(self, recorder):
        recorder.needs_all_of_perf()

    def test_a_function_and_a_range_keep_exactly_their_code(self, recorder, steps):
        fib, triple = symbols(steps)["fib"], symbols(steps)["triple"]
        recorder.run(f"--filter fib --filter {triple.start:#x}-{triple.stop:#x} "
                     f"-- steps {SIZE} 0w3w")
        items = recorder.items()
        assert gap_reasons(items) == []
        assert_same_flow(addresses(items), [at for at in reference(steps, SIZE, "0w3w")[0]
                                            if at in fib or at in triple])
        recorder.run(f"-- steps {SIZE} 0w3w")
        recorder.assert_exact(steps, SIZE, "0w3w")

    def test_a_file_is_found_where_a_wrapper_loads_it(self, recorder, program):
        dynamic = program("dynamic", "-lm")
        path = recorder.board.install(dynamic)
        recorder.run(f"--filter {path} -- sh -c 'dynamic; true'")
        items, found = recorder.items(), functions(recorder)
        assert gap_reasons(items) == []
        assert {function["file"] for function in found.values()} == {str(path)}
        main = symbols(dynamic)["main"]
        flow = single_step(dynamic, start="main")
        assert found["main"]["self"] == sum(0 <= at - flow[0] < len(main) for at in flow)

    def test_a_nameless_function_is_taken_as_a_report_shows_it(self, recorder, program):
        named = program("steps", *BARE)
        recorder.board.install(program("steps", *BARE, "-s"))
        recorder.run(f"-- steps {SIZE} w")
        fib = symbols(named)["fib"]
        shown = max(functions(recorder).values(), key=lambda row: row["self"])["name"]
        assert shown == f"steps+{fib.start:#x}"
        recorder.run(f"--filter {shown} -- steps {SIZE} w")
        assert_same_flow(addresses(recorder.items()),
                         [at for at in reference(named, SIZE, "w")[0] if at in fib])

    def test_a_library_function_is_traced_from_its_first_call(self, recorder, program):
        recorder.board.install(program("dynamic", "-lm"))
        libm = recorder.shell("find /lib/ /usr/lib/ -name libm.so.6 || true").stdout.split()[0]
        recorder.run(f"--filter main --filter sin@{libm} -- dynamic")
        items = recorder.items()
        assert gap_reasons(items) == []
        ranges = of_type(items, "range")
        assert {item["symbol"] for item in ranges} == {"main", "sin"}
        # COUNT in dynamic.c
        assert sum((item["symbol"], item["offset"]) == ("sin", 0) for item in ranges) == 100

    def test_pid_finds_the_function_in_the_running_process(self, recorder, steps):
        recorder.shell(f"""
            gate
            steps {SIZE} 3prw <&3 >/tmp/out & pid=$!
            await 'has_lines /tmp/out 1'
            {recorder.start("--pid $pid --filter halve")}
            printf x >&3
            wait $recorder""")
        halve = symbols(steps)["halve"]
        assert_same_flow(addresses(recorder.items()),
                         [at for at in reference(steps, SIZE, "3prw")[0] if at in halve])

    def test_pid_waits_for_a_file_that_is_loaded_later(self, recorder, program):
        path = recorder.board.install(program("dynamic", "-lm"))
        recorder.shell(f"""
            gate
            taskset -c 3 sh -c 'echo ready; read -r _; dynamic; true' <&3 >/tmp/out & pid=$!
            await 'has_lines /tmp/out 1'
            {recorder.start(f"--pid $pid --filter _start@{path}")}
            echo >&3
            wait $recorder""")
        first = of_type(recorder.items(), "range")[0]
        assert (first["symbol"], first["offset"]) == ("_start", 0)

    def test_too_many_are_refused_before_anything_runs(self, recorder, steps):
        filters = " ".join(f"--filter {name}" for name in ("fib", "halve", "triple", "work", "nap"))
        done = recorder.run(f"{filters} -- steps 1 p", status=125)
        assert "5 filters are too many" in done.stderr
        assert done.stdout == "" and not (recorder.board.folder / DATA).exists()


def samples(recorder, event, fields):
    """As stock perf reads them, which shows that the formats are in the file."""
    text = perf(recorder.board.folder, "script", "-f", "-i", DATA, "--no-itrace", "-G",
                "--comms", "steps", "-F", f"comm,event,{fields}")
    return [line.split(f"{event}:", 1)[1].split() for line in text.splitlines()
            if f"{event}:" in line]


def test_events_come_with_their_fields_and_leave_the_flow_whole(recorder, steps):
    recorder.run("--events sched,syscalls,faults --events timer:hrtimer_start "
                 f"-- steps {SIZE} wfnwffnw")
    recorder.assert_exact(steps, SIZE, "wfnwffnw")
    numbers = [int(fields[1]) for fields in samples(recorder, "sys_enter", "trace")]
    assert numbers == [GETPID, 101, GETPID, 101, GETPID, 93]  # nanosleep between, then exit
    pages = symbols(steps)["pages"]
    touched = [int(fields[0], 16) for fields in samples(recorder, "minor-faults", "addr")]
    assert [at for at in touched if at in pages] == list(pages[:3 * PAGE:PAGE])
    switches = samples(recorder, "sched_switch", "trace")
    assert switches and all("prev_comm=steps" in fields for fields in switches)
    assert len(samples(recorder, "hrtimer_start", "trace")) >= 2


def test_call_graph_adds_the_user_callers_to_each_event(recorder, steps):
    recorder.run(f"--events raw_syscalls:sys_enter --call-graph fp -- steps {SIZE} w")
    text = perf(recorder.board.folder, "script", "-f", "-i", DATA, "--no-itrace", "-F", "event,ip")
    offsets = text.split("raw_syscalls:sys_enter:")[1].split()  # of the first event, in the file
    chain = [BARE_TEXT.start + int(offset, 16) for offset in offsets]
    named = [name for at in chain for name, span in symbols(steps).items() if at - 4 in span]
    assert named == ["work", "take_steps", "main", "_start"]


def test_an_unknown_tracepoint_is_refused(recorder):
    done = recorder.run("--events sched:no_such_thing -- echo ran", status=125)
    assert "no tracepoint sched:no_such_thing" in done.stderr and done.stdout == ""


def packets(recorder):
    return [item["packet"] for item in of_type(recorder.items(view="packets"), "packet")]


def count(names, part):
    return sum(part in name for name in names)


def test_timestamps_are_on_unless_refused(recorder, steps):
    recorder.run(f"-- steps {SIZE} w")
    assert count(packets(recorder), "TIMESTAMP") > 0
    recorder.run(f"--no-timestamps -- steps {SIZE} w")
    assert count(packets(recorder), "TIMESTAMP") == 0
    assert_same_flow(addresses(recorder.items()), reference(steps, SIZE, "w")[0])


@pytest.mark.parametrize("option, part, grows", [("--cycle-counts", "CCNT", True),
                                                 ("--return-stack", "ADDR", False),
                                                 ("--branch-broadcast", "ADDR", True)])
def test_hardware_options_change_the_packets_and_not_the_flow(recorder, steps, option, part, grows):
    if recorder.has_one_cpu:
        assert "--backend sysfs" in recorder.run(f"{option} -- true", status=125).stderr
        return
    recorder.run(f"-- steps {SIZE} w")
    plain = count(packets(recorder), part)
    recorder.run(f"{option} -- steps {SIZE} w")
    changed = count(packets(recorder), part)
    assert changed > 1.2 * plain if grows else changed < 0.8 * plain
    recorder.assert_exact(steps, SIZE, "w")
