/*
 * The calls of a walk, each from its entry to its return.
 *
 * A call goes on through its tail calls, as its caller is still waiting. A jump back into a
 * function that it has passed through, as from `f.cold` to `f`, begins no new call.
 */
#pragma once

#include "decode/walk/walk.h"

#define CALLS_WANTS (WANT_CALLS | WANT_ITEMS) /* and WANT_KERNEL, for the time off the CPU */

/* Time off the CPU. */
struct off_cpu {
	uint64_t asleep, waiting;
	uint64_t untold; /* one or the other */
};

struct call {
	const struct function *function;
	const struct thread *thread;
	uint64_t position; /* how many instructions the thread ran before it */
	uint64_t time;     /* of its entry, or UNKNOWN_TIME */
	uint64_t number;   /* 0 until something numbers it */
	uint32_t depth;
	bool was_running; /* its entry was not seen */

	/* Once it has ended. The sums include its callees. */
	bool is_cut; /* its end, or some of what it ran, was not seen: the sums mean nothing */
	uint64_t instructions, duration; /* `duration` may be UNKNOWN_TIME */
	struct off_cpu off_cpu;
};

struct call_visitor {
	const char *name; /* only the calls of this function; NULL: of all but PLT stubs */
	/* Either may be NULL. */
	struct error *(*began)(void *context, const struct call *call);
	struct error *(*ended)(void *context, const struct call *call);
	void *context;
	bool is_done; /* set it to stop */
};

/* The walk must want CALLS_WANTS, and no inlined frames. */
MUST_CHECK struct error *visit_calls(struct walk *walk, struct call_visitor *visitor);

/*
 * Visits the calls of `name` whose entries were seen, in order of entry and numbered from 1, until
 * `visit` returns false. Those of different threads are ordered by their times, if they have any.
 */
MUST_CHECK struct error *number_calls(struct walk *walk, const char *name,
				      bool (*visit)(void *context, const struct call *call),
				      void *context);
