/*
 * Tries each framing. The right one shows every synchronisation packet, and gives nearly all bytes
 * to IDs that have them. A wrong one breaks most of these packets, and scatters the bytes.
 */
#include "decode/input/framing.h"

#include "decode/input/demux.h"

#define SAMPLE_SIZE (4 * MIB)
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

/* How well one framing explains the bytes. */
struct reading {
	enum framing framing;
	uint64_t syncs;
	double fit; /* the share of the bytes whose IDs have synchronisation packets */
	unsigned ids;
	bool has_reserved_ids;
};

static struct error *read_as(struct chunk sample, enum framing framing, enum protocol protocol,
			     struct reading *reading)
{
	struct id_counts counts;
	uint64_t good = 0, all = 0;

	sample.framing = framing;
	TRY(framing_count_ids(&sample, protocol, &counts));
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
	return NULL;
}

static bool is_better(const struct reading *a, const struct reading *b)
{
	return (COMPARE(a->syncs, b->syncs) ?: COMPARE(a->fit, b->fit)) > 0;
}

static struct error *try_framings(struct chunk *sample, enum protocol protocol, bool *found)
{
	struct reading best, other;

	TRY(read_as(*sample, FRAMING_MEMORY, protocol, &best));
	bool is_certain = best.fit == 1;

	for (enum framing framing = FRAMING_PORT; framing <= FRAMING_NONE && !is_certain;
	     framing++) {
		TRY(read_as(*sample, framing, protocol, &other));
		/* With as many synchronisations, frames win if they look like frames. */
		if (framing == FRAMING_NONE &&
		    (best.has_reserved_ids || best.ids > sample->size / LEAST_BYTES_PER_ID))
			other.fit = LEAST_FRAMED_FIT;
		if (is_better(&other, &best))
			best = other;
	}
	sample->framing = best.framing;
	*found = best.syncs > 0;
	return NULL;
}

struct error *framing_detect(struct chunk *chunk, enum protocol protocol, bool *found)
{
	struct chunk sample = *chunk;

	sample.size = MIN(chunk->size, SAMPLE_SIZE);
	TRY(try_framings(&sample, protocol, found));
	if (!*found && sample.size < chunk->size) {
		sample.size = chunk->size;
		TRY(try_framings(&sample, protocol, found));
	}
	if (*found)
		chunk->framing = sample.framing;
	return NULL;
}
