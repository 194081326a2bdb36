/* How long each function's calls took, and which were the slowest. */
#pragma once

#include "decode/profile/calls.h"
#include "decode/profile/distribution.h"

#define MAX_SLOWEST 10

struct function_latency {
	const struct function *function;
	struct distribution instructions, time; /* of its whole calls */
	uint64_t cut;                           /* calls that began, and are not whole */
	uint64_t found_running;                 /* calls that were seen to end, but not to begin */
	struct call slowest;                    /* if any is whole */
};

/* Set `by_time`, and zero the rest. */
struct latency {
	bool by_time;                             /* else calls are weighed by their instructions */
	ARRAY(struct function_latency) functions; /* the one with the slowest call first */
	ARRAY(struct call) slowest;               /* the slowest first; they have no numbers */
};

/*
 * Walks to the end, as visit_calls() does. With a `name`, `slowest` has that function's slowest
 * calls. Without, it has the one call that is furthest above its function's median.
 */
MUST_CHECK struct error *measure_latency(struct walk *walk, const char *name,
					 struct latency *latency);

void latency_free(struct latency *latency);

static inline uint64_t call_weight(const struct latency *latency, const struct call *call)
{
	return latency->by_time ? call->duration : call->instructions;
}

static inline const struct distribution *latency_weights(const struct latency *latency,
							 const struct function_latency *row)
{
	return latency->by_time ? &row->time : &row->instructions;
}

/* The first whole call of `row`, from another walk of the same flow, that has its median weight. */
MUST_CHECK struct error *find_median_call(struct walk *walk, const struct latency *latency,
					  const struct function_latency *row, struct call *median);
