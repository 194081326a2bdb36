/* What changed from one profile to another: by function, and by stack. */
#pragma once

#include "decode/profile/profile.h"

enum side {
	BEFORE,
	AFTER,
	SIDE_COUNT,
};

struct function_change {
	const char *name;
	const char *file;                      /* as it is after, if it ran there; or NULL */
	struct function_sums sums[SIDE_COUNT]; /* with no `function` where it did not run */
};

struct difference {
	ARRAY(struct function_change) functions; /* the largest change in `self` first */
	uint64_t instructions[SIDE_COUNT], time[SIDE_COUNT];
};

/*
 * Matches functions by name and file. A file whose path ran on one side only is taken for a file of
 * the other that has its base name, or else most of its functions; `notes` tell of that.
 */
MUST_CHECK struct error *compare_profiles(const struct function_profile profiles[SIDE_COUNT],
					  struct difference *difference, struct notes *notes);

static inline void difference_free(struct difference *difference)
{
	array_free(&difference->functions);
}

static inline uint64_t distance(uint64_t a, uint64_t b)
{
	return a > b ? a - b : b - a;
}

struct frame_change {
	uint64_t total[SIDE_COUNT];
};

/* Each stack weighs as it does on the side where it is heavier, so that what is gone still shows.
 */
struct stack_difference {
	struct weighted_stacks stacks;
	ARRAY(struct frame_change) changes; /* one for each frame */
	struct frame_change all;
};

/* Matches stacks by the names of their functions, whatever their threads are called. */
MUST_CHECK struct error *compare_stacks(const struct weighted_stacks sides[SIDE_COUNT],
					struct stack_difference *difference);

static inline void stack_difference_free(struct stack_difference *difference)
{
	weighted_stacks_free(&difference->stacks);
	array_free(&difference->changes);
}
