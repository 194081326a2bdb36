/*
 * Matches a thread's kernel events with its visits to the kernel, as the trace shows them.
 *
 * A system call or a fault of user code is an anchor: it has an exception packet of its own, so
 * anchors and packets are matched in order, and checked by the call's number or the faulting
 * address. What happens during an anchor goes with it. Time places the rest, and finds the first
 * anchor after a gap.
 */
#pragma once

#include "decode/kernel/kernel_event.h"

enum visit_kind {
	VISIT_NONE,
	VISIT_SYSCALL,
	VISIT_FAULT,
	VISIT_INTERRUPT, /* or any other exception */
	VISIT_UNSEEN,    /* code whose exceptions the trace does not show */
};

/* From an exception to the next instruction of the code that it interrupted. */
struct visit {
	enum visit_kind kind;
	int syscall;         /* its number, if the code shows it; else UNKNOWN_SYSCALL */
	uint64_t address;    /* where the exception returns to */
	uint64_t start, end; /* may be UNKNOWN_TIME */
	bool is_cut;         /* the trace stopped at `end`, and the visit went on */
	bool ran_traced_code;
	uint32_t stack, depth;
};

struct match_rules {
	bool timed;     /* the trace and the sideband share a clock */
	uint64_t error; /* of that clock */
	bool lossy;     /* some samples were dropped */
	bool has_syscalls, has_faults;
	/* `visit` is NULL for an event whose place in the flow is unknown. */
	struct error *(*deliver)(void *context, struct kernel_event *event, struct visit *visit);
	void *context;
};

struct event_cursor {
	struct kernel_event *next, *end;
	bool in_step; /* the next system call among the events is the next in the trace */
	struct visit previous;
};

/* Delivers the events up to the end of `visit`. */
MUST_CHECK struct error *match_visit(struct event_cursor *cursor, const struct match_rules *rules,
				     struct visit *visit);

/* Delivers, without a place, the events that began before sideband time `time`. */
MUST_CHECK struct error *deliver_unmatched(struct event_cursor *cursor,
					   const struct match_rules *rules, uint64_t time);

/* Whether the next event belongs before `time`. */
bool event_is_due(const struct event_cursor *cursor, uint64_t time);
