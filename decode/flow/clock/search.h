/* Searches for a line where the bounds alone leave a choice, and tells a true match from luck. */
#pragma once

#include "decode/flow/clock/polygon.h"

/* A match with this weight is no luck, however many lines were tried. */
#define SURE_WEIGHT 30

struct poll {
	struct line line;       /* it puts the most voters into windows */
	struct interval rivals; /* all offsets that do nearly as well */
	double weight;          /* of `line`, among the voters; -INFINITY if there were none */
	bool is_clear;          /* hardly a voter is against it */
};

/* Looks among the lines of `polygon` that have `period`. */
MUST_CHECK struct error *poll_offsets(const struct constraint *constraints, size_t count,
				      const struct polygon *polygon, double period,
				      struct poll *poll);

/*
 * Minus the logarithm of the chance that a wrong line would put every `stride`th burst into windows
 * as snugly. A fast rate squeezes the trace into a few windows, which breaks no constraint but
 * weighs little.
 */
MUST_CHECK struct error *weigh_line(const struct constraint *constraints, size_t count,
				    size_t stride, struct line line, double *weight);

/* The lines near the best guess at any rate. False if there are too few constraints, or no line is
 * plausible.
 */
bool guess_by_anchors(const struct constraint *constraints, size_t count, struct polygon *guess);
