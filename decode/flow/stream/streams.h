/*
 * Turns the chunks into a byte stream for each source, in bounded memory.
 *
 * Sources that are at the same place in the trace share one pass over its frames. One whose buffer
 * is full drops behind, and reads that part again later. Not for several threads at once.
 */
#pragma once

#include "decode/input/demux.h"

/* From `offset` in the stream up to the next mark, bytes came from `position` in the trace. */
struct mark {
	uint64_t offset, position;
	uint32_t chunk;
	bool starts_segment; /* what came before does not lead here */
	bool overwritten;    /* and what led here was overwritten */
};

/* What is buffered of a source's current segment: a stretch with no break in it. */
struct window {
	const uint8_t *bytes;
	size_t size; /* 0 after the last segment */
	uint64_t offset;
	const struct mark *marks; /* the first covers `offset`; later ones may lie past `size` */
	size_t mark_count;
	bool ends_segment;
};

/* Bytes under a trace ID that no source has. */
struct stray {
	uint32_t sink;
	int trace_id;       /* or one of these: */
#define STRAY_NO_FRAME (-1) /* the chunk ends in a part of a frame, or has no frames */
#define STRAY_NO_ID (-2)    /* the frames that named their source were overwritten */
#define STRAY_MANY_IDS (-3) /* so many that they are noise */
	uint64_t bytes;
};

static inline int stray_trace_id(const struct stray *stray)
{
	return stray->trace_id < 0 ? UNKNOWN_ID : stray->trace_id;
}

/* Where a slab begins. */
struct slab_place {
	size_t chunk;
	uint64_t chunk_position; /* the size of the chunks before it */
	struct slab_cursor cursor;
	int id;
	uint64_t orphans; /* bytes before the first ID, while no source has followed to report the
			     wrap */
};

/* How a source's stream stood before it got the bytes of a slab. */
struct slab_origin {
	struct slab_place place;
	uint64_t offset;
	bool broken, overwritten;
};

struct stream_position {
	struct slab_origin slab;
	uint64_t offset;
};

struct streams;

/* With `exact_positions`, marks tell in which order the sources' bytes were stored. */
MUST_CHECK struct error *streams_open(const struct recording *recording, bool exact_positions,
				      struct streams **streams);
void streams_close(struct streams *streams);

/* Buffers at least `wanted` bytes, or up to the segment's end. Valid until the next call. */
MUST_CHECK struct error *streams_peek(struct streams *streams, uint32_t source, size_t wanted,
				      struct window *window);
void streams_consume(struct streams *streams, uint32_t source, size_t size);

/* After a peek that gave some bytes: where they begin. */
struct stream_position streams_tell(const struct streams *streams, uint32_t source);

/* Before the first peek: where the source begins, or with NULL that it has ended. The strays mean
 * nothing afterwards. */
void streams_aim(struct streams *streams, uint32_t source, const struct stream_position *position);

/* Where in the trace the source's next byte is, or the reading for it has got to. */
uint64_t streams_position(const struct streams *streams, uint32_t source);

/* Whether no byte of the source is at hand, and there is more to read for it. */
bool streams_is_dry(const struct streams *streams, uint32_t source);

/* Reads a little more for a source that is dry. */
MUST_CHECK struct error *streams_read_on(struct streams *streams, uint32_t source);

/* Complete once every source has been read to its end. By sink and trace ID. */
const struct stray *streams_strays(struct streams *streams, size_t *count);
