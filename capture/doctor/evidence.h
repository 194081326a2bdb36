/* What the self-test's trace shows of the loop that ran, judged from its packets alone. */
#pragma once

#include "common/error.h"
#include "common/etm4.h"

struct expectation {
	struct etm4_format format;
	int trace_id, tid;
	uint64_t address;                      /* that the loop calls through a pointer */
	bool (*is_own_code)(uint64_t address); /* these two may be NULL */
	bool (*is_other_process)(uint32_t tid);
};

/* A zeroed one has seen nothing. */
struct evidence {
	uint64_t bytes, own_bytes; /* from the sink, and of those under the expected ID */
	int other_id;              /* under which bytes came instead, or 0 */
	bool has_loop, has_thread;
	bool has_stranger; /* another program ran on the CPU meanwhile */
	uint64_t timestamps, first_time, last_time;
};

/* Adds one chunk: formatter frames, or if `is_raw` the bare stream of a TRBE. */
MUST_CHECK struct error *evidence_add(struct evidence *evidence, const struct expectation *expected,
				      const uint8_t *bytes, size_t size, bool is_raw);

/* The first thing that is amiss. */
enum shortfall {
	SHORTFALL_NONE,
	SHORTFALL_NO_BYTES,
	SHORTFALL_WRONG_ID,
	SHORTFALL_NO_LOOP,
	SHORTFALL_NO_TIMESTAMPS,
	SHORTFALL_TIME_STANDS_STILL,
};

/* Says nothing of context IDs, for which there is `has_thread`. */
enum shortfall evidence_shortfall(const struct evidence *evidence);
