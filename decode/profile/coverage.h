/* What ran of one binary, by source line, function and branch. */
#pragma once

#include "decode/image/symbols.h"
#include "decode/profile/execution.h"

enum covered_kind {
	COVERED_FUNCTION,
	COVERED_BRANCH,
	COVERED_LINE,
};

/* Something in the source that can run, with how often it did. */
struct covered {
	enum covered_kind kind;
	struct source_line place;
	uint64_t address;
	uint64_t count;                /* entries of a function; executions of a branch or a line */
	uint64_t taken;                /* of a conditional branch */
	const struct symbol *function; /* that holds it, or NULL */
};

/* By source file, then kind, then line. Each line is there once. */
struct coverage {
	ARRAY(struct covered);
};

/* Free `coverage` with array_free(), whether this fails or not. */
MUST_CHECK struct error *coverage_of(struct code *code, const struct execution *execution,
				     struct coverage *coverage);
