/* Gives any batch as the fewest stretches, and learns its blocks in the order in which they ran. */
#pragma once

#include "decode/stack/block_table.h"

/* Zeroed at first. It holds one batch at a time. */
struct stretches {
	const struct stretch *items; /* the batch's own if they will do, or else `made` */
	size_t count;
	ARRAY(struct stretch) made;
	ARRAY(uint64_t) sums; /* for each, of the `advance` of the ranges before it */
};

MUST_CHECK struct error *stretches_find(struct stretches *stretches, const struct item *item,
					struct block_table *table, struct functions *functions);

/* For a batch of ranges: the one that a stretch starts with. `index` may be the count. */
static inline size_t stretches_range(const struct stretches *stretches, size_t index)
{
	return (uint32_t)stretches->sums.items[index];
}

void stretches_free(struct stretches *stretches);
