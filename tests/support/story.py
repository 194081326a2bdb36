"""Makes a recording by telling what threads do, in order. An instruction takes 1 ns.

    story = Story(code)
    thread = story.start("main")
    thread.run("back done").syscall(WRITE, result=5).run("end")
    path = story.write(tmp_path)

run() goes on until it has reached each label in turn. It follows direct branches by itself. An
indirect branch goes to the next label, and a conditional one is taken if it leads there.
"""
import struct

from support import etm, trailer, tracepoints
from support.encoder import (CALL, CONDITIONAL, INDIRECT, INDIRECT_CALL, JUMP, PLAIN, SVC, Encoder,
                             classify)
from support.perf_data import CONTEXT_USER, PerfData

START = 10**9
ERET = 0xd69f03e0
KERNEL = 0xffff800008001000  # where to assemble a kernel
STACK = 0x7ffff000
READ, WRITE, NANOSLEEP, RESTART, GETPID = 63, 64, 101, 128, 172
BRK, MUNMAP, MREMAP, CLONE, EXECVE, MMAP = 214, 215, 216, 220, 221, 222


def _target(word, at):
    """Of a direct branch."""
    bits, shift = ((26, 0) if classify(word) != CONDITIONAL else
                   (14, 5) if word & 0x7e000000 == 0x36000000 else (19, 5))
    distance = word >> shift & (1 << bits) - 1
    return at + 4 * (distance - (distance >> bits - 1 << bits))


class Story:
    def __init__(self, *programs, kernel=None, events=True, timed=True, **options):
        """`events` records system calls and faults. `timed` gives the trace timestamps."""
        self.programs, self.kernel, self.events, self.timed = programs, kernel, events, timed
        self.perf = PerfData(cpu_wide=timed, exact_time=timed, times=True, kernel=bool(kernel),
                             **options)
        self.time, self.skew, self.encoders = START, 0, {}
        if kernel:
            self.perf.map_kernel(kernel.start, len(kernel.code))
            names = {"_text": kernel.start, **kernel.labels,
                     "_etext": kernel.start + len(kernel.code)}
            listing = "".join(f"{at:x} T {name}\n" for name, at in names.items() if name[-1] != "_")
            self.perf.trailer += [trailer.kernel_text(kernel.start, kernel.code),
                                  trailer.kernel_symbols(listing)]

    def __getitem__(self, label):
        """Ending a kernel's label with _ keeps it out of its symbols."""
        return next(code[label] for code in (*self.programs, self.kernel)
                    if code and label in code.labels)

    def word(self, at):
        return next(code.word(at) for code in (*self.programs, self.kernel)
                    if code and 0 <= at - code.start < len(code.code))

    def wait(self, ns):
        self.time += ns
        return self.time

    def start(self, label, tid=7, name="prog", cpu=0):
        """A process that is found running at `label`."""
        self.perf.comm(tid, name, time=self.wait(10), cpu=cpu)
        for program in self.programs:
            self.perf.map(tid, program, time=self.wait(1), cpu=cpu)
            self.perf.trailer.append(trailer.code(program))
        return Thread(self, tid, cpu, self[label])

    def write(self, folder):
        self.perf.chunk({cpu: bytes(encoder) for cpu, encoder in self.encoders.items()},
                        time=self.wait(10))
        return self.perf.write(folder)


class Thread:
    def __init__(self, story, tid, cpu, pc):
        self.story, self.tid, self.cpu, self.pc = story, tid, cpu, pc
        self.is_traced = self.is_on_cpu = False

    @property
    def encoder(self):
        story = self.story
        if self.cpu not in story.encoders:
            story.encoders[self.cpu] = Encoder(ticks=START if story.timed else None, stamp_every=1)
        story.encoders[self.cpu].ticks = story.time + story.skew
        return story.encoders[self.cpu]

    def _place(self):
        self.encoder.put(etm.address_with_context(self.pc, self.tid, el=self.pc >> 63))
        self.encoder.history = []
        self.encoder.put_timestamp()

    def _go_on(self):
        if not self.is_on_cpu:
            self.story.perf.switch(self.tid, out=False, time=self.story.time, cpu=self.cpu)
        if not self.is_traced:
            if self.encoder.synced_at is None:
                self.encoder.put_sync()
            self.encoder.put(etm.TRACE_ON)
            self._place()
        self.is_traced = self.is_on_cpu = True

    def _step(self, wanted):
        at, word = self.pc, self.story.word(self.pc)
        kind = classify(word)
        assert kind != SVC, f"no label stops before the SVC at {at:#x}"
        self.story.wait(1)
        if kind in (INDIRECT, INDIRECT_CALL):
            self.pc = wanted
        elif kind in (JUMP, CALL) or (kind == CONDITIONAL and _target(word, at) == wanted):
            self.pc = _target(word, at)
        else:
            self.pc += 4
        if word == ERET:
            self.encoder.put(etm.atoms("E") + etm.EXCEPTION_RETURN)
            self._place()
        elif kind != PLAIN:
            self.encoder.branch(kind, at, self.pc)

    def run(self, labels):
        self._go_on()
        for label in labels.split():
            wanted = self.story[label]
            self._step(wanted)
            while self.pc != wanted:
                self._step(wanted)
        return self

    def exception(self, kind=etm.IRQ):
        """Into a kernel that is not traced, unless at() follows. An SVC is run first."""
        self._go_on()
        if kind == etm.CALL:
            assert classify(self.story.word(self.pc)) == SVC
            self.story.wait(1)
            self.pc += 4
        self.encoder.exception(kind, self.pc)
        self.is_traced = False
        return self

    def at(self, label):
        """Goes on there: after an exception, or after code that is left out."""
        follows_exception = not self.is_traced
        self.pc, self.is_traced = self.story[label], False
        if self.pc >> 63 and follows_exception and self.is_on_cpu:
            self._place()
            self.is_traced = True
        return self

    def hand_over(self, other):
        """A context switch in the traced kernel."""
        self.story.perf.switch(self.tid, True, other.tid, time=self.story.time, cpu=self.cpu)
        self.story.perf.switch(other.tid, False, self.tid, time=self.story.time, cpu=self.cpu)
        other.pc, other.is_traced, other.is_on_cpu, self.is_on_cpu = self.pc, True, True, False
        other._place()
        return other

    def lose_trace(self, ns=100):
        """The trace unit overflows. What follows is not traced until the next run()."""
        self.encoder.put(etm.OVERFLOW)
        self.encoder.synced_at, self.is_traced = None, False
        self.story.wait(ns)
        return self

    def sample(self, event, chain=None, after=1, **fields):
        """`chain` has the labels of the return addresses."""
        if chain is not None:
            chain = [CONTEXT_USER, self.pc, *(self.story[label] for label in chain.split())]
        self.story.perf.sample(event, self.tid, chain=chain, time=self.story.wait(after),
                               cpu=self.cpu, **fields)
        return self

    def copy_stack(self, *words, after=1, **registers):
        """Copies a stack of these words, and registers such as x30. Each may be a label."""
        def value(given):
            return self.story[given] if isinstance(given, str) else given

        registers = {"sp": STACK, "pc": self.pc, **registers}
        names = [*(f"x{number}" for number in range(31)), "sp", "pc"]
        self.story.perf.trailer.append(trailer.stack_copy(
            self.story.wait(after), self.tid, [value(registers.get(name, 0)) for name in names],
            struct.pack(f"<{len(words)}Q", *map(value, words))))
        return self

    def signal(self, number, code, *words, has_handler=False, **registers):
        self.copy_stack(*words, **registers).story.perf.trailer.append(
            trailer.signal(self.story.time, self.tid, self.tid, number, code, has_handler))
        return self

    def sleep(self, ns, preempted=False, cpu=None):
        """Leaves the CPU, in the kernel, and comes back."""
        self.leave_cpu(preempted).story.wait(ns)
        return self.wake(cpu)

    def leave_cpu(self, preempted=False):
        self.story.perf.switch(self.tid, True, preempted=preempted, time=self.story.wait(1),
                               cpu=self.cpu)
        return self

    def wake(self, cpu=None):
        self.cpu = self.cpu if cpu is None else cpu
        self.story.perf.switch(self.tid, False, time=self.story.time, cpu=self.cpu)
        self.story.wait(1)
        return self

    def enter_syscall(self, number, args=(), traced=True, chain=None):
        if traced:
            self.exception(etm.CALL)
        self.number = number
        if self.story.events:
            self.sample(tracepoints.SYS_ENTER, chain, id=number, args=args)
        return self

    def leave_syscall(self, result=0, after=10):
        """`after` ns after the thread's last record."""
        if self.story.events:
            self.sample(tracepoints.SYS_EXIT, after=after, id=self.number, ret=result)
        self.story.wait(1)
        return self

    def syscall(self, number=GETPID, args=(), result=0, takes=10, **options):
        return self.enter_syscall(number, args, **options).leave_syscall(result, takes)

    def fault(self, address, kind="minor-faults"):
        self.exception(etm.DATA_FAULT).sample(kind, ip=self.pc, address=address).story.wait(1)
        return self

    def spawn(self, tid, cpu=3, is_thread=False):
        """Within a clone call: the child, at the same place."""
        self.story.perf.fork(self.tid, tid, is_thread, time=self.story.wait(1), cpu=self.cpu)
        return Thread(self.story, tid, cpu, self.pc)

    def rename(self, name, is_exec=False):
        self.story.perf.comm(self.tid, name, is_exec, time=self.story.wait(1), cpu=self.cpu)
        if is_exec:
            for program in self.story.programs:
                self.story.perf.map(self.tid, program, time=self.story.wait(1), cpu=self.cpu)
        return self


def folded(cstrace, path, *options):
    """The weight of each stack."""
    text = cstrace.run("export", path, "--format", "folded", "-o", "-", *options).stdout
    rows = [line.rsplit(" ", 1) for line in text.splitlines()]
    assert len(dict(rows)) == len(rows), f"a stack has two lines:\n{text}"
    return {stack: int(weight) for stack, weight in rows}
