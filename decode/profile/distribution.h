/* Any number of values in bounded memory, for their percentiles. A zeroed one is empty. */
#pragma once

#include "common/array.h"
#include "common/error.h"

/* Past so many different values, those that agree in their leading bits share a bin. */
#define MAX_EXACT_VALUES 2048
#define BIN_BITS 8 /* so a bin's values differ by under 1% */

struct bin {
	uint64_t value; /* one of those that it counts */
	uint64_t count;
};

struct distribution {
	ARRAY(struct bin) bins; /* by value */
	uint64_t count, min, max;
	bool is_approximate; /* `count`, `min` and `max` are exact all the same */
};

MUST_CHECK struct error *distribution_add(struct distribution *distribution, uint64_t value);

/* By nearest rank, so it is a value that was added. There must be one. */
uint64_t distribution_percentile(const struct distribution *distribution, unsigned percent);

/* `value` with all but its `bits` leading bits cleared, and how many values that gives alike. */
uint64_t bin_start(uint64_t value, int bits);
uint64_t bin_width(uint64_t value, int bits);
