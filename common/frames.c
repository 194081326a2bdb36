/*
 * The formatter protocol of the CoreSight Architecture Specification. An even byte of a frame with
 * bit 0 set is a new ID. Otherwise it is data whose bit 0 is kept in the frame's last byte.
 */
#include "common/frames.h"

#include <string.h>

#define FULL_SYNC 0x7fffffffU
#define HALF_SYNC 0x7fffU
#define EVEN_LOW_BITS 0x0001000100010001ULL
#define FRAME_DATA_SIZE (FRAME_SIZE - 1)

static inline uint64_t load_half(const uint8_t *bytes)
{
	uint64_t half;

	memcpy(&half, bytes, sizeof half);
	return le64toh(half);
}

static inline void store_half(uint8_t *bytes, uint64_t half)
{
	half = htole64(half);
	memcpy(bytes, &half, sizeof half);
}

/* Moves four bits to bit 0 of four even bytes: the multiplier shifts each by 15 more. */
static inline uint64_t spread(unsigned bits)
{
	return (bits & 0xf) * 0x0000200040008001ULL & EVEN_LOW_BITS;
}

/* The reverse. */
static inline unsigned gather(uint64_t half)
{
	return (half & EVEN_LOW_BITS) * 0x0001000200040008ULL >> 48 & 0xf;
}

static bool is_barrier(const uint8_t frame[FRAME_SIZE])
{
	const uint64_t two_syncs = (uint64_t)FULL_SYNC << 32 | FULL_SYNC;

	return load_half(frame) == two_syncs && load_half(frame + 8) == two_syncs;
}

/* Copies a whole frame's worth whatever the count: a fixed size needs no loop. */
static inline void put(struct frame_splitter *splitter, int id, const uint8_t *bytes, size_t count)
{
	uint8_t *next = splitter->next[id];

	if (unlikely(!next)) {
		splitter->dropped[id] += count;
		return;
	}
	memcpy(next, bytes, FRAME_SIZE);
	splitter->next[id] = next + count;
}

/* `ids` has a bit for each even byte that is an ID. Returns the ID then in force. */
static inline int split_mixed(struct frame_splitter *splitter, int id, const uint8_t *frame,
			      uint8_t data[2 * FRAME_SIZE], unsigned ids)
{
	unsigned from = 0;

	for (; ids; ids &= ids - 1) {
		unsigned pair = __builtin_ctz(ids), at = 2 * pair;
		/* The ID's own bit in the last byte says that the next byte is still the old ID's.
		 */
		unsigned late = (frame[FRAME_DATA_SIZE] & 0x7f) >> pair & 1;

		data[at] = frame[at + 1];
		put(splitter, id, data + from, at + late - from);
		from = at + 1 + late;
		id = frame[at] >> 1;
	}
	put(splitter, id, data + from, FRAME_DATA_SIZE - from);
	return id;
}

/* Returns the bytes consumed. */
static size_t split_to_barrier(struct frame_splitter *splitter, const uint8_t *frames, size_t size)
{
	const uint8_t *frame = frames, *end = frames + size;
	uint8_t data[2 * FRAME_SIZE] = { 0 };
	int id = splitter->id;

	for (; frame < end; frame += FRAME_SIZE) {
		uint64_t low = load_half(frame), high = load_half(frame + 8);
		unsigned flags = frame[FRAME_DATA_SIZE];
		uint8_t *next = splitter->next[id];
		bool plain = !((low | high) & EVEN_LOW_BITS) && next;
		uint8_t *to = plain ? next : data;

		store_half(to, low | spread(flags));
		store_half(to + 8, high | spread(flags >> 4));
		if (plain)
			splitter->next[id] = next + FRAME_DATA_SIZE;
		else if (unlikely(is_barrier(frame)))
			break;
		else
			id = split_mixed(splitter, id, frame, data,
					 gather(low) | gather(high) << 4);
	}
	splitter->id = id;
	return frame - frames;
}

struct error *frames_split(struct frame_splitter *splitter, const uint8_t *frames, size_t size,
			   size_t stride,
			   struct error *(*deliver)(void *context, size_t offset, bool at_barrier),
			   void *context)
{
	for (size_t at = 0; at + FRAME_SIZE <= size;) {
		size_t part = MIN(stride, size - at) / FRAME_SIZE * FRAME_SIZE;
		size_t done = split_to_barrier(splitter, frames + at, part);

		if (deliver)
			TRY(deliver(context, at, done < part));
		at += done;
		if (done < part) {
			at += FRAME_SIZE;
			splitter->id = TRACE_ID_UNSEEN;
			splitter->met_barrier = true;
		}
	}
	return NULL;
}

size_t frames_from_port(struct port_state *state, const uint8_t *bytes, size_t size,
			uint8_t *frames)
{
	size_t made = 0;

	for (size_t i = 0; i < size; i++) {
		state->recent = state->recent >> 8 | (uint32_t)bytes[i] << 24;
		if (state->recent == FULL_SYNC) {
			state->aligned = true;
			state->held_size = 0;
			continue;
		}
		if (!state->aligned)
			continue;
		state->held[state->held_size++] = bytes[i];
		if (state->held_size % 2 == 0 && state->recent >> 16 == HALF_SYNC)
			state->held_size -= 2;
		if (state->held_size == FRAME_SIZE) {
			memcpy(frames + made, state->held, FRAME_SIZE);
			made += FRAME_SIZE;
			state->held_size = 0;
		}
	}
	return made;
}
