/* Fits a curve to the evidence: one line, or several where the two clocks drift apart. */
#pragma once

#include "decode/flow/clock/curve.h"
#include "decode/flow/clock/evidence.h"

struct accuracy {
	double error;      /* in nanoseconds */
	double rate_error; /* the share by which the rate may be off */
};

/* `hint` is a likely period, or 0. */
MUST_CHECK struct error *fit_curve(const struct evidence *evidence, double hint,
				   struct clock_curve *curve, struct accuracy *accuracy);

/* How many constraints the curve contradicts. */
size_t curve_misfits(const struct clock_curve *curve, const struct evidence *evidence);
