/* Takes a batch of ranges a stretch at a time, and leaves the plain ones to the hot loop. */
#pragma once

#include "decode/stack/hot_loop.h"
#include "decode/walk/threads.h"

struct ranges {
	struct threads *threads;
	struct block_table blocks;
	struct known_call known_calls[1 << KNOWN_CALL_BITS]; /* of the store's tree */
	const struct item *item;                             /* that is being taken, or NULL */
	struct task *task;
	struct batch batch;
	uint64_t duration;
};

/* `block_count` is the flow's. */
MUST_CHECK struct error *ranges_start(struct ranges *ranges, struct task *task,
				      const struct item *item, size_t block_count);

/* Goes on until the batch is done, or the queue is long. */
MUST_CHECK struct error *ranges_continue(struct ranges *ranges);
