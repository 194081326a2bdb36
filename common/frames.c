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

/* A frame's pairs of bytes, in one vector register of x86-64 or arm64. */
typedef uint16_t frame_vector __attribute__((vector_size(FRAME_SIZE)));

/* The frame with bit 0 of each even byte put back from the last byte. */
static inline frame_vector restored(const uint8_t *frame)
{
	const frame_vector bits = { 1, 2, 4, 8, 16, 32, 64, 128 };
	frame_vector pairs;

	memcpy(&pairs, frame, sizeof pairs);
	return pairs | ((frame_vector)((bits & frame[FRAME_DATA_SIZE]) == bits) & htole16(1));
}

static inline bool is_plain(const uint8_t *frame)
{
	return !((load_half(frame) | load_half(frame + 8)) & EVEN_LOW_BITS);
}

/* Bit 0 of four even bytes: the multiplier shifts each by 15 less. */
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

/* `data` is the frame restored. Returns the ID then in force. */
static inline int split_mixed(struct frame_splitter *splitter, int id, const uint8_t *frame,
			      const uint8_t *data)
{
	unsigned ids = gather(load_half(frame)) | gather(load_half(frame + 8)) << 4, from = 0;

	for (; ids; ids &= ids - 1) {
		unsigned pair = __builtin_ctz(ids), at = 2 * pair;
		/* The ID's own bit in the last byte says that the next byte is still the old ID's.
		 */
		unsigned late = (frame[FRAME_DATA_SIZE] & 0x7f) >> pair & 1;
		uint8_t *next = splitter->next[id];

		put(splitter, id, data + from, at + late - from);
		if (likely(next))
			next[at - from] = frame[at + 1];
		from = at + 1 + late;
		id = frame[at] >> 1;
	}
	put(splitter, id, data + from, FRAME_DATA_SIZE - from);
	return id;
}

/* Takes the frames that name no ID, and returns the first that does. */
static inline const uint8_t *split_plain(struct frame_splitter *splitter, int id,
					 const uint8_t *frame, const uint8_t *end)
{
	uint8_t *next = splitter->next[id];
	const uint8_t *first = frame;

	if (!next) {
		while (frame < end && is_plain(frame))
			frame += FRAME_SIZE;
		splitter->dropped[id] += (frame - first) / FRAME_SIZE * FRAME_DATA_SIZE;
		return frame;
	}
	for (; frame < end && is_plain(frame); frame += FRAME_SIZE, next += FRAME_DATA_SIZE) {
		const frame_vector data = restored(frame);

		memcpy(next, &data, sizeof data);
	}
	splitter->next[id] = next;
	return frame;
}

/* Returns the bytes consumed. */
static size_t split_to_barrier(struct frame_splitter *splitter, const uint8_t *frames, size_t size)
{
	const uint8_t *frame = frames, *end = frames + size;
	frame_vector data[2] = { 0 };
	int id = splitter->id;

	for (; frame < end; frame += FRAME_SIZE) {
		if (is_plain(frame) && (frame = split_plain(splitter, id, frame, end)) == end)
			break;
		if (unlikely(is_barrier(frame)))
			break;
		data[0] = restored(frame);
		id = split_mixed(splitter, id, frame, (const uint8_t *)data);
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
