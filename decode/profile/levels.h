/* How often each instruction of a binary ran. */
#pragma once

#include "decode/profile/execution.h"

/* Each instruction from here to the next level ran `count` times. */
struct level {
	uint64_t address, count;
};

struct levels {
	ARRAY(struct level);
};

/* `levels` must be empty. */
MUST_CHECK struct error *levels_of(const struct execution *execution, struct levels *levels);

/* How often the busiest instruction between two addresses ran. */
uint64_t highest_count(const struct levels *levels, uint64_t start, uint64_t end);
