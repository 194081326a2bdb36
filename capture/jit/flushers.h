/*
 * Finds the functions that make new code runnable. On Arm, a program must clean its caches for
 * every range that it has written instructions to, so these are told of each piece of generated
 * code.
 */
#pragma once

#include "common/notes.h"

/* Where a file has them, and the function that the dynamic loader calls when it has loaded more. */
struct flushers {
	ARRAY(uint64_t) offsets;
	uint64_t loader_offset; /* or 0 */
};

/* A file that is no AArch64 ELF file has none. Free `offsets` also after an error. */
MUST_CHECK struct error *flushers_find(int fd, const char *path, struct notes *warnings,
				       struct flushers *flushers);

/* The range that a call names: its second argument is either the end or the length. */
static inline uint64_t flush_size(uint64_t first, uint64_t second)
{
	return second >= first ? second - first : second;
}
