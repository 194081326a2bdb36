/*
 * Copies of names, images, functions and threads, which outlive the recording that they came from.
 * What is the same in two recordings gets one copy, so pointers tell what to sum together.
 */
#pragma once

#include "common/map.h"
#include "decode/stack/function.h"

/* A zeroed one is empty. */
struct pool {
	struct map texts, entries; /* by hash */
	struct map builds;         /* by the copy of a path: the first image that had it */
	const char *rebuilt;       /* a path that had two build IDs, or NULL */
	uint32_t images, functions, threads;
};

/*
 * Each replaces a pointer with that of the copy. They accept a pointer to NULL, and with no `pool`
 * they do nothing. A copy has what says what it is, and an index of the pool's.
 */

MUST_CHECK struct error *pool_text(struct pool *pool, const char **text);

/* By build ID, under the first path that it had; without one, by path. */
MUST_CHECK struct error *pool_image(struct pool *pool, const struct image **image);

MUST_CHECK struct error *pool_symbol(struct pool *pool, const struct symbol **symbol);
MUST_CHECK struct error *pool_function(struct pool *pool, const struct function **function);

/* By its name and its process's, since IDs mean nothing in another recording. */
MUST_CHECK struct error *pool_thread(struct pool *pool, const struct thread **thread);

void pool_free(struct pool *pool);
