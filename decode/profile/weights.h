/* Stacks summed by a weight: what folded stacks and flame graphs show. */
#pragma once

#include "decode/profile/series.h"

#define WEIGHT_NAMES "instructions|time|sleep|syscalls|faults"

enum weight {
	WEIGHT_INSTRUCTIONS,
	WEIGHT_TIME,  /* nanoseconds on a CPU */
	WEIGHT_SLEEP, /* nanoseconds off it */
	WEIGHT_SYSCALLS,
	WEIGHT_FAULTS,
};

struct weighted_frame {
	const struct function *function; /* a thread's name at depth 0 */
	uint32_t depth;
	uint64_t self, total; /* `total` is never 0 */
	uint64_t calls, time; /* for flatten_tree(); `time` is a total */
};

/* A tree, flattened: each frame is followed by its callees, in the order of their names. */
struct weighted_stacks {
	ARRAY(struct weighted_frame) frames;
	uint64_t total;
};

static inline void weighted_stacks_free(struct weighted_stacks *stacks)
{
	array_free(&stacks->frames);
}

/* What the walk must want. */
unsigned weight_wants(enum weight weight);

/*
 * Reads the series to its end. Fails, and says what to record, if a recording lacks the weight.
 * The result's functions live as long as the series.
 */
MUST_CHECK struct error *weigh_stacks(struct series *series, enum weight weight,
				      struct weighted_stacks *stacks);

/* Walks to the end, and adds the stacks, with all their sums, to `merger`. */
MUST_CHECK struct error *merge_walk(struct walk *walk, struct stack_merger *merger);

/*
 * Flattens a tree in which parents come before their children, with each node's `instructions` as
 * its weight. Leaves the totals in the tree.
 */
MUST_CHECK struct error *flatten_tree(struct call_tree *tree, enum sibling_order order,
				      struct weighted_stacks *stacks);
