/* A function from ticks to nanoseconds that never decreases. */
#pragma once

#include "decode/input/recording.h"

struct knot {
	uint64_t ticks, time;
};

/* Straight lines through the knots; or, without any, the kernel's formula. */
struct clock_curve {
	ARRAY(struct knot) knots;
	double period; /* nanoseconds a tick, before the first knot and after the last */
	struct time_conversion conversion;
	int64_t unwrap; /* added to the ticks before the formula */
};

/* Skips a knot that is not after the last in both ticks and time. */
MUST_CHECK struct error *curve_add(struct clock_curve *curve, uint64_t ticks, uint64_t time);

/* `ticks` is any timestamp of the trace. False if the conversion is absent or absurd. */
bool curve_from_conversion(struct clock_curve *curve, const struct time_conversion *conversion,
			   uint64_t ticks);

/* Leaves the curve without knots if no pair has a frequency. */
MUST_CHECK struct error *curve_from_pairs(struct clock_curve *curve,
					  const struct recording *recording);

/*
 * Through the recorder's measurements. Sets the period only if they span enough of the recording to
 * tell every time in it, and then `*error` too.
 */
MUST_CHECK struct error *curve_from_samples(struct clock_curve *curve,
					    const struct recording *recording, double *error);

/* Never UNKNOWN_TIME. */
uint64_t curve_time(const struct clock_curve *curve, uint64_t ticks);

/* `origin` plus `distance`, kept from 0 to just below UNKNOWN_TIME. */
uint64_t add_distance(uint64_t origin, double distance);
