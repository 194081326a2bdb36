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

struct error *line_buffer_make_room(struct line_buffer *buffer, size_t size)
{
	TRY(line_buffer_flush(buffer));
	if (size < (size_t)(buffer->end - buffer->start))
		return NULL;
	line_buffer_free(buffer);
	size += USUAL_SIZE;
	TRY_ALLOC(buffer->start = malloc(size + PIECE_SLACK));
	buffer->at = buffer->start;
	buffer->end = buffer->start + size;
	return NULL;
}

void line_buffer_free(struct line_buffer *buffer)
{
	free(buffer->start);
	*buffer = (struct line_buffer){ .out = buffer->out };
}

/* Copies a piece, for which there must be room, and returns the place after it. */
static inline char *put_piece(char *at, struct piece piece)
{
	typedef char half __attribute__((vector_size(PIECE_SLACK / 2), aligned(1), may_alias));
	size_t done = 0;

	do {
		const half *from = (const half *)(piece.text + done);
		half *to = (half *)(at + done), first = from[0], second = from[1];

		to[0] = first;
		to[1] = second;
	} while (unlikely((done += PIECE_SLACK) < piece.size));
	return at + piece.size;
}

#ifdef __x86_64__
__attribute__((target_clones("avx2", "default")))
#endif
static char *
put_lines(char *at, struct piece head, const struct piece *pieces, size_t count, bool in_pairs)
{
	for (const struct piece *end = pieces + count; pieces < end; pieces += 1 + in_pairs) {
		const struct piece first = pieces[0], last = pieces[in_pairs];

		at = put_piece(put_piece(at, head), first);
		if (in_pairs)
			at = put_piece(at, last);
	}
	return at;
}

static struct error *need_room(struct line_buffer *buffer, size_t size)
{
	return size < (size_t)(buffer->end - buffer->at) ? NULL
							 : line_buffer_make_room(buffer, size);
}

struct error *line_buffer_add_lines(struct line_buffer *buffer, struct piece head,
				    const struct piece *pieces, size_t count, size_t pieces_a_line,
				    size_t size)
{
	TRY(need_room(buffer, size + count * head.size));
	buffer->at = put_lines(buffer->at, head, pieces, count, pieces_a_line == 2);
	return NULL;
}

struct error *line_buffer_add(struct line_buffer *buffer, struct piece piece)
{
	TRY(need_room(buffer, piece.size));
	buffer->at = put_piece(buffer->at, piece);
	return NULL;
}
