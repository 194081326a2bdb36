/* What the sideband allows of one burst, and how a placing of the burst measures up to that. */
#pragma once

#include "common/base.h"

/* Records and timestamps are not taken at quite the instant that they mark. */
#define CONSTRAINT_TOLERANCE_NS 1000.0

/* Ticks and nanoseconds count from the evidence's origins, so that doubles hold them exactly. */
struct interval {
	double start, end;
};

static inline double interval_width(struct interval interval)
{
	return interval.end - interval.start;
}

static inline double interval_middle(struct interval interval)
{
	return interval.start + interval_width(interval) / 2;
}

static inline bool interval_holds(struct interval interval, double value)
{
	return value >= interval.start && value <= interval.end;
}

static inline struct interval interval_hull(struct interval a, struct interval b)
{
	return (struct interval){ MIN(a.start, b.start), MAX(a.end, b.end) };
}

/* How far `inner` sticks out of `outer`, or 0. */
static inline double interval_overhang(struct interval outer, struct interval inner)
{
	return MAX(0, MAX(outer.start - inner.start, inner.end - outer.end));
}

struct line {
	double offset; /* the time at tick 0 */
	double period; /* nanoseconds a tick */
};

static inline double line_time(struct line line, double ticks)
{
	return line.offset + line.period * ticks;
}

/* In order, by both start and end. */
struct windows {
	const struct interval *items;
	size_t count;
};

/* A burst lies within `span`, and wholly within one of its windows if it has any. */
struct constraint {
	struct interval ticks, span;
	struct windows windows;
};

/* A timestamp is rounded down, so the burst may have begun up to a tick later. */
static inline struct interval constraint_time(const struct constraint *constraint, struct line line)
{
	return (struct interval){ line_time(line, constraint->ticks.start + 1),
				  line_time(line, constraint->ticks.end) };
}

/* The windows that could hold a burst which starts by `latest_start` and ends from `earliest_end`.
 */
struct windows constraint_windows(const struct constraint *constraint, double latest_start,
				  double earliest_end);

/* By how many nanoseconds a burst that ran during `time` misses what its constraint allows; or 0.
 */
double constraint_miss(const struct constraint *constraint, struct interval time);
