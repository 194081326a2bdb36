/*
 * Walks a whole recording, and writes its index:
 *
 *	checkpoint...	progress, steps, then the flow's and the walk's state, each after its size;
 *			then a count of the threads that have changed since the last: each is its
 *			index, its milestone, and its state after its size
 *	tables		the reaches, the code, the account, the flow's tables, the walk's
 *	the offset of the tables
 *
 * The first checkpoint is at the start. The last is at the end, and may lack the walk's state.
 */
#pragma once

#include "decode/position/cache.h"
#include "decode/position/key.h"

MUST_CHECK struct error *index_build(const struct recording *recording, struct code *code,
				     const struct index_options *options, struct cache_file *file);

/* The counts of the account, and its gaps, whose texts are restored as a part of the archive. */
MUST_CHECK struct error *archive_account(struct account *account, struct archive archive);
