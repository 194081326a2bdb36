/* Cutting a stream into frames, and checking each, so that the files grow only as the stream does.
 */
#include "common/replay.h"

#include <inttypes.h>

#include "common/file.h"
#include "common/perf_format.h"
#include "common/reader.h"
#include "common/trailer.h"

/* Room is left in FILE.part for code that is still being sent. */
#define LARGEST_HOLE (4 * GIB)

static struct error *corrupt(const struct replay *replay)
{
	return error_damaged("%s, offset %#" PRIx64 ": the stream is corrupt from here on",
			     replay->name, replay->offset);
}

static struct error *take_header(const struct replay *replay, struct reader *bytes)
{
	if (memcmp(read_bytes(bytes, STREAM_MAGIC_SIZE), STREAM_MAGIC, STREAM_MAGIC_SIZE) != 0)
		return corrupt(replay);

	uint32_t version = read_u32(bytes);

	read_u32(bytes);
	if (version == STREAM_VERSION)
		return NULL;
	return error_hint(error_new("%s is a stream of version %" PRIu32
				    ", and this cstrace reads %d",
				    replay->name, version, STREAM_VERSION),
			  "try: a newer cstrace");
}

static struct error *take_index(struct replay *replay, uint64_t offset, struct reader *body)
{
	struct chunk_chain chain = { .count = read_u64(body) };

	chain.last = read_u64(body);
	if (body->overrun || replay->has_index ||
	    chain.count > replay->file_size / PERF_AUXTRACE_RECORD_SIZE)
		return corrupt(replay);
	replay->has_index = true;
	replay->file_size = MAX(replay->file_size, offset + chain.count * PERF_SECTION_SIZE);
	return index_chunks_at(replay->file, offset, chain);
}

static struct error *take_trailer(struct replay *replay, uint64_t offset, struct reader *body)
{
	uint64_t size = read_u64(body);

	if (body->overrun || replay->has_trailer || size > replay->offset + LARGEST_HOLE)
		return corrupt(replay);
	replay->has_trailer = true;
	replay->file_size = MAX(replay->file_size, offset + size);
	/* The rest is room for code that could not be read. */
	return copy_at(replay->file, offset, replay->part, 0, MIN(size, replay->part_size));
}

static struct error *take_write(struct replay *replay, struct stream_frame frame,
				struct reader *body)
{
	if (frame.offset > (frame.kind == STREAM_PART ? replay->offset + LARGEST_HOLE
						      : replay->file_size + TRAILER_ALIGN))
		return corrupt(replay);
	if (!replay->file.name)
		TRY(replay->create(replay->context, &replay->file, &replay->part));
	if (frame.kind == STREAM_INDEX)
		return take_index(replay, frame.offset, body);
	if (frame.kind == STREAM_TRAILER)
		return take_trailer(replay, frame.offset, body);

	bool is_part = frame.kind == STREAM_PART;
	uint64_t *size = is_part ? &replay->part_size : &replay->file_size;

	TRY(write_at(is_part ? replay->part : replay->file, frame.offset, body->next, frame.size));
	if (frame.size)
		*size = MAX(*size, frame.offset + frame.size);
	return NULL;
}

static struct error *take_frame(struct replay *replay, struct stream_frame frame,
				struct reader body)
{
	switch (frame.kind) {
	case STREAM_OUTPUT:
		/* Nobody need read it, and the recording must not suffer for that. */
		if (replay->output_fd)
			error_free(file_write(replay->output_fd, "output", body.next, frame.size));
		return NULL;
	case STREAM_END:
		replay->is_whole = true;
		return NULL;
	default:
		replay->has_recording = true;
		return replay->create ? take_write(replay, frame, &body) : NULL;
	}
}

/* Leaves `bytes` alone if they do not hold the whole of the next part. */
static struct error *take_next(struct replay *replay, struct reader *bytes)
{
	struct reader rest = *bytes;
	struct stream_frame frame;

	if (!replay->offset)
		return reader_left(bytes) < sizeof(struct stream_header)
			       ? NULL
			       : take_header(replay, bytes);
	frame.kind = read_u32(&rest);
	frame.size = read_u32(&rest);
	frame.offset = read_u64(&rest);
	if (rest.overrun)
		return NULL;
	if (frame.kind < STREAM_FILE || frame.kind > STREAM_OUTPUT ||
	    frame.size > STREAM_LARGEST_FRAME || (replay->is_whole && frame.kind != STREAM_OUTPUT))
		return corrupt(replay);

	struct reader body = read_part(&rest, frame.size);

	if (rest.overrun)
		return NULL;
	*bytes = rest;
	return take_frame(replay, frame, body);
}

struct error *replay_feed(struct replay *replay, const void *bytes, size_t size)
{
	size_t total = replay->waiting.count + size;

	TRY_ALLOC(array_reserve(&replay->waiting, total + 1));
	memcpy(replay->waiting.items + replay->waiting.count, bytes, size);

	struct reader rest = reader_of(replay->waiting.items, total, replay->name, replay->offset);

	do {
		replay->offset = rest.offset;
		TRY(take_next(replay, &rest));
	} while (rest.offset != replay->offset);
	replay->waiting.count = reader_left(&rest);
	memmove(replay->waiting.items, rest.next, replay->waiting.count);
	return NULL;
}

void replay_free(struct replay *replay)
{
	array_free(&replay->waiting);
}
