/* Writes a piece's stretches, in place of its ranges. */
#pragma once

#include "decode/flow/item.h"

struct abridger {
	const struct exit_entry *exits;
	struct stretch *out;
	const struct stretch *limit; /* past it, the ranges themselves would be shorter */
	struct range last;
	uint32_t last_key, done;
	bool has_unlearnt; /* in the open batch */
};

static inline void abridger_add(struct abridger *abridger, struct range range, uint32_t insns)
{
	const struct exit_entry *entry = &abridger->exits[range.exit];
	const bool is_learnt = exit_advance(entry);

	*abridger->out = (struct stretch){ abridger->last.exit, range.exit & ~1U, abridger->done };
	abridger->out += !is_learnt || abridger->last_key != entry->plain_key;
	abridger->has_unlearnt |= !is_learnt;
	abridger->last_key = is_learnt ? entry->key : KEY_ENDS_STRETCH;
	abridger->last = range;
	abridger->done += insns;
}

/* Ends the batch, and fills in what its item needs beside the stretches. */
static inline void abridger_close(struct abridger *abridger, struct item *item)
{
	*abridger->out = (struct stretch){ abridger->last.exit, .done = abridger->done };
	item->ranges.last = abridger->last;
	item->has_unlearnt = abridger->has_unlearnt;
	abridger->has_unlearnt = false;
	abridger->last_key = KEY_ENDS_STRETCH;
}
