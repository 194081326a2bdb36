/* How many instructions each source line ran. */
#pragma once

#include "decode/flow/feed.h"
#include "decode/image/symbols.h"

struct line_sum {
	const struct image *image;
	const struct symbol *symbol; /* or NULL */
	struct source_line line;     /* without DWARF, each function has one with no file */
	uint64_t instructions;
};

struct line_profile {
	ARRAY(struct line_sum) lines; /* most instructions first */
	uint64_t instructions;
	bool has_lines;
};

/* Reads the feed to its end. The caller frees the array, also after an error. */
MUST_CHECK struct error *profile_lines(const struct feed *feed, struct line_profile *profile);
