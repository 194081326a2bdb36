/* The event that tells of a signal of the kinds that end a process with a core dump. */
#pragma once

#include "capture/sideband/ring.h"
#include "common/reader.h"

#define FATAL_SIGNAL_TRACEPOINT "signal:signal_deliver"

struct fatal_signal_event {
	struct perf_event_attr attr;
	char filter[256];
	size_t number_offset, code_offset, handler_offset; /* in the tracepoint's data */
};

struct delivered_signal {
	int number, code;
	bool has_handler;
};

/* With `handled`, it also tells of the faults and aborts for which a program has a handler. */
MUST_CHECK struct error *fatal_signal_event_make(bool handled, struct fatal_signal_event *event);

/* For a sample of that event, whose fields up to the tracepoint's data are read. */
struct delivered_signal fatal_signal_read(const struct fatal_signal_event *event,
					  struct reader *sample);

bool signal_dumps_core(int number);
