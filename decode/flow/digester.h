/* Work on batches that a consumer, which needs only stretches, hands to the threads that decode. */
#pragma once

#include "decode/flow/item.h"

/* Bytes, as in array.h. What a digester appends for a batch is a multiple of 8 long. */
struct digest {
	uint8_t *items;
	size_t count, capacity;
};

/*
 * Any batch may then come as stretches, cut by `exits`. `digest` is called for any of those whose
 * blocks are all learnt, on several threads at once and in no order. What it appends comes back as
 * the item's `ranges.digest`. Only the item's ranges, thread and times are set, and if it has no
 * times its thread may be NULL. `*scratch` is the calling thread's own, and starts as NULL.
 */
struct digester {
	const struct exit_entry *exits;
	struct error *(*digest)(const void *context, void **scratch, const struct item *item,
				struct digest *digest);
	void (*free_scratch)(void *scratch);
	const void *context;
};
