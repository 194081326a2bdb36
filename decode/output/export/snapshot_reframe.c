/*
 * Frames ETMv4 and ETE trace anew, as the one buffer of an exported snapshot.
 *
 * A snapshot's buffer is one unbroken stream, while a recording has chunks that may each begin and
 * end in the middle of a packet. So only whole packets are written, with a Discard packet at each
 * break, which makes a decoder wait for the next synchronisation.
 */
#include "common/etm4.h"
#include "common/file.h"
#include "common/frames.h"
#include "decode/output/export/snapshot_parts.h"

#define MOST_CARRIED 64 /* bytes of a packet that a read has cut: more than any valid one has */
#define FRAME_DATA_SIZE (FRAME_SIZE - 2) /* after an ID byte, and before the byte of flags */
#define ID_BYTE(id) ((uint8_t)((id) << 1 | 1))

static const uint8_t discard_packet[] = { ETM4_EXTENSION, 0x03 };

struct stream {
	/* What is carried over, then what was just split off. */
	uint8_t bytes[MOST_CARRIED + READ_SIZE + FRAME_SIZE + FRAME_SLACK];
	size_t carried;
	struct etm4_parser parser;
	bool in_step; /* `parser` is at the start of a packet */
	uint8_t held[FRAME_DATA_SIZE];
	size_t held_size; /* too few for a frame */
};

struct reframer {
	struct snapshot_parts *parts;
	const struct cpu_list *cpus;
	FILE *file;
	struct stream *streams; /* by source */
	uint8_t *input, *frames;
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
			put_frame(reframer->file, reframer->parts->sources[source].trace_id,
				  stream->held, FRAME_DATA_SIZE);
	}
}

static bool is_source_id(int id)
{
	return id > TRACE_ID_NULL && id <= TRACE_ID_LAST;
}

/* Sources of different sinks may have had the same ID. */
static struct error *give_id(struct reframer *reframer, size_t index)
{
	const struct source *source = &reframer->parts->recording->sources.items[index];
	int id = source->trace_id;

	if (!is_source_id(id) || reframer->id_taken[id]) {
		for (id = TRACE_ID_LAST; id && reframer->id_taken[id];)
			id--;
		if (!id)
			return error_hint(error_new("a snapshot's buffer holds at most %d sources",
						    TRACE_ID_LAST),
					  "choose some with --cpus");
		TRY(notes_add(reframer->parts->notes, "%s has trace ID 0x%02x in the snapshot",
			      source->name, id));
	}
	reframer->id_taken[id] = true;
	reframer->parts->sources[index] = (struct exported_source){ true, id, 0 };
	return NULL;
}

static struct error *resume(struct reframer *reframer, size_t index)
{
	const struct source *source = &reframer->parts->recording->sources.items[index];
	const uint32_t *idr = source->etm4.idr;

	reframer->streams[index].parser = (struct etm4_parser){
		.format =
			etm4_format_of(idr[0], idr[1], idr[2], idr[8],
				       source->protocol == PROTOCOL_ETE ? source->etm4.devarch : 0),
	};
	if (!reframer->parts->sources[index].present)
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
	return kind == ETM4_IS_END && end - *at <= MOST_CARRIED;
}

static struct error *put_stream(struct reframer *reframer, size_t source, const uint8_t *end)
{
	struct stream *stream = &reframer->streams[source];
	const uint8_t *at = stream->bytes;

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
	stream->carried = end - at;
	memmove(stream->bytes, at, stream->carried);
	return NULL;
}

static void break_streams(struct reframer *reframer, struct frame_splitter *splitter)
{
	*splitter = (struct frame_splitter){ .id = TRACE_ID_UNSEEN };
	for (size_t i = 0; i < reframer->parts->recording->sources.count; i++) {
		reframer->streams[i].carried = 0;
		reframer->streams[i].in_step = false;
	}
}

/* The stream that a chunk feeds for a source, or NULL. */
static struct stream *stream_of(struct reframer *reframer, const struct chunk *chunk, size_t index)
{
	const struct recording *recording = reframer->parts->recording;
	const struct source *source = &recording->sources.items[index];

	if (!snapshot_takes(recording, reframer->cpus, chunk, index) ||
	    (chunk->framing != FRAMING_NONE && !is_source_id(source->trace_id)))
		return NULL;
	return &reframer->streams[index];
}

static struct error *take_frames(struct reframer *reframer, const struct chunk *chunk,
				 struct frame_splitter *splitter, const uint8_t *frames,
				 size_t size)
{
	const struct source *sources = reframer->parts->recording->sources.items;
	size_t count = reframer->parts->recording->sources.count;
	struct stream *stream;

	while (size >= FRAME_SIZE) {
		size_t used = FRAME_SIZE;

		if (frame_is_barrier(frames)) {
			break_streams(reframer, splitter);
		} else {
			for (size_t i = 0; i < count; i++)
				if ((stream = stream_of(reframer, chunk, i)))
					splitter->next[sources[i].trace_id] =
						stream->bytes + stream->carried;
			used = frames_split(splitter, frames, size);
			for (size_t i = 0; i < count; i++)
				if (stream_of(reframer, chunk, i))
					TRY(put_stream(reframer, i,
						       splitter->next[sources[i].trace_id]));
		}
		frames += used;
		size -= used;
	}
	return NULL;
}

static struct error *take_bare(struct reframer *reframer, const struct chunk *chunk, size_t size)
{
	struct stream *stream = stream_of(reframer, chunk, chunk->source);

	if (!stream)
		return NULL;
	return put_stream(reframer, chunk->source,
			  mempcpy(stream->bytes + stream->carried, reframer->input, size));
}

static struct error *reframe_chunk(struct reframer *reframer, const struct chunk *chunk)
{
	struct frame_splitter splitter;
	struct port_state port = { 0 };

	break_streams(reframer, &splitter);
	for (uint64_t done = 0; done < chunk->size && !ferror(reframer->file); done += READ_SIZE) {
		size_t size = MIN(chunk->size - done, READ_SIZE);

		TRY(file_read_at(chunk->fd, chunk->file, chunk->offset + done, reframer->input,
				 size));
		if (chunk->framing == FRAMING_NONE)
			TRY(take_bare(reframer, chunk, size));
		else if (chunk->framing == FRAMING_MEMORY)
			TRY(take_frames(reframer, chunk, &splitter, reframer->input, size));
		else
			TRY(take_frames(
				reframer, chunk, &splitter, reframer->frames,
				frames_from_port(&port, reframer->input, size, reframer->frames)));
	}
	return NULL;
}

static struct error *reframe_chunks(struct reframer *reframer)
{
	struct snapshot_parts *parts = reframer->parts;
	size_t count = parts->recording->sources.count;

	array_for_each (chunk, &parts->recording->chunks)
		TRY(reframe_chunk(reframer, chunk));
	for (size_t i = 0; i < count; i++)
		if (reframer->streams[i].held_size)
			put_frame(reframer->file, parts->sources[i].trace_id,
				  reframer->streams[i].held, reframer->streams[i].held_size);
	TRY_ALLOC(array_push(&parts->buffer_formats, "coresight"));
	return NULL;
}

struct error *snapshot_reframe(struct snapshot_parts *parts, const struct cpu_list *cpus)
{
	size_t count = parts->recording->sources.count;
	AUTO_FREE struct stream *streams = calloc(count + 1, sizeof *streams);
	AUTO_FREE uint8_t *input = malloc(READ_SIZE), *frames = malloc(READ_SIZE + FRAME_SIZE);
	AUTO_FCLOSE FILE *file = NULL;

	TRY_ALLOC(streams && input && frames);
	TRY(snapshot_create(parts, &file, BUFFER_FILE, (size_t)0));
	struct reframer reframer = { parts, cpus, file, streams, input, frames, { false } };

	TRY(reframe_chunks(&reframer));
	return snapshot_finish(&file);
}
