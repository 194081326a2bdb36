/* What each function ran, by itself and with all that it called. */
#pragma once

#include "decode/profile/weights.h"

struct function_sums {
	const struct function *function;
	uint64_t self, total; /* instructions; a recursive call does not count twice */
	uint64_t self_time, time;
	uint64_t calls;
};

struct function_profile {
	ARRAY(struct function_sums) functions; /* most instructions of its own first */
	uint64_t instructions, time;
};

/* These read the series to its end. The caller frees the result, also after an error. */

MUST_CHECK struct error *profile_functions(struct series *series, struct function_profile *profile);

/* In each, the heaviest sibling is first. */
struct profile_trees {
	struct weighted_stacks callers; /* from the function outward; empty without a function */
	struct weighted_stacks callees; /* from the function, or from each thread's name, inward */
	uint64_t instructions;          /* of all functions */
};

/* `function` is a name, or NULL for the whole tree. */
MUST_CHECK struct error *profile_trees(struct series *series, const char *function,
				       struct profile_trees *trees);

static inline void function_profile_free(struct function_profile *profile)
{
	array_free(&profile->functions);
}

static inline void profile_trees_free(struct profile_trees *trees)
{
	weighted_stacks_free(&trees->callers);
	weighted_stacks_free(&trees->callees);
}
