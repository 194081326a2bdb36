/* Small macros and constants that all code uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h> /* roundup() */
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* Unlike the C library's, these read each argument once: a clock would not answer alike twice. */
#undef MIN
#undef MAX
#define MIN(a, b) PICK_NUMBERED(a, <, b, __COUNTER__)
#define MAX(a, b) PICK_NUMBERED(a, >, b, __COUNTER__)
#define PICK_NUMBERED(a, order, b, number) PICK(a, order, b, number)
#define PICK(a, order, b, number)                                                                  \
	({                                                                                         \
		typeof(1 ? (a) : (b)) a_##number = (a), b_##number = (b);                          \
		a_##number order b_##number ? a_##number : b_##number;                             \
	})

/* For qsort: -1, 0 or 1. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define KIB 1024ULL
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_SECOND 1000000000ULL

/* A CPU, process, thread or trace ID that nothing tells, and such a time. Both are null in JSON. */
#define UNKNOWN_ID (-1)
#define UNKNOWN_TIME UINT64_MAX

/* Releases a variable when it goes out of scope. */
#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_pointer)
#define AUTO_CLOSE CLEANUP(close_descriptor)
#define AUTO_FCLOSE CLEANUP(close_stream)

/* Yields a pointer and sets its variable to NULL, so that its cleanup does nothing. */
#define TAKE(pointer)                                                                              \
	({                                                                                         \
		__auto_type taken_ = (pointer);                                                    \
		(pointer) = NULL;                                                                  \
		taken_;                                                                            \
	})

static inline void free_pointer(void *variable)
{
	free(*(void **)variable);
}

static inline void close_descriptor(int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

static inline void close_stream(FILE **stream)
{
	if (*stream)
		fclose(*stream);
}

/* A function that a header declares, from a library that dlopen() gave. */
#define FUNCTION_OF(library, name) ((typeof(name) *)dlsym(library, #name))
