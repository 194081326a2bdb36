/* --last for the views of ranges, branches and instructions. */
#pragma once

#include "decode/output/view/views.h"
#include "decode/walk/walk.h"

#define LAST_RANGES_WANTS (WANT_CALLS | WANT_RANGES | WANT_ITEMS)

/*
 * Walks to the end. Then has `view` show, for each thread, its last `limit` ranges, exceptions and
 * gaps, and adds its final backtrace. The walk must want LAST_RANGES_WANTS.
 */
MUST_CHECK struct error *
view_last_ranges(struct walk *walk, uint64_t limit,
		 struct error *(*view)(const struct feed *, const struct view_options *, FILE *),
		 const struct view_options *options, FILE *out);
