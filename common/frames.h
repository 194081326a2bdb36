/* Splits CoreSight formatter frames into a byte stream for each trace ID. */
#pragma once

#include "common/error.h"

#define FRAME_SIZE 16
#define TRACE_ID_COUNT 128
#define TRACE_ID_NULL 0x00             /* padding */
#define TRACE_ID_LAST 0x6f             /* the highest that a source may have */
#define TRACE_ID_FLUSH 0x7b            /* a marker of the sink's */
#define TRACE_ID_TRIGGER 0x7d          /* likewise */
#define TRACE_ID_UNSEEN TRACE_ID_COUNT /* stands for bytes before the first ID */

/* How far frames_split() may write past the bytes that it delivers. */
#define FRAME_SLACK 32

struct frame_splitter {
	/*
	 * Where the next byte of each ID goes; the caller gives each room for all the input plus
	 * FRAME_SLACK. The bytes of an ID whose pointer is NULL are only counted, in `dropped`.
	 */
	uint8_t *next[TRACE_ID_COUNT + 1];
	uint64_t dropped[TRACE_ID_COUNT + 1];
	int id; /* in force; start with TRACE_ID_UNSEEN */
	bool met_barrier;
};

/*
 * Splits whole frames. It calls `deliver`, unless that is NULL, with the offset of what it has just
 * split: after every `stride` bytes, and at a barrier. Linux writes a barrier over the first frame
 * of a buffer that wrapped, so no stream goes on across one.
 */
MUST_CHECK struct error *
frames_split(struct frame_splitter *splitter, const uint8_t *frames, size_t size, size_t stride,
	     struct error *(*deliver)(void *context, size_t offset, bool at_barrier),
	     void *context);

/* The state of frames_from_port() between calls. Zeroed, it waits for a full synchronisation. */
struct port_state {
	bool aligned;
	uint8_t held_size;
	uint8_t held[FRAME_SIZE];
	uint32_t recent; /* the last four bytes */
};

/*
 * Copies the whole frames out of a trace port's bytes, without the TPIU's synchronisation words,
 * and returns their size. `frames` has room for `size` plus FRAME_SIZE.
 */
size_t frames_from_port(struct port_state *state, const uint8_t *bytes, size_t size,
			uint8_t *frames);
