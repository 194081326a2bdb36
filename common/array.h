/* Growable arrays whose every allocation can be checked. A zeroed one is empty. */
#pragma once

#include <string.h>

#include "common/base.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): types and declared names take no parentheses. */
#define ARRAY(type)                                                                                \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

#define array_for_each(item, array)                                                                \
	for (__auto_type item = (array)->items; item && item < (array)->items + (array)->count;    \
	     item++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Frees a local array, or a structure that starts with one and owns nothing else. */
#define AUTO_ARRAY CLEANUP(free_pointer)

MUST_CHECK bool array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

/* Makes room for `wanted` items in all. False when memory is short. */
#define array_reserve(array, wanted)                                                               \
	((wanted) <= (array)->capacity ||                                                          \
	 array_grow(&(array)->items, &(array)->capacity, (wanted), sizeof *(array)->items))

/* Appends a value, which may be a compound literal. False when memory is short. */
#define array_push(array, ...)                                                                     \
	(array_reserve(array, (array)->count + 1) &&                                               \
	 ((array)->items[(array)->count] = (__VA_ARGS__), (array)->count++, true))

/* Adds zeroed items until there are at least `wanted`. False when memory is short. */
#define array_extend(array, wanted)                                                                \
	({                                                                                         \
		size_t wanted_ = (wanted);                                                         \
		bool room_ = array_reserve(array, wanted_);                                        \
		if (room_ && wanted_ > (array)->count) {                                           \
			memset((array)->items + (array)->count, 0,                                 \
			       (wanted_ - (array)->count) * sizeof *(array)->items);               \
			(array)->count = wanted_;                                                  \
		}                                                                                  \
		if (room_ && !(array)->items && wanted_) /* for static analysis */                 \
			__builtin_unreachable();                                                   \
		room_;                                                                             \
	})

#define array_last(array) (&(array)->items[(array)->count - 1])

#define array_sort(array, compare)                                                                 \
	((array)->count ? qsort((array)->items, (array)->count, sizeof *(array)->items, compare)   \
			: (void)0)

#define array_free(array)                                                                          \
	(free((array)->items), (array)->items = NULL,                                              \
	 (void)((array)->count = (array)->capacity = 0))
