/* What a decode made of the trace, and what it could not. */
#pragma once

#include "decode/flow/item.h"

/* The gaps that have one reason and one cause. */
struct gap_sum {
	enum gap_reason reason;
	const char *cause, *fix; /* `fix` may be NULL */
	uint64_t count, bytes;
	uint64_t duration; /* or UNKNOWN_TIME */
};

/* Instructions, threads and gaps count only what passed the filters. */
struct account {
	uint64_t trace_bytes;               /* as stored */
	uint64_t fast_bytes, opencsd_bytes; /* of the sources' streams, by engine */
	uint64_t instructions, software_messages, threads;
	uint64_t gaps;
	uint64_t running_time; /* of the selected threads, by the switch records; 0 if unknown */
	double completeness;   /* the share of it that was decoded; NAN if unknown */
	ARRAY(struct gap_sum) gap_sums; /* by reason, then most frequent first */
	bool filtered;                  /* some ranges did not pass the filters */
	struct notes notes;
};
