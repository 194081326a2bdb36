/*
 * Gathers ready-made fragments of lines for a stream, far quicker than stdio does.
 *
 * A fragment is copied in whole strides, whatever its length: a copy of a fixed size is a few
 * vector moves, with no call and no branch to mispredict. So both the fragment and the buffer must
 * have FRAGMENT_SLACK bytes to spare after their ends.
 */
#pragma once

#include <string.h>

#include "common/error.h"

#define FRAGMENT_SLACK 64

/*
 * Views look up so many lines before they copy them. Done by turns, each look-up would wait for the
 * copy before it on processors that do not let a load overtake a store.
 */
#define LINES_AT_ONCE 64

struct fragment {
	const char *text;
	size_t size;
};

/* Zeroed but for `out`, it is empty. */
struct line_buffer {
	FILE *out;
	char *start, *at, *end;
};

/* Hands what it holds to the stream, so that the caller may write there directly. */
MUST_CHECK struct error *line_buffer_flush(struct line_buffer *buffer);

void line_buffer_free(struct line_buffer *buffer);

/* An error if a write to `out` has failed. */
MUST_CHECK struct error *check_written(FILE *out);

/*
 * Adds lines that each have `head` and then `per_line` of the `count` fragments, which is 1 or 2.
 * `size` is that of all the fragments.
 */
MUST_CHECK struct error *line_buffer_add_lines(struct line_buffer *buffer, struct fragment head,
					       const struct fragment *fragments, size_t count,
					       size_t per_line, size_t size);

MUST_CHECK struct error *line_buffer_add(struct line_buffer *buffer, struct fragment fragment);

MUST_CHECK static inline struct error *
line_buffer_add_line(struct line_buffer *buffer, struct fragment head, struct fragment rest)
{
	return line_buffer_add_lines(buffer, head, &rest, 1, 1, rest.size);
}
