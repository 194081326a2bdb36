/* Ties the trace's timestamps to the recording's clock, by tracing two readings of that clock. */
#pragma once

#include "capture/backend/backend.h"

/* The fields of TRAILER_CLOCK_SAMPLE. */
struct clock_sample {
	uint64_t ticks, earliest, latest;
};

/*
 * For a stopped back end. `ticks` is 0 if the experiment fails, as it does where timestamps are
 * off: the recording is good without it, and the decoder then fits them.
 */
struct clock_sample clock_measure(struct backend *backend);
