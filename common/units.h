/* Numbers, sizes and durations, as people type and read them. */
#pragma once

#include "common/error.h"

/*
 * Each mistake is an ERROR_USAGE that shows the right form. All ignore case, blanks around the
 * number, and a _ between digits.
 */

/* An ID or an address: decimal, or hexadecimal after 0x. */
MUST_CHECK struct error *parse_number(const char *text, uint64_t most, uint64_t *number);

/* Also "8,412,907", "500k", "1.5M" and "1e6": k, M and G are powers of 1000. */
MUST_CHECK struct error *parse_count(const char *text, uint64_t most, uint64_t *count);

/* "4096", "0x400000", "64K", "1.5 MiB": K, M, G and T are powers of 1024. */
MUST_CHECK struct error *parse_size(const char *text, uint64_t *bytes);

/* "2", "1.5s", "2 sec", "20ms", "5µs", "1e-3", "1m30s", "1 hour": seconds by default. */
MUST_CHECK struct error *parse_duration(const char *text, uint64_t *ns);

/* Returned by value, so that it can be used inside a printf call. */
struct unit_text {
	char text[32];
};

struct unit_text format_count(uint64_t count); /* 8,412,907 */
struct unit_text format_size(uint64_t bytes);  /* 1.2 MiB */
struct unit_text format_duration(uint64_t ns); /* 4.1 ms */

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}
