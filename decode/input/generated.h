/* The code that programs generated while they ran, as `record --jit` stored it, and its names. */
#pragma once

#include "decode/input/stored_code.h"

#define GENERATED_NAME "[jit]"

/* What a process had at `code.address` from `time` on. With a size of 0, its copies end there. */
struct generated_copy {
	struct stored_code code;
	uint64_t time;
	int pid;
	bool is_function; /* the program flushed just this, so it is likely to be one */
	bool is_patch;    /* a later version of the copy that was there */
};

struct generated_name {
	uint64_t address, size;
	uint64_t time; /* or 0 */
	int pid;
	const char *text;
};

struct generated {
	ARRAY(struct generated_copy) copies; /* by time */
	ARRAY(struct generated_name) names;  /* by process, then address */
};

/* After the last is added. */
void generated_sort(struct generated *generated);

/* The names that lie within a copy, whenever they were given. Returns the first of `*count`. */
const struct generated_name *generated_names_in(const struct generated *generated,
						const struct generated_copy *copy, size_t *count);
