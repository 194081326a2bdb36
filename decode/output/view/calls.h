/* The calls view: each thread's calls, indented, with the kernel's events in place. */
#pragma once

#include "decode/walk/walk.h"

#define CALLS_WANTS (WANT_CALLS | WANT_ITEMS | WANT_KERNEL)

struct calls_options {
	bool json;
	/* Only so many lines at the end of each thread, and its final backtrace. 0: all lines. */
	uint64_t last;
	uint64_t min_duration; /* only calls that last as long; 0: all */
};

/* Walks to the end, or until a write fails. The walk must want CALLS_WANTS. */
MUST_CHECK struct error *write_calls(FILE *out, struct walk *walk,
				     const struct calls_options *options);
