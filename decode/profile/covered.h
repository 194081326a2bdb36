/* What ran of one binary, by source line, function and branch. */
#pragma once

#include "decode/image/symbols.h"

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
	const char *name;              /* of the function in whose source it stands, or NULL */
	bool is_inlined;               /* all of its code */
};

struct coverage {
	ARRAY(struct covered);
};
