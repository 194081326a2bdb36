/* Empties and grows the buffer of lines. */
#include "decode/output/view/line_buffer.h"

#define USUAL_SIZE (256 * KIB) /* few system calls, yet it stays in the second-level cache */

struct error *check_written(FILE *out)
{
	return ferror_unlocked(out) ? error_errno("cannot write the output") : NULL;
}

struct error *line_buffer_flush(struct line_buffer *buffer)
{
	if (buffer->at != buffer->start)
		fwrite_unlocked(buffer->start, 1, buffer->at - buffer->start, buffer->out);
	buffer->at = buffer->start;
	return check_written(buffer->out);
}

/* Flushes if `size` bytes do not fit, and grows if they still would not. */
static inline struct error *make_room(struct line_buffer *buffer, size_t size)
{
	if (likely(size < (size_t)(buffer->end - buffer->at)))
		return NULL;
	TRY(line_buffer_flush(buffer));
	if (size < (size_t)(buffer->end - buffer->start))
		return NULL;
	line_buffer_free(buffer);
	size += USUAL_SIZE;
	TRY_ALLOC(buffer->start = malloc(size + FRAGMENT_SLACK));
	buffer->at = buffer->start;
	buffer->end = buffer->start + size;
	return NULL;
}

void line_buffer_free(struct line_buffer *buffer)
{
	free(buffer->start);
	*buffer = (struct line_buffer){ .out = buffer->out };
}

/* Copies a fragment, for which there must be room, and returns the place after it. */
static inline char *put_fragment(char *at, struct fragment fragment)
{
	typedef char half __attribute__((vector_size(FRAGMENT_SLACK / 2), aligned(1), may_alias));
	size_t done = 0;

	do {
		const half *from = (const half *)(fragment.text + done);
		half *to = (half *)(at + done), first = from[0], second = from[1];

		to[0] = first;
		to[1] = second;
	} while (unlikely((done += FRAGMENT_SLACK) < fragment.size));
	return at + fragment.size;
}

#ifdef __x86_64__
__attribute__((target_clones("avx2", "default")))
#endif
static char *
put_lines(char *at, struct fragment head, const struct fragment *fragments, size_t count,
	  bool in_pairs)
{
	for (const struct fragment *end = fragments + count; fragments < end;
	     fragments += 1 + in_pairs) {
		const struct fragment first = fragments[0], last = fragments[in_pairs];

		at = put_fragment(put_fragment(at, head), first);
		if (in_pairs)
			at = put_fragment(at, last);
	}
	return at;
}

struct error *line_buffer_add_lines(struct line_buffer *buffer, struct fragment head,
				    const struct fragment *fragments, size_t count, size_t per_line,
				    size_t size)
{
	TRY(make_room(buffer, size + count * head.size));
	buffer->at = put_lines(buffer->at, head, fragments, count, per_line == 2);
	return NULL;
}

struct error *line_buffer_add(struct line_buffer *buffer, struct fragment fragment)
{
	TRY(make_room(buffer, fragment.size));
	buffer->at = put_fragment(buffer->at, fragment);
	return NULL;
}
