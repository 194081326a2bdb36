/* The newest of the records that tell what happened when: context switches and sampled events. */
#pragma once

#include "capture/sideband/records.h"

/* Room for a switch or a trace ID. A zeroed one is none. */
union small_record {
	struct perf_event_header header;
	uint64_t words[8];
};

struct records_by_cpu {
	union small_record *items; /* as in array.h */
	size_t count, capacity;
};

/* Set `limit` and zero the rest. */
struct recent {
	size_t limit; /* in bytes */

	/* When the newer half is full, the older is dropped. */
	struct packer older, newer;
	uint64_t older_end, newer_end; /* the times of their last records */
	uint64_t dropped_until;
	/* A thread may have been running since long before. */
	struct records_by_cpu last_dropped_switches, last_switches;
	struct records_by_cpu trace_ids; /* the kernel tells of each only once */
};

/* After the span's end, it only notes who runs. */
MUST_CHECK struct error *recent_add(struct recent *recent, const struct record *record,
				    struct trace_span span);

/* Drops every record, but still knows who runs. */
MUST_CHECK struct error *recent_clear(struct recent *recent);

MUST_CHECK struct error *recent_replay(const struct recent *recent, struct trace_span span,
				       const struct capture_output *output);

void recent_free(struct recent *recent);
