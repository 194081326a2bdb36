/* Sets of straight lines from ticks to time, and how bounds on the time cut them down. */
#pragma once

#include "common/array.h"
#include "common/error.h"
#include "decode/flow/clock/constraint.h"

#define POLYGON_CORNERS 48

/* A convex polygon in the plane of offset and period. It is never empty. */
struct polygon {
	size_t count;
	struct line corners[POLYGON_CORNERS];
};

/* `ticks.start` came no earlier than `time.start`, and `ticks.end` no later than `time.end`. */
struct bound {
	struct interval ticks, time;
};

/* The lines with one of `periods` that pass through `times` at `ticks`. */
struct polygon polygon_around(double ticks, struct interval times, struct interval periods);

struct interval polygon_times(const struct polygon *polygon, double ticks);
struct interval polygon_periods(const struct polygon *polygon);

/* The offsets of its lines with `period`, which must be one of its periods. */
struct interval polygon_offsets(const struct polygon *polygon, double period);

/*
 * Cuts `start` down to the lines that keep all the bounds, or else as many as can be found to
 * agree. `likely` is the best such set, and `possible` also takes in the sets that are nearly as
 * good. Reorders the bounds.
 */
void polygon_fit(const struct polygon *start, struct bound *bounds, size_t count,
		 struct polygon *likely, struct polygon *possible);
