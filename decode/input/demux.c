/* The trace is read and never mapped, so that it does not count as resident memory. */
#include "decode/input/demux.h"

#include "common/file.h"

#define DSTREAM_BLOCK_SIZE 512
#define DSTREAM_PAYLOAD_SIZE 504
#define LARGEST_SLAB (256 * KIB)

struct error *slab_read(const struct chunk *chunk, struct slab_cursor *cursor, uint8_t *slab,
			size_t *size)
{
	bool is_probe = chunk->framing == FRAMING_DSTREAM;
	bool is_port = is_probe || chunk->framing == FRAMING_PORT;
	/* Unwrapped in place: less than a frame is held over, so frames never overtake the input.
	 */
	uint8_t *stored = is_port ? slab + FRAME_SIZE : slab;
	size_t stored_size = *size;

	TRY(file_read_at(chunk->fd, chunk->file, chunk->offset + cursor->offset, stored, *size));
	cursor->offset += stored_size;
	if (!is_port)
		return NULL;
	*size = 0;
	for (size_t at = 0; at < stored_size; at += DSTREAM_BLOCK_SIZE) {
		size_t part =
			MIN(stored_size - at, is_probe ? DSTREAM_PAYLOAD_SIZE : DSTREAM_BLOCK_SIZE);

		*size += frames_from_port(&cursor->port, stored + at, part, slab + *size);
	}
	return NULL;
}

void demux_add(struct demux *demux, int trace_id, uint32_t source)
{
	trace_id &= TRACE_ID_COUNT - 1;
	for (size_t i = 0; i < demux->count; i++)
		if (demux->streams[i].trace_id == trace_id)
			return;
	demux->streams[demux->count++] = (struct demux_stream){ trace_id, .source = source };
}

struct pass {
	struct demux *demux;
	struct frame_splitter splitter;
	uint8_t *buffers; /* one for each stream: what is carried over, then new bytes */
	size_t buffer_size;
};

static uint8_t *new_bytes(const struct pass *pass, size_t stream)
{
	return pass->buffers + stream * pass->buffer_size + DEMUX_MOST_CARRIED;
}

static struct error *visit_streams(void *context, size_t offset, bool at_barrier)
{
	struct pass *pass = context;
	struct demux *demux = pass->demux;

	(void)offset;
	for (size_t i = 0; i < demux->count; i++) {
		struct demux_stream *stream = &demux->streams[i];
		uint8_t *start = new_bytes(pass, i), **end = &pass->splitter.next[stream->trace_id];

		if (*end > start) {
			stream->size += *end - start;
			stream->end = *end;
			TRY(demux->visit(demux->context, stream));
			size_t carried = MIN(stream->end - stream->next, DEMUX_MOST_CARRIED);

			stream->next = memmove(start - carried, stream->end - carried, carried);
			stream->continues = true;
			*end = start;
		}
		if (at_barrier) {
			stream->next = start;
			stream->continues = false;
		}
	}
	return NULL;
}

struct error *demux_run(struct demux *demux, const struct chunk *chunk, uint64_t offset,
			uint64_t end)
{
	/* Frames, and a probe's blocks, keep their alignment. */
	uint64_t unit = chunk->framing == FRAMING_DSTREAM ? DSTREAM_BLOCK_SIZE : FRAME_SIZE;
	struct slab_cursor cursor = { .offset = offset / unit * unit };
	size_t slab_size = MIN(end - cursor.offset, LARGEST_SLAB);
	struct pass pass = { demux, .splitter.id = TRACE_ID_UNSEEN,
			     .buffer_size =
				     DEMUX_MOST_CARRIED + slab_size + FRAME_SIZE + FRAME_SLACK };
	AUTO_FREE uint8_t *slab = malloc((1 + demux->count) * pass.buffer_size);

	TRY_ALLOC(slab);
	pass.buffers = slab + pass.buffer_size;
	for (size_t i = 0; i < demux->count; i++)
		demux->streams[i].next = pass.splitter.next[demux->streams[i].trace_id] =
			new_bytes(&pass, i);
	while (demux->count && cursor.offset < end) {
		size_t size = MIN(end - cursor.offset, slab_size);

		if (chunk->framing == FRAMING_NONE) {
			TRY(slab_read(chunk, &cursor, new_bytes(&pass, 0), &size));
			pass.splitter.next[demux->streams[0].trace_id] += size;
			TRY(visit_streams(&pass, 0, false));
		} else {
			TRY(slab_read(chunk, &cursor, slab, &size));
			TRY(frames_split(&pass.splitter, slab, size, size, visit_streams, &pass));
		}
	}
	return NULL;
}
