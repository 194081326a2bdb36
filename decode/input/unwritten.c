/* Such memory would read as a wrap, as more of the last stream, or as streams of every other ID. */
#include "decode/input/unwritten.h"

#include "common/file.h"
#include "common/units.h"

#define BLOCK_SIZE (16 * KIB)
#define WORD_SIZE 4
#define LEAST_UNUSED 64      /* fewer equal bytes may be a part of the trace */
#define LAST_PACKET_ZEROS 32 /* more than a packet can end in */

/* Random bytes name about four new IDs in each frame. A board's sources appear one by one. */
#define NOISE_IDS 8
#define NOISE_GAP (3 * (uint64_t)FRAME_SIZE) /* the most between two of them */

struct fill {
	uint8_t word[WORD_SIZE]; /* by the offset in the chunk */
	uint64_t size;
};

/* How far the word at one end of the chunk is repeated. Most chunks need one short read. */
static struct error *measure_fill(const struct chunk *chunk, bool at_end, struct fill *fill)
{
	uint8_t block[BLOCK_SIZE];

	*fill = (struct fill){ 0 };
	for (size_t step = LEAST_UNUSED; fill->size < chunk->size; step = sizeof block) {
		size_t size = MIN(chunk->size - fill->size, step);
		uint64_t start = at_end ? chunk->size - fill->size - size : fill->size;

		TRY(file_read_at(chunk->fd, chunk->file, chunk->offset + start, block, size));
		for (size_t i = 0; i < size; i++, fill->size++) {
			size_t at = at_end ? size - 1 - i : i;
			uint8_t *wanted = &fill->word[(start + at) % WORD_SIZE];

			if (fill->size < WORD_SIZE)
				*wanted = block[at];
			if (*wanted != block[at])
				return NULL;
		}
	}
	return NULL;
}

static bool is_zeros(const struct fill *fill)
{
	return !(fill->word[0] | fill->word[1] | fill->word[2] | fill->word[3]);
}

/* Frames of one packet, over and over, have no ID in them, and equal flags in their last byte. */
static bool is_unwritten(const struct chunk *chunk, const struct fill *fill)
{
	const uint8_t *word = fill->word;
	bool may_be_trace = !((word[0] | word[2]) & 1) && (word[3] == 0 || word[3] == 0xff);

	return fill->size >= LEAST_UNUSED &&
	       (is_zeros(fill) || (chunk->framing == FRAMING_MEMORY && !may_be_trace));
}

struct error *unwritten_is_all_zeros(const struct chunk *chunk, bool *is_all)
{
	struct fill fill;

	TRY(measure_fill(chunk, false, &fill));
	*is_all = fill.size == chunk->size && is_zeros(&fill);
	return NULL;
}

static void cut_off(struct chunk *chunk, bool at_end, uint64_t size, uint64_t *count)
{
	chunk->offset += at_end ? 0 : size;
	chunk->size -= size;
	*count += size;
}

static struct error *trim_fill_at(struct chunk *chunk, bool at_end, struct unwritten *cut)
{
	struct fill fill;

	TRY(measure_fill(chunk, at_end, &fill));
	if (!is_unwritten(chunk, &fill))
		return NULL;
	uint64_t size = fill.size, used = chunk->size - size;

	if (used && !at_end)
		size -= size % FRAME_SIZE;
	else if (used && chunk->framing == FRAMING_MEMORY)
		size -= -used % FRAME_SIZE;
	else if (used)
		size -= LAST_PACKET_ZEROS;
	cut_off(chunk, at_end, size, is_zeros(&fill) ? &cut->zeros : &cut->pattern);
	return NULL;
}

/* The other framings find their own start. */
struct error *unwritten_trim_fill(struct chunk *chunk, struct unwritten *cut)
{
	TRY(trim_fill_at(chunk, true, cut));
	return chunk->framing == FRAMING_MEMORY ? trim_fill_at(chunk, false, cut) : NULL;
}

/* A row of frames that name unknown IDs. */
struct burst {
	uint64_t start, end;
	unsigned new_ids;
};

/* The first with so many IDs that it is noise. It is empty if there is none. */
static struct error *find_noise(const struct chunk *chunk, const bool known[TRACE_ID_COUNT],
				struct burst *burst)
{
	bool seen[TRACE_ID_COUNT] = { 0 };
	uint8_t block[BLOCK_SIZE];

	*burst = (struct burst){ 0 };
	for (uint64_t done = 0; done < chunk->size; done += sizeof block) {
		size_t size = MIN(chunk->size - done, sizeof block);

		TRY(file_read_at(chunk->fd, chunk->file, chunk->offset + done, block, size));
		for (size_t at = 0; at < size; at += 2) {
			int id = block[at] >> 1;

			if (!(block[at] & !known[id]))
				continue;
			uint64_t frame = (done + at) / FRAME_SIZE * FRAME_SIZE;
			bool is_apart = !burst->new_ids || frame >= burst->end + NOISE_GAP;

			if (is_apart && burst->new_ids >= NOISE_IDS)
				return NULL;
			if (is_apart)
				*burst = (struct burst){ .start = frame };
			burst->end = MIN(frame + FRAME_SIZE, chunk->size);
			burst->new_ids += !seen[id];
			seen[id] = true;
		}
	}
	if (burst->new_ids < NOISE_IDS)
		*burst = (struct burst){ 0 };
	return NULL;
}

static struct error *has_sync_from(struct chunk chunk, uint64_t start, enum protocol protocol,
				   bool *found)
{
	struct id_counts counts;

	chunk.offset += start;
	chunk.size -= start;
	TRY(framing_count_ids(&chunk, protocol, &counts));
	*found = false;
	for (int id = 0; id < TRACE_ID_COUNT; id++)
		*found |= counts.syncs[id] > 0;
	return NULL;
}

/* Noise with trace on both sides is damage, and stays. */
static struct error *trim_noise(struct chunk *chunk, enum protocol protocol,
				const bool known[TRACE_ID_COUNT], struct unwritten *cut)
{
	struct burst noise;
	bool goes_on;

	TRY(find_noise(chunk, known, &noise));
	if (noise.end && noise.start < NOISE_GAP) {
		TRY(has_sync_from(*chunk, noise.end, protocol, &goes_on));
		if (goes_on) {
			cut_off(chunk, false, noise.end, &cut->noise);
			TRY(find_noise(chunk, known, &noise));
		}
	}
	if (!noise.start)
		return NULL;
	TRY(has_sync_from(*chunk, noise.start, protocol, &goes_on));
	if (!goes_on)
		cut_off(chunk, true, chunk->size - noise.start, &cut->noise);
	return NULL;
}

/* Spares the usual buffer a reading of the whole. */
static struct error *has_noisy_end(const struct chunk *chunk, bool *found)
{
	const bool none[TRACE_ID_COUNT] = { 0 };
	struct chunk end = *chunk;
	struct burst first, last;

	end.size = MIN(chunk->size, BLOCK_SIZE);
	TRY(find_noise(&end, none, &first));
	end.offset += (chunk->size - end.size) / FRAME_SIZE * FRAME_SIZE;
	TRY(find_noise(&end, none, &last));
	*found = first.end || last.end;
	return NULL;
}

struct error *unwritten_trim(const struct recording *recording, enum protocol protocol,
			     struct chunk *chunk, struct unwritten *cut)
{
	bool known[TRACE_ID_COUNT] = {
		[TRACE_ID_NULL] = true, [TRACE_ID_FLUSH] = true, [TRACE_ID_TRIGGER] = true
	};
	struct id_counts counts;
	bool is_noisy = false;

	TRY(unwritten_trim_fill(chunk, cut));
	if (chunk->framing == FRAMING_MEMORY)
		TRY(has_noisy_end(chunk, &is_noisy));
	if (!is_noisy)
		return NULL;
	TRY(framing_count_ids(chunk, protocol, &counts));
	array_for_each (source, &recording->sources)
		known[source->trace_id % TRACE_ID_COUNT] |= source->sink == chunk->sink;
	for (int id = 0; id < TRACE_ID_COUNT; id++)
		known[id] |= counts.syncs[id] > 0;
	TRY(trim_noise(chunk, protocol, known, cut));
	return unwritten_trim_fill(chunk, cut);
}

struct error *unwritten_note(const struct unwritten *cut, struct notes *notes)
{
	uint64_t all = cut->zeros + cut->pattern + cut->noise;

	if (!all)
		return NULL;
	return notes_add(notes, "%s of %s are taken for buffer that was never written",
			 format_size(all).text,
			 cut->noise     ? "noise"
			 : cut->pattern ? "one word repeated"
					: "zeros");
}
