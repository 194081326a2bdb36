/*
 * How old the trace in a wrapping sink is, from how far its write pointer has travelled. A whole
 * lap between two readings goes unseen, so the trace may be younger than this says, never older.
 */
#pragma once

#include "capture/backend/gauge.h"

#define LAP_MARKS 64
#define LONGEST_READING_PERIOD (20 * NS_PER_MS)

struct lap_mark {
	uint64_t time, distance;
};

struct laps {
	struct gauge gauge;
	uint64_t period; /* the time after which it should be read again */
	bool has_wrapped;
	uint64_t pointer, lowest, highest; /* as read so far */
	uint64_t distance;
	struct lap_mark marks[LAP_MARKS]; /* a circle */
	size_t mark_count;
};

struct laps laps_open(const struct sink *sink, uint64_t capacity);
void laps_close(struct laps *laps);

/* For when the sink has been emptied. */
void laps_reset(struct laps *laps);

/* Only while the sink runs. */
void laps_read(struct laps *laps);

/* A time since which the pointer has made at least this many laps; 0 if none is known. */
uint64_t laps_ago(const struct laps *laps, int count);
