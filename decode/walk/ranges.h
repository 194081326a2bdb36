/* Takes a batch of ranges a stretch at a time, and leaves the plain ones to the hot loop. */
#pragma once

#include "decode/stack/excerpt.h"
#include "decode/stack/stretches.h"
#include "decode/walk/threads.h"

/* It must not move. */
struct ranges {
	struct threads *threads;
	struct block_table blocks;
	struct excerpt_maker maker;
	struct grafter grafter;
	bool wants_only_sums;   /* nobody needs to see each call and range */
	bool takes_plain_calls; /* nor any plain call, so excerpts and other short cuts are safe */

	const struct item *item; /* that is being taken, or NULL */
	struct task *task;
	struct stretches stretches;
	struct batch batch;            /* which ends at the next excerpt */
	const struct excerpt *excerpt; /* or NULL */
	struct tally tally;            /* of the store's tree */
};

/* `ranges` is zeroed, and the functions and visits of `threads` are ready. */
MUST_CHECK struct error *ranges_init(struct ranges *ranges, struct threads *threads);
void ranges_free(struct ranges *ranges);

MUST_CHECK struct error *ranges_start(struct ranges *ranges, struct task *task,
				      const struct item *item);

/* Goes on for a while: `item` is NULL once the batch is done, and any that it took after it. */
MUST_CHECK struct error *ranges_continue(struct ranges *ranges);
