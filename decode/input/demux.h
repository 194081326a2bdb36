/* Reads a chunk a slab at a time, unwraps its frames, and hands out each trace ID's bytes. */
#pragma once

#include "common/frames.h"
#include "decode/input/recording.h"

/* Zeroed, it is at the start of a chunk. */
struct slab_cursor {
	uint64_t offset;
	struct port_state port;
};

/*
 * Reads `*size` stored bytes from `cursor` on, and moves it. `slab` has room for FRAME_SIZE more,
 * and gets `*size` bytes of plain frames, or the bare stream if the chunk has no framing.
 */
MUST_CHECK struct error *slab_read(const struct chunk *chunk, struct slab_cursor *cursor,
				   uint8_t *slab, size_t *size);

/* How much of what a visitor leaves is carried over: more than any valid packet has. */
#define DEMUX_MOST_CARRIED 64

/* One trace ID's bytes. */
struct demux_stream {
	int trace_id;
	uint32_t source;           /* for the caller's use */
	const uint8_t *next, *end; /* what a visit leaves unread comes before the next bytes */
	bool continues;            /* no break lies between the last visit and this one */
	uint64_t size;             /* of all its bytes so far */
};

/* Streams start zeroed but for their trace ID and source. Unframed bytes go to the first. */
struct demux {
	struct demux_stream streams[TRACE_ID_COUNT];
	size_t count;
	struct error *(*visit)(void *context, struct demux_stream *stream);
	void *context;
};

/* Adds a stream, unless there is one with that ID. */
void demux_add(struct demux *demux, int trace_id, uint32_t source);

/* Visits the streams, in their order, as they get bytes from a part of the chunk. */
MUST_CHECK struct error *demux_run(struct demux *demux, const struct chunk *chunk, uint64_t offset,
				   uint64_t end);

static inline bool chunk_holds(const struct recording *recording, const struct chunk *chunk,
			       uint32_t source)
{
	return chunk->framing == FRAMING_NONE
		       ? chunk->source == source
		       : chunk->sink == recording->sources.items[source].sink;
}
