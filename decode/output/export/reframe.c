/*
 * A snapshot's buffer is one unbroken stream, while a recording has chunks that may each begin and
 * end in the middle of a packet. So only whole packets are written, with a Discard packet at each
 * break, which makes a decoder wait for the next synchronisation.
 */
#include "decode/output/export/reframe.h"

#include "common/advice.h"
#include "decode/flow/stream/source.h"
#include "decode/input/demux.h"

#define FRAME_DATA_SIZE (FRAME_SIZE - 2) /* after an ID byte, and before the byte of flags */
#define ID_BYTE(id) ((uint8_t)((id) << 1 | 1))

static const uint8_t discard_packet[] = { ETM4_EXTENSION, 0x03 };

struct stream {
	struct etm4_parser parser;
	bool in_step; /* `parser` is at the start of a packet */
	uint8_t held[FRAME_DATA_SIZE];
	size_t held_size; /* too few for a frame */
};

struct reframer {
	const struct recording *recording;
	FILE *file;
	struct exported_source *sources;
	struct notes *notes;
	struct stream *streams; /* by source */
	bool id_taken[TRACE_ID_COUNT];
};

/* Each frame begins with its ID. One that is not full switches to the null ID after its data. */
static void put_frame(FILE *file, int id, const uint8_t *data, size_t size)
{
	uint8_t frame[FRAME_SIZE] = { ID_BYTE(id) }, *flags = &frame[FRAME_SIZE - 1];

	memcpy(frame + 1, data, size);
	/* In an even place, bit 0 tells an ID from data, so the data's own moves to the flags. */
	for (size_t at = 2; at <= size; at += 2) {
		*flags |= (frame[at] & 1) << at / 2;
		frame[at] &= ~1;
	}
	if (size < FRAME_DATA_SIZE && size % 2) {
		frame[size + 1] = ID_BYTE(TRACE_ID_NULL);
	} else if (size < FRAME_DATA_SIZE) {
		/* For an ID, the flag says that it takes effect only after the next byte. */
		frame[size] = ID_BYTE(TRACE_ID_NULL);
		frame[size + 1] = data[size - 1];
		*flags |= 1 << size / 2;
	}
	fwrite_unlocked(frame, 1, sizeof frame, file);
}

static void put_bytes(struct reframer *reframer, size_t source, const uint8_t *bytes, size_t size)
{
	struct stream *stream = &reframer->streams[source];

	while (size) {
		size_t part = MIN(size, FRAME_DATA_SIZE - stream->held_size);

		memcpy(stream->held + stream->held_size, bytes, part);
		bytes += part;
		size -= part;
		stream->held_size = (stream->held_size + part) % FRAME_DATA_SIZE;
		if (!stream->held_size)
			put_frame(reframer->file, reframer->sources[source].trace_id, stream->held,
				  FRAME_DATA_SIZE);
	}
}

static bool is_source_id(int id)
{
	return id > TRACE_ID_NULL && id <= TRACE_ID_LAST;
}

/* Sources of different sinks may have had the same ID. */
static struct error *give_id(struct reframer *reframer, size_t index)
{
	const struct source *source = &reframer->recording->sources.items[index];
	int id = source->trace_id;

	if (!is_source_id(id) || reframer->id_taken[id]) {
		for (id = TRACE_ID_LAST; id && reframer->id_taken[id];)
			id--;
		if (!id)
			return error_hint(error_new("a snapshot's buffer holds at most %d sources",
						    TRACE_ID_LAST),
					  ADVICE_FEWER_SOURCES);
		TRY(notes_add(reframer->notes, "%s has trace ID 0x%02x in the snapshot",
			      source->name, id));
	}
	reframer->id_taken[id] = true;
	reframer->sources[index] = (struct exported_source){ true, id, 0 };
	return NULL;
}

static struct error *resume(struct reframer *reframer, size_t index)
{
	const struct source *source = &reframer->recording->sources.items[index];

	reframer->streams[index].parser = (struct etm4_parser){ .format = source_format(source) };
	if (!reframer->sources[index].present)
		return give_id(reframer, index);
	put_bytes(reframer, index, discard_packet, sizeof discard_packet);
	return NULL;
}

/* Writes the whole packets from `*at` on. False if an invalid one stopped it. */
static bool put_packets(struct reframer *reframer, size_t source, const uint8_t **at,
			const uint8_t *end)
{
	struct etm4_parser *parser = &reframer->streams[source].parser;
	const uint8_t *start = *at;
	struct etm4_packet packet;
	enum etm4_kind kind;

	parser->next = start;
	parser->end = end;
	do {
		*at = parser->next;
		kind = etm4_parse(parser, &packet);
	} while (kind != ETM4_IS_END && kind != ETM4_IS_INVALID);
	put_bytes(reframer, source, start, *at - start);
	return kind == ETM4_IS_END && end - *at <= DEMUX_MOST_CARRIED;
}

static struct error *put_stream(void *context, struct demux_stream *input)
{
	struct reframer *reframer = context;
	size_t source = input->source;
	struct stream *stream = &reframer->streams[source];
	const uint8_t *at = input->next, *end = input->end;

	stream->in_step &= input->continues;
	while (!(stream->in_step && put_packets(reframer, source, &at, end))) {
		const uint8_t *sync = etm4_find_sync(at += stream->in_step, end);

		stream->in_step = sync;
		if (!sync) {
			at = end - MIN(end - at, ETM4_SYNC_SIZE);
			break;
		}
		TRY(resume(reframer, source));
		at = sync;
	}
	input->next = at;
	return NULL;
}

static struct error *reframe_chunk(struct reframer *reframer, const struct cpu_list *cpus,
				   const struct chunk *chunk)
{
	const struct recording *recording = reframer->recording;
	struct demux demux = { .visit = put_stream, .context = reframer };

	for (uint32_t i = 0; i < recording->sources.count; i++) {
		int id = recording->sources.items[i].trace_id;

		if (snapshot_takes(recording, cpus, chunk, i) &&
		    (chunk->framing == FRAMING_NONE || is_source_id(id)))
			demux_add(&demux, id, i);
	}
	return ferror(reframer->file) ? NULL : demux_run(&demux, chunk, 0, chunk->size);
}

struct error *reframe(const struct recording *recording, const struct cpu_list *cpus, FILE *file,
		      struct exported_source *sources, struct notes *notes)
{
	size_t count = recording->sources.count;
	AUTO_FREE struct stream *streams = calloc(count + 1, sizeof *streams);
	struct reframer reframer = { recording, file, sources, notes, .streams = streams };

	TRY_ALLOC(streams);
	array_for_each (chunk, &recording->chunks)
		TRY(reframe_chunk(&reframer, cpus, chunk));
	for (size_t i = 0; i < count; i++)
		if (streams[i].held_size)
			put_frame(file, sources[i].trace_id, streams[i].held, streams[i].held_size);
	return NULL;
}
