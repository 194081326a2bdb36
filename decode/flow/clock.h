/* Turns trace timestamps into the recording's time. */
#pragma once

#include "decode/input/recording.h"

enum clock_method {
	CLOCK_METHOD_NONE,     /* the trace has no timestamps, or they never advance */
	CLOCK_METHOD_TICKS,    /* they order the trace, but nothing ties them to a time */
	CLOCK_METHOD_FITTED,   /* to the sideband */
	CLOCK_METHOD_MEASURED, /* by the recorder */
	CLOCK_METHOD_EXACT,    /* the kernel's own conversion, or the counter of the clock pairs */
};

struct trace_clock {
	enum clock_method method;
	double frequency; /* ticks a second, unless NONE or TICKS */
	uint64_t error;   /* a time may be off by this many nanoseconds */
	bool is_estimate; /* FITTED, and nothing settles the rate: so durations may be far off too
			   */
	char description[200];     /* for people: how times were got, or why there are none */
	const char *fix;           /* if there are no times: how to get them */
	struct clock_curve *curve; /* private */
};

/* Whether the flow's items have times. */
static inline bool clock_tells_time(const struct trace_clock *clock)
{
	return clock->method >= CLOCK_METHOD_FITTED;
}

/* Reads a bounded part of the trace. */
MUST_CHECK struct error *trace_clock_fit(const struct recording *recording,
					 struct trace_clock *clock);

void trace_clock_free(struct trace_clock *clock);

/* Never decreases as `ticks` grows. UNKNOWN_TIME for NONE and TICKS. Safe from several threads. */
uint64_t trace_clock_time(const struct trace_clock *clock, uint64_t ticks);
