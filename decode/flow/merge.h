/* Merges the sources' entries into one order: by time, or without timestamps as they were stored.
 */
#pragma once

#include "common/archive.h"
#include "decode/flow/account.h"
#include "decode/flow/engine/pipeline.h"

struct cursor;

/* Set the first three fields, and zero the rest. */
struct merge {
	const struct decoding *decoding;
	struct pipeline *pipeline;
	struct account *account; /* gets the bytes by engine */
	unsigned quirks;         /* of the pieces so far */
	uint64_t position;       /* how far into the stored trace they reach */

	struct cursor *cursors;
	ARRAY(struct cursor *) heap;
	bool has_given;
	bool takes_pieces_early; /* every source has its piece, as merge_archive() needs */
};

struct merged {
	struct entry *entry; /* NULL after the last. Its item has its ranges, source and times */
	const struct chunk *chunk;
	uint64_t time; /* by which it is ordered; a sideband time if decoding_has_times() */
};

/* The result lives until the next call. */
MUST_CHECK struct error *merge_next(struct merge *merge, struct merged *merged);

/*
 * After a batch, gives its source's next entry out of turn, if that is a batch of the same thread
 * and starts before the time `before`.
 */
bool merge_run_on(struct merge *merge, uint64_t before, struct merged *merged);

/* Whether each source's piece can be decoded by itself. */
bool merge_can_save(const struct merge *merge);

/* Restoring decodes those pieces again, and spoils the account's bytes. */
MUST_CHECK struct error *merge_archive(struct merge *merge, struct archive archive);

void merge_free(struct merge *merge);
