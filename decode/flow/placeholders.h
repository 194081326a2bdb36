/* Gives every item a thread, making one up where the sideband has none. */
#pragma once

#include "common/archive.h"
#include "decode/flow/engine/piece.h"

/* Zeroed but for `recording`, it is empty. */
struct placeholders {
	const struct recording *recording;
	struct map threads;
	ARRAY(uint64_t) keys;    /* of those, in the order of their indexes */
	struct map sole_threads; /* by leader: its process's only thread, or NULL */
};

/*
 * The thread for an entry that has none. `context_id` tells apart those that are only known by it;
 * it may be UNKNOWN_ID, as may `source`.
 */
MUST_CHECK struct error *placeholder_for(struct placeholders *placeholders,
					 const struct entry *entry, int source, int64_t context_id,
					 const struct thread **thread);

/* The sideband's thread or the placeholder with that index, or NULL. */
const struct thread *placeholders_thread(const struct placeholders *placeholders, size_t index);

/* Restore only into an empty one. */
MUST_CHECK struct error *placeholders_archive(struct placeholders *placeholders,
					      struct archive archive);

void placeholders_free(struct placeholders *placeholders);
