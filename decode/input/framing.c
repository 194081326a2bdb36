/*
 * Tries each framing, and each place where frames may start. In the right one, valid packets follow
 * every synchronisation packet, and nearly all bytes go to IDs that have them. A wrong one breaks
 * most of these packets, and scatters the bytes.
 */
#include "decode/input/framing.h"

#include "common/etm4.h"
#include "decode/input/demux.h"

#define SAMPLE_SIZE (4 * MIB)
#define ALIGNMENT_SAMPLE_SIZE (256 * KIB)
#define ENOUGH_PACKET_BYTES (128 * KIB)
#define LEAST_BYTES_PER_ID 64
#define LEAST_FRAMED_FIT 0.9

struct mark {
	const char *bytes;
	size_t size;
};

struct scan {
	struct id_counts *counts;
	struct mark mark;
};

static struct mark sync_mark(enum protocol protocol)
{
	switch (protocol) {
	case PROTOCOL_ETM4:
	case PROTOCOL_ETE:
		return (struct mark){ "\0\0\0\0\0\0\0\0\0\0\0\x80\x01", 13 }; /* and a Trace Info */
	case PROTOCOL_STM:
		return (struct mark){ "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff", 10 };
	default:
		return (struct mark){ "\0\0\0\0\0\x80", 6 };
	}
}

static struct error *count_syncs(void *context, struct demux_stream *stream)
{
	const struct scan *scan = context;
	const struct mark *mark = &scan->mark;

	for (const uint8_t *at = stream->next;
	     (at = memmem(at, stream->end - at, mark->bytes, mark->size)); at += mark->size)
		scan->counts->syncs[stream->trace_id]++;
	scan->counts->bytes[stream->trace_id] = stream->size;
	/* A mark can lie across two visits. */
	stream->next = stream->end - MIN((size_t)(stream->end - stream->next), mark->size - 1);
	return NULL;
}

struct error *framing_count_ids(const struct chunk *chunk, enum protocol protocol,
				struct id_counts *counts)
{
	struct scan scan = { counts, sync_mark(protocol) };
	struct demux demux = { .visit = count_syncs, .context = &scan };

	*counts = (struct id_counts){ 0 };
	if (chunk->framing == FRAMING_NONE)
		demux_add(&demux, TRACE_ID_NULL, 0);
	else
		for (int id = TRACE_ID_NULL + 1; id < TRACE_ID_COUNT; id++)
			demux_add(&demux, id, 0);
	return demux_run(&demux, chunk, 0, chunk->size);
}

struct packet_check {
	struct etm4_format format;
	bool in_step[TRACE_ID_COUNT];
	uint64_t run[TRACE_ID_COUNT]; /* bytes since the last synchronisation */
	struct packet_counts *counts;
};

static struct error *check_packets(void *context, struct demux_stream *stream)
{
	struct packet_check *check = context;
	struct etm4_parser parser = { stream->next, stream->end, .format = check->format };
	bool *in_step = &check->in_step[stream->trace_id];
	uint64_t *run = &check->run[stream->trace_id];
	struct etm4_packet packet;

	*in_step &= stream->continues;
	for (enum etm4_kind kind = ETM4_IS_SYNC; kind != ETM4_IS_END;) {
		if (!*in_step)
			parser.next = etm4_find_sync(parser.next, parser.end);
		if (!parser.next || check->counts->sound >= ENOUGH_PACKET_BYTES) {
			stream->next = stream->end;
			return NULL;
		}
		kind = etm4_parse(&parser, &packet);
		*in_step = kind != ETM4_IS_INVALID;
		*run = (kind == ETM4_IS_SYNC ? 0 : *run) + (parser.next - packet.start);
		check->counts->sound += parser.next - packet.start;
		check->counts->sound -= *in_step ? 0 : *run / 2;
		check->counts->invalid += !*in_step;
	}
	stream->next = parser.next;
	return NULL;
}

struct error *framing_count_packets(const struct chunk *chunk, const struct source *source,
				    struct packet_counts *counts)
{
	const uint32_t *idr = source->etm4.idr;
	struct packet_check check = { .counts = counts };
	struct demux demux = { .visit = check_packets, .context = &check };

	*counts = (struct packet_counts){ 0 };
	if (source->protocol != PROTOCOL_ETM4 && source->protocol != PROTOCOL_ETE)
		return NULL;
	check.format = etm4_format_of(idr[0], idr[1], idr[2], idr[8], source->etm4.devarch);
	for (int id = TRACE_ID_NULL + 1; id <= TRACE_ID_LAST; id++)
		demux_add(&demux, id, 0);
	TRY(demux_run(&demux, chunk, 0, chunk->size));
	counts->sound = MIN(counts->sound, ENOUGH_PACKET_BYTES);
	return NULL;
}

/* How well one framing explains the bytes. */
struct reading {
	enum framing framing;
	struct packet_counts packets;
	uint64_t syncs;
	double fit; /* the share of the bytes whose IDs have synchronisation packets */
	unsigned ids;
	bool has_reserved_ids;
};

static struct error *read_as(struct chunk sample, enum framing framing, const struct source *source,
			     struct reading *reading)
{
	struct id_counts counts;
	uint64_t good = 0, all = 0;

	sample.framing = framing;
	TRY(framing_count_ids(&sample, source->protocol, &counts));
	*reading = (struct reading){ .framing = framing, .syncs = counts.syncs[TRACE_ID_NULL] };
	for (int id = 1; id < TRACE_ID_COUNT; id++) {
		if (id == TRACE_ID_FLUSH || id == TRACE_ID_TRIGGER || !counts.bytes[id])
			continue;
		all += counts.bytes[id];
		reading->ids++;
		reading->has_reserved_ids |= id > TRACE_ID_LAST;
		if (id <= TRACE_ID_LAST && counts.syncs[id]) {
			good += counts.bytes[id];
			reading->syncs += counts.syncs[id];
		}
	}
	reading->fit = good ? (double)good / (double)all : 0;
	return reading->syncs ? framing_count_packets(&sample, source, &reading->packets) : NULL;
}

static bool is_better(const struct reading *a, const struct reading *b)
{
	return (COMPARE(a->packets.sound, b->packets.sound) ?: COMPARE(a->syncs, b->syncs) ?: COMPARE(a->fit, b->fit)) > 0;
}

/* How many bytes come before the first whole frame. */
static struct error *find_first_frame(const struct chunk *chunk, const struct source *source,
				      uint64_t *first)
{
	struct reading best = { 0 }, reading;

	*first = 0;
	for (uint64_t size = ALIGNMENT_SAMPLE_SIZE; !best.syncs; size *= FRAME_SIZE) {
		for (uint64_t skip = 0; skip < MIN(FRAME_SIZE, chunk->size); skip++) {
			struct chunk sample = *chunk;

			sample.offset += skip;
			sample.size = MIN(chunk->size - skip, size);
			TRY(read_as(sample, FRAMING_MEMORY, source, &reading));
			bool ends_whole = (chunk->size - skip) % FRAME_SIZE == 0;

			if (!skip && ends_whole && reading.fit == 1 && !reading.packets.invalid)
				return NULL;
			if (reading.syncs && (ends_whole ? !is_better(&best, &reading)
							 : is_better(&reading, &best))) {
				best = reading;
				*first = skip;
			}
		}
		if (size >= MIN(chunk->size, SAMPLE_SIZE))
			break;
	}
	return NULL;
}

struct error *framing_align(struct chunk *chunk, const struct source *source)
{
	uint64_t first = 0;

	if (chunk->framing == FRAMING_MEMORY)
		TRY(find_first_frame(chunk, source, &first));
	chunk->offset += first;
	chunk->size -= first;
	return NULL;
}

struct error *framing_note_start(const char *file, uint64_t dropped, struct notes *notes)
{
	if (!dropped)
		return NULL;
	return notes_add(notes, "%s starts inside a frame; the first whole one is at offset %u",
			 file, (unsigned)dropped);
}

static struct chunk sample_of(struct chunk chunk, uint64_t size)
{
	chunk.size = MIN(chunk.size, size);
	return chunk;
}

/* `aligned` is the chunk from its first whole frame on, should it have frames. */
static struct error *try_framings(struct chunk *chunk, const struct chunk *aligned, uint64_t size,
				  const struct source *source, bool *found)
{
	struct chunk sample = sample_of(*chunk, size);
	struct reading best, other;

	TRY(read_as(sample_of(*aligned, size), FRAMING_MEMORY, source, &best));
	bool is_shifted = aligned->offset != chunk->offset,
	     is_certain = best.fit == 1 && !is_shifted;

	for (enum framing framing = FRAMING_PORT; framing <= FRAMING_NONE && !is_certain;
	     framing++) {
		TRY(read_as(sample, framing, source, &other));
		/* With as many synchronisations, frames win if they look like frames. */
		if (framing == FRAMING_NONE &&
		    (best.has_reserved_ids || best.ids > sample.size / LEAST_BYTES_PER_ID))
			other.fit = LEAST_FRAMED_FIT;
		/* Of so many shifts, one may well look right by chance. */
		if (is_shifted && best.framing == FRAMING_MEMORY ? !is_better(&best, &other)
								 : is_better(&other, &best))
			best = other;
	}
	*found = best.syncs > 0;
	if (*found && best.framing == FRAMING_MEMORY)
		*chunk = *aligned;
	if (*found)
		chunk->framing = best.framing;
	return NULL;
}

struct error *framing_detect(struct chunk *chunk, const struct source *source, bool *found)
{
	struct chunk aligned = *chunk;

	aligned.framing = FRAMING_MEMORY;
	TRY(framing_align(&aligned, source));
	TRY(try_framings(chunk, &aligned, SAMPLE_SIZE, source, found));
	if (*found || chunk->size <= SAMPLE_SIZE)
		return NULL;
	return try_framings(chunk, &aligned, chunk->size, source, found);
}
