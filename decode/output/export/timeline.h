/* The run as slices of time: each thread's calls, events and gaps, and who ran on each CPU. */
#pragma once

#include "decode/output/job.h"

#define TIMELINE_WANTS (WANT_CALLS | WANT_ITEMS | WANT_KERNEL)

enum slice_kind {
	SLICE_CALL,
	SLICE_EVENT,
	SLICE_EXCEPTION,
	SLICE_GAP,
	SLICE_RUN,
};

/* Those of one track nest. Times are nanoseconds, or else the thread's instructions. */
struct slice {
	uint64_t start, duration;
	uint64_t order;              /* in which they began: an outer one comes before an inner */
	const struct thread *thread; /* SLICE_RUN: NULL for one that the filters hide */
	union {
		const struct function *function;
		const struct kernel_event *event;
		const char *exception; /* its name */
		const char *cause;     /* of a gap */
	};
	union {
		uint64_t instructions; /* SLICE_CALL */
		uint64_t address;      /* SLICE_EXCEPTION */
		enum gap_reason reason;
	};
	int16_t cpu;    /* SLICE_RUN */
	uint16_t depth; /* on its track, up to UINT16_MAX */
	enum slice_kind kind;
};

/* The longest of all that were offered. While they are gathered, a heap with the least on top. */
struct slices {
	ARRAY(struct slice) kept;
	uint64_t offered;
};

/* The lists have a bound each, so that many calls cannot crowd out one gap. */
enum slice_list {
	LIST_CALLS,
	LIST_EVENTS,
	LIST_GAPS,
	LIST_RUNS,
	LIST_COUNT,
};

struct timeline {
	bool counts_instructions;        /* there are no times */
	uint64_t start;                  /* of the first that the trace shows */
	struct cpu_list cpus;            /* that have tracks */
	struct slices lists[LIST_COUNT]; /* each by `order` */
};

/*
 * Walks to the end, and notes what it left out. The walk must want TIMELINE_WANTS, and outlive the
 * timeline. Call timeline_free() whether this fails or not.
 */
MUST_CHECK struct error *timeline_gather(struct job *job, struct timeline *timeline);

/* Visits the slices of all lists by their order, in which viewers nest those of equal times. */
MUST_CHECK struct error *timeline_visit(const struct timeline *timeline,
					struct error *(*visit)(void *context, const struct slice *),
					void *context);

void timeline_free(struct timeline *timeline);
