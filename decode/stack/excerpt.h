/*
 * Sums parts of a batch on the thread that decoded it, before anyone knows its stack.
 *
 * An excerpt is a row of stretches whose calls are all plain and never return below the function
 * that it starts in. Its calls make a small tree of their own, which is later grafted onto the real
 * one. That gives just what the hot loop would have, so no result depends on which parts are
 * excerpts.
 */
#pragma once

#include "decode/flow/digester.h"
#include "decode/stack/hot_loop.h"

/* Its nodes follow it in the digest, then its open frames, and then the next excerpt. */
struct excerpt {
	uint32_t first, end; /* stretches. It starts in the function of the one before the first */
	uint32_t node_count, frame_count;
	uint32_t depth;           /* the most frames that it has open at once */
	uint64_t done, time_done; /* of the batch, at its end */
};

/* What the decoding threads read. */
struct excerpt_maker {
	const struct block_table *table;
	const struct sideband *sideband;
};

/* Its digests are excerpts. `maker` must outlive it. */
struct digester excerpt_digester(const struct excerpt_maker *maker);

/* Each gives NULL if the batch has no further excerpt. */
const struct excerpt *first_excerpt(const struct item *item);
const struct excerpt *next_excerpt(const struct excerpt *excerpt);

/* What grafting needs beside the stack. */
struct grafter {
	const struct block_table *table;
	struct known_call *known_calls; /* of the store's tree */
	ARRAY(uint32_t) nodes;          /* in that tree, by the excerpt's */
};

/* Whether the excerpt stays clear of the tree's limits, which only follow.h observes. */
bool excerpt_fits(const struct excerpt *excerpt, const struct stack *stack);

/* Takes the stack from the start of an excerpt that fits to its end, and adds its sums. */
MUST_CHECK struct error *excerpt_graft(const struct excerpt *excerpt, struct grafter *grafter,
				       struct stack *stack);
