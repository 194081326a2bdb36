/* How many instructions each source line ran. */
#pragma once

#include "decode/profile/series.h"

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

/* Reads the series to its end. The caller frees the array, also after an error. */
MUST_CHECK struct error *profile_lines(struct series *series, struct line_profile *profile);
