/* How often each stretch of each binary ran, and each branch inside it, summed over all threads. */
#pragma once

#include "decode/profile/series.h"

/* Addresses are the image's own. */
struct executed_range {
	uint64_t start, last, end; /* `last` is its last instruction */
	uint64_t count, taken;     /* `taken`: how often the branch that ends it was */
	bool conditional;
};

struct executed_branch {
	uint64_t from, to, count;
	bool is_call, is_indirect; /* a return counts as neither */
};

struct execution {
	const struct image *image; /* only its names, until execution_load() */
	bool is_elf, has_lines;
	size_t input;      /* the last that ran it, */
	uint32_t index;    /* and the index of its image there */
	uint32_t checksum; /* of a file without a build ID, if there are several inputs */
	uint64_t instructions;
	ARRAY(struct executed_range) ranges;    /* by start, then end; they may overlap */
	ARRAY(struct executed_branch) branches; /* taken ones, by source, then target */
};

/* Of the images that ran, most instructions first. */
struct executions {
	ARRAY(struct execution);
};

#define AUTO_EXECUTIONS CLEANUP(executions_free)

/*
 * Reads the series to its end. With a `binary`, a recorded path or its last part, only the images
 * of that name are kept, and it is an error if none ran though others did.
 */
MUST_CHECK struct error *executions_count(struct series *series, const char *binary,
					  struct executions *executions);

/* Makes its `image` one of `series->feed->code`, until the next call. */
MUST_CHECK struct error *execution_load(struct series *series, struct execution *execution);

void executions_free(struct executions *executions);
