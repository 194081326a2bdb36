/* The trace's half of the evidence for the clock: when threads ran, in ticks. */
#pragma once

#include "decode/input/recording.h"

/* A thread ran on one CPU from `first` to `last`, and, if the kernel is not traced, outside it. */
struct burst {
	uint64_t first, last;
	uint32_t source, chunk;
	int64_t thread_id; /* or UNKNOWN_ID */
	bool is_bare;      /* one timestamp that may be no thread's: only its chunk places it */
	bool is_edge;      /* the first or last of its thread, and so likely to touch a switch */
};

struct bursts {
	ARRAY(struct burst) list; /* by `first`; a few thousand at most */
	uint64_t stamps;          /* how many timestamps were seen, zeros too */
	uint64_t lowest, highest; /* of those that are not zero; both 0 if there is none */
};

/* Surveys about `budget` bytes, spread over the trace. Free `list` also after an error. */
MUST_CHECK struct error *bursts_survey(const struct recording *recording, uint64_t budget,
				       struct bursts *bursts);
