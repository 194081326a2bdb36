/*
 * What a capture produces, and the interface that takes it: a file's writer, or something that
 * keeps it in memory. Times are nanoseconds on CAPTURE_CLOCK.
 */
#pragma once

#include <time.h>

#include "common/array.h"
#include "common/error.h"
#include "common/perf_format.h"
#include "common/trailer.h"

/* Unlike perf's own clock it can be read here, and it is a fixed multiple of the counter. */
#define CAPTURE_CLOCK CLOCK_MONOTONIC_RAW

static inline uint64_t capture_now(void)
{
	struct timespec now;

	clock_gettime(CAPTURE_CLOCK, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

struct trace_span {
	uint64_t from, to; /* `to` is UNKNOWN_TIME while it goes on */
};

/*
 * In a recording each event has one sample ID, however many descriptors it took. So the file's
 * header can be written first, and stays true when a CPU comes back with new descriptors.
 */
enum event_id {
	EVENT_ID_TRACE = 1,
	EVENT_ID_SIDEBAND,
	EVENT_ID_FIRST_SAMPLED, /* the events of --events follow in order */
};

/* One perf record, with the fields of its sample ID. The bytes are aligned to 8. */
struct record {
	const struct perf_event_header *header; /* the whole record follows */
	uint64_t time;                          /* 0 for what was there before the recording */
	int pid, tid, cpu;
};

/* A continuous stretch of what a sink stored. */
struct trace_chunk {
	const void *bytes;
	size_t size;
	uint64_t start, end; /* it was made between these times */
	uint64_t flags;      /* PERF_AUX_FLAG_*: TRUNCATED if the sink wrapped */
	int cpu;             /* stands for the sink: its first CPU. UNKNOWN_ID for one thread's */
	int pid, tid;        /* that thread; else UNKNOWN_ID */
};

/* A time in which whatever ran may be missing from the trace. */
struct trace_loss {
	uint64_t start, end;
	int cpu; /* UNKNOWN_ID: every traced CPU */
	enum trailer_loss_cause cause;
};

/* One CPU's block of the AUXTRACE_INFO record. */
struct trace_source {
	int cpu;
	uint64_t magic;
	uint64_t words[CS_ETE_WORDS];
	size_t word_count;
};

/* What a decoder must know before the first chunk. */
struct trace_description {
	struct perf_event_attr attr;
	ARRAY(struct trace_source) sources;
	bool snapshot; /* only the last moments are kept, on purpose */
};

/* What is passed lives only during the call. A taker may leave NULL what it is never sent. */
struct capture_output {
	struct error *(*record)(void *taker, const struct record *record);
	struct error *(*chunk)(void *taker, const struct trace_chunk *chunk);
	struct error *(*loss)(void *taker, const struct trace_loss *loss);
	void *taker;
};
