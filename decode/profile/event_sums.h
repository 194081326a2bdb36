/* The kernel's events of one kind, summed by thread, by what they were, and by stack. */
#pragma once

#include "decode/profile/memory_map.h"
#include "decode/profile/series.h"

struct event_stats {
	uint64_t count;
	uint64_t timed; /* how many had a duration; the next three are of those */
	uint64_t time, shortest, longest;
	uint64_t errors, bytes; /* of system calls */
	uint64_t minor, major;  /* of faults */
	bool has_bytes;
	bool has_stack; /* some frame of one is known */
};

struct event_sum {
	const struct thread *thread;
	const char *name; /* of the event; for a fault, of its mapping, or NULL */
	int syscall;      /* its number, or UNKNOWN_ID */
	uint32_t stack;
	const char *slept_in; /* the name of a system call, or NULL */
	const struct thread *waker;
	bool woken_by_interrupt;
	uint32_t mapping_stack;
	uint64_t mapping_size; /* 0 if it is unknown, or they differ */
	struct event_stats stats;
	/* Of all rows with this thread, and of those that also have this name. */
	struct event_stats of_thread, of_name;
};

struct event_sums {
	enum kernel_event_kind kind;
	/*
	 * A thread's rows are together, and among them a name's. At each level the heaviest is
	 * first, but what has no known frame is last.
	 */
	ARRAY(struct event_sum) rows;
	size_t left_out; /* rows that event_sums_keep() removed */
	struct event_stats all;
	struct stack_merger stacks; /* the rows' are nodes of `stacks.merged` */
};

/*
 * Reads the series, whose walks must want events. The tracepoints include the system calls and the
 * faults. Free the result also after an error.
 */
MUST_CHECK struct error *sum_events(struct series *series, enum kernel_event_kind kind,
				    struct event_sums *sums);

/* Keeps the `count` heaviest rows, in their order. Tracepoints are weighed by count alone. */
void event_sums_keep(struct event_sums *sums, size_t count);

void event_sums_free(struct event_sums *sums);

bool event_sums_share_name(const struct event_sum *a, const struct event_sum *b);
