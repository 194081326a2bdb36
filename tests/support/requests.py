"""A server whose slow requests are planted: what the latency report and diff must find."""
from support.assembly import assemble
from support.story import READ

SOURCE = """
    _start: bl      handle
    .again: b       _start
    handle: bl      parse
    .check: cbnz    x0, .slow
    .done:  ret
    .slow:  bl      rehash
    .back:  b       .done
    parse:  cbnz    x1, .svc
    .ok:    ret
    .svc:   svc     0
            b       .ok
    rehash: nop
    .loop:  bl      leaf
    .more:  cbnz    x2, .loop
            ret
    leaf:   ret"""
USUAL = 5  # the instructions of a call of handle


def server(source=SOURCE, **options):
    return assemble(source, lines=True, **options)


def usual(thread, count=1):
    return thread.run("check again " * count)


def rehashing(thread, leaves):
    """A request of 9 + 3 * leaves instructions."""
    return thread.run("check slow more " + "loop more " * (leaves - 1) + "back again")


def reading(thread, asleep):
    """A request of 7 instructions, that sleeps in parse."""
    return thread.run("svc").enter_syscall(READ).sleep(asleep).leave_syscall().run("check again")


def preempted(thread, waiting):
    """A usual request, but for its wait for a CPU."""
    return thread.run("parse").exception().sleep(waiting, preempted=True).run("check again")
