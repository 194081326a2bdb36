/* What an index depends on, so that one is never used for anything else. */
#pragma once

#include "common/archive.h"
#include "decode/flow/flow.h"

struct index_options {
	struct flow_options flow; /* of its filter, only the threads count */
	bool inlines;
	bool whole_calls; /* WANT_WHOLE_CALLS */
};

/*
 * Packs this build of cstrace, the options, the input's files and what they were read as. False if
 * the input is a pipe, and so cannot be told from another.
 */
bool key_of_input(const struct recording *recording, struct code *code,
		  const struct index_options *options, struct packer *key);

/*
 * Saves what was found for the images that have been loaded. Restoring loads the same ones, and
 * sets `*is_same` to whether the same was found.
 */
MUST_CHECK struct error *archive_code(struct code *code, bool inlines, struct archive archive,
				      bool *is_same);
