/*
 * Memory for tables that grow with the input. The first few megabytes are plain memory. The rest is
 * a mapped temporary file, of which only what was used lately stays in this process.
 *
 * One thread at a time may allocate. Any may read and write what was allocated.
 */
#pragma once

#include "common/array.h"
#include "common/error.h"

struct spill;

/* NULL when memory is short. */
MUST_CHECK struct spill *spill_new(void);

/* Accepts NULL. Free its arrays first. */
void spill_free(struct spill *spill);

/* Aligned for any number. It lives until spill_free(). */
MUST_CHECK struct error *spill_alloc(struct spill *spill, size_t size, void **memory);

/* These are as their namesakes in array.h, whose others that allocate must not be mixed in. */
#define spill_reserve_one(spill, array)                                                            \
	((array)->count < (array)->capacity                                                        \
		 ? NULL                                                                            \
		 : spill_grow(spill, &(array)->items, &(array)->capacity, sizeof *(array)->items))

#define spill_push(spill, array, ...)                                                              \
	({                                                                                         \
		struct error *failure_ = spill_reserve_one(spill, array);                          \
		if (!failure_) {                                                                   \
			(array)->items[(array)->count] = (__VA_ARGS__);                            \
			(array)->count++;                                                          \
		}                                                                                  \
		failure_;                                                                          \
	})

#define spill_sort(spill, array, compare)                                                          \
	spill_sort_items(spill, &(array)->items, (array)->count, (array)->capacity,                \
			 sizeof *(array)->items, compare)

#define spill_array_free(spill, array)                                                             \
	(spill_release(spill, (array)->items, (array)->capacity * sizeof *(array)->items),         \
	 (array)->items = NULL, (void)((array)->count = (array)->capacity = 0))

MUST_CHECK struct error *spill_grow(struct spill *spill, void *items, size_t *capacity,
				    size_t item_size);
MUST_CHECK struct error *spill_sort_items(struct spill *spill, void *items, size_t count,
					  size_t capacity, size_t item_size,
					  int (*compare)(const void *, const void *));
void spill_release(struct spill *spill, void *memory, size_t size);
