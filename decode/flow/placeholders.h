/* Gives every item a thread, making one up where the sideband has none. */
#pragma once

#include "decode/flow/engine/piece.h"

/* Zeroed but for `recording`, it is empty. */
struct placeholders {
	const struct recording *recording;
	struct map threads;
	struct map sole_threads; /* by leader: its process's only thread, or NULL */
};

/*
 * The thread for an entry that has none. `context_id` tells apart those that are only known by it;
 * it may be UNKNOWN_ID, as may `source`.
 */
MUST_CHECK struct error *placeholder_for(struct placeholders *placeholders,
					 const struct entry *entry, int source, int64_t context_id,
					 const struct thread **thread);

void placeholders_free(struct placeholders *placeholders);
