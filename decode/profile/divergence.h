/* The instruction after which two calls of one function first went different ways. */
#pragma once

#include "decode/profile/difference.h"

#define DIVERGENCE_WANTS (WANT_CALLS | WANT_RANGES)

struct code_address {
	const struct mapping *mapping; /* NULL for none */
	uint64_t address;
};

struct divergence {
	uint64_t shared;                      /* instructions that both ran before it */
	struct code_address branch;           /* the last of those; none if they never part */
	uint32_t stack;                       /* there, in the tree of the walk AFTER */
	struct code_address next[SIDE_COUNT]; /* none for a call that had ended */
};

/*
 * Each walk must select one call, and want DIVERGENCE_WANTS. Handlers of signals and of traced
 * exceptions are passed over, as they come where they will.
 */
MUST_CHECK struct error *find_divergence(struct walk *const walks[SIDE_COUNT],
					 struct divergence *divergence);
