/* The address spaces of a recording. They are all built at the start, and then only read. */
#pragma once

#include "decode/image/catalog.h"

struct space {
	const struct forest *forest;
	mapping_tree tree;
	uint64_t since;
};

struct process {
	ARRAY(struct space) spaces; /* by time; none if nothing is known of its code */
	bool was_listed;            /* its mappings were read from /proc, so it inherits none */
};

struct spaces {
	mapping_tree overrides;          /* what --image places */
	mapping_tree common;             /* those and the kernel: what every space starts with */
	ARRAY(struct process) processes; /* by the index of the leader */
	ARRAY(struct space) sources;     /* of a snapshot, by index */
	struct space bare, unknown;      /* with only the common code; of an unknown thread */
};

MUST_CHECK struct error *spaces_build(struct code *code);
void spaces_free(struct spaces *spaces);

/* Adds those parts of `placement` that --image does not override. `holders` have them. */
MUST_CHECK struct error *spaces_place(struct code *code, mapping_tree *tree,
				      struct placement placement, struct holders holders);

static inline struct holders holders_join(struct holders a, struct holders b)
{
	return (struct holders){ a.first ?: b.first,
				 a.several || b.several ||
					 (a.first && b.first && a.first != b.first) };
}

/* The three kinds of space, each in a file of its own. */
MUST_CHECK struct error *build_process_spaces(struct code *code);
MUST_CHECK struct error *build_unknown_space(struct code *code);
MUST_CHECK struct error *build_dump_spaces(struct code *code);
