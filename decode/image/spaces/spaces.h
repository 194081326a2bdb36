/* The address spaces of a recording. They are all built at the start, and then only read. */
#pragma once

#include "decode/image/state.h"

void spaces_free(struct spaces *spaces);

/* Adds those parts of `placement` that --image does not override. `holders` have them. */
MUST_CHECK struct error *spaces_place(struct code *code, range_tree *tree,
				      struct placement placement, struct holders holders);

static inline struct holders holders_join(struct holders a, struct holders b)
{
	return (struct holders){ a.first ?: b.first,
				 a.several || b.several ||
					 (a.first && b.first && a.first != b.first) };
}

MUST_CHECK struct error *kernel_place(struct code *code, range_tree *tree);

/* The three kinds of space, each in a file of its own. */
MUST_CHECK struct error *build_process_spaces(struct code *code);
MUST_CHECK struct error *build_unknown_space(struct code *code);
MUST_CHECK struct error *build_dump_spaces(struct code *code);
