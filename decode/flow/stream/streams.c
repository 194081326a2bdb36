/* Demultiplexes slabs of trace into the sources' buffers. */
#include "decode/flow/stream/streams.h"

#include "common/map.h"
#include "common/partition.h"

#define SLAB_SIZE (64 * KIB)

/* How much is buffered, over all sources, for those that did not ask. */
#define READ_AHEAD_TOTAL (8 * MIB)

/* Of one sink. More IDs than a board has CPUs to misconfigure are noise. */
#define MOST_NAMED_STRAYS 16

struct stream {
	struct slab_place place;
	ARRAY(uint8_t) bytes;
	size_t head;     /* bytes before it are consumed */
	uint64_t offset; /* of the head, in the stream */
	ARRAY(struct mark) marks;
	size_t first_mark;
	size_t next_segment; /* a mark after the first that starts a segment, or 0 */
	bool broken;         /* the next byte starts a segment */
	bool overwritten;
	ARRAY(struct slab_origin) slabs; /* that gave the buffered bytes */
	uint64_t unwanted;               /* bytes before the position that it was aimed at */
};

struct streams {
	const struct recording *recording;
	bool exact_positions;
	struct stream *streams;
	ARRAY(uint32_t) receivers; /* of the slab in hand */
	bool has_delivered;        /* any of it */
	struct map frontiers;      /* by sink: strays are counted up to this position */
	struct map stray_indexes;
	ARRAY(struct stray) strays;
	struct frame_splitter splitter;
	uint64_t unseen; /* of its count of bytes before an ID, what has been told */
	uint64_t slab_position;
	uint8_t slab[SLAB_SIZE + FRAME_SIZE];
};

static uint64_t position_of(const struct slab_place *place)
{
	return place->chunk_position + place->cursor.offset;
}

static size_t buffered(const struct stream *stream)
{
	return stream->bytes.count - stream->head;
}

static void leave_chunk(const struct recording *recording, struct stream *stream)
{
	struct slab_place *place = &stream->place;

	*place = (struct slab_place){
		.chunk = place->chunk + 1,
		.chunk_position =
			place->chunk_position + recording->chunks.items[place->chunk].size,
		.id = TRACE_ID_UNSEEN,
	};
	stream->broken = true;
	stream->overwritten = false;
}

/* Moves on to a chunk that has more for the source. False if there is none. */
static bool settle(struct streams *streams, uint32_t source)
{
	const struct recording *recording = streams->recording;
	struct stream *stream = &streams->streams[source];

	for (; stream->place.chunk < recording->chunks.count; leave_chunk(recording, stream)) {
		const struct chunk *chunk = &recording->chunks.items[stream->place.chunk];

		if (stream->place.cursor.offset < chunk->size &&
		    chunk_holds(recording, chunk, source))
			return true;
	}
	return false;
}

struct error *streams_open(const struct recording *recording, bool exact_positions,
			   struct streams **result)
{
	AUTO_FREE struct streams *streams = calloc(1, sizeof *streams);

	TRY_ALLOC(streams);
	streams->recording = recording;
	streams->exact_positions = exact_positions;
	TRY_ALLOC(streams->streams =
			  calloc(recording->sources.count + 1, sizeof *streams->streams));
	for (uint32_t source = 0; source < recording->sources.count; source++) {
		streams->streams[source].place.id = TRACE_ID_UNSEEN;
		streams->streams[source].broken = true;
		settle(streams, source);
	}
	*result = TAKE(streams);
	return NULL;
}

void streams_close(struct streams *streams)
{
	if (!streams)
		return;
	for (size_t i = 0; i < streams->recording->sources.count; i++) {
		array_free(&streams->streams[i].bytes);
		array_free(&streams->streams[i].marks);
		array_free(&streams->streams[i].slabs);
	}
	free(streams->streams);
	array_free(&streams->receivers);
	array_free(&streams->strays);
	map_free(&streams->frontiers);
	map_free(&streams->stray_indexes);
	free(streams);
}

/* Drops what was consumed once it outweighs what is left, and makes room for a slab. */
static struct error *make_room(struct stream *stream)
{
	if (stream->head > buffered(stream)) {
		memmove(stream->bytes.items, stream->bytes.items + stream->head, buffered(stream));
		stream->bytes.count -= stream->head;
		stream->head = 0;
		stream->marks.count -= stream->first_mark;
		memmove(stream->marks.items, stream->marks.items + stream->first_mark,
			stream->marks.count * sizeof *stream->marks.items);
		stream->next_segment -= stream->next_segment ? stream->first_mark : 0;
		stream->first_mark = 0;
	}
	TRY_ALLOC(array_reserve(&stream->bytes,
				stream->bytes.count + SLAB_SIZE + FRAME_SIZE + FRAME_SLACK));
	return NULL;
}

/* Takes in `size` bytes that were written at the end of the buffer. */
static struct error *accept(struct stream *stream, size_t size, uint64_t position)
{
	if (!size)
		return NULL;
	if (stream->broken && buffered(stream) && !stream->next_segment)
		stream->next_segment = stream->marks.count;
	TRY_ALLOC(array_push(&stream->marks, (struct mark){
						     .offset = stream->offset + buffered(stream),
						     .position = position,
						     .chunk = stream->place.chunk,
						     .starts_segment = stream->broken,
						     .overwritten = stream->overwritten,
					     }));
	stream->bytes.count += size;
	stream->broken = stream->overwritten = false;
	return NULL;
}

static size_t slabs_begun(const struct stream *stream)
{
	return PARTITION_POINT(i, stream->slabs.count,
			       stream->slabs.items[i].offset <= stream->offset);
}

static struct error *note_slab(struct stream *stream)
{
	const struct slab_origin origin = { stream->place, stream->offset + buffered(stream),
					    stream->broken, stream->overwritten };
	size_t done = slabs_begun(stream);

	if (done > 1) {
		stream->slabs.count -= done - 1;
		memmove(stream->slabs.items, stream->slabs.items + done - 1,
			stream->slabs.count * sizeof origin);
	}
	if (stream->slabs.count && array_last(&stream->slabs)->offset == origin.offset)
		stream->slabs.count--;
	TRY_ALLOC(array_push(&stream->slabs, origin));
	return NULL;
}

static struct error *choose_receivers(struct streams *streams, uint32_t asker)
{
	const struct recording *recording = streams->recording;
	const struct slab_place *place = &streams->streams[asker].place;
	size_t share = READ_AHEAD_TOTAL / recording->sources.count;

	streams->receivers.count = 0;
	for (uint32_t source = 0; source < recording->sources.count; source++) {
		struct stream *stream = &streams->streams[source];
		size_t held = buffered(stream) +
			      (stream->marks.count - stream->first_mark) * sizeof(struct mark);

		/* An idle source reads to the end, and a short trace should not be buffered for
		 * that. */
		size_t room = MIN(share, SLAB_SIZE + stream->offset / 2);

		if (stream->place.chunk != place->chunk ||
		    stream->place.cursor.offset != place->cursor.offset ||
		    (source != asker && held > room))
			continue;
		TRY(make_room(stream));
		TRY(note_slab(stream));
		TRY_ALLOC(array_push(&streams->receivers, source));
	}
	return NULL;
}

static int id_of(const struct streams *streams, uint32_t source)
{
	return streams->recording->sources.items[source].trace_id & (TRACE_ID_COUNT - 1);
}

static uint8_t *end_of(const struct stream *stream)
{
	return stream->bytes.items + stream->bytes.count;
}

/* How many bytes the splitter has written for the source since they were last accepted. */
static size_t arrived(const struct streams *streams, uint32_t source)
{
	const struct stream *stream = &streams->streams[source];
	uintptr_t next = (uintptr_t)streams->splitter.next[id_of(streams, source)];
	size_t size = next - (uintptr_t)end_of(stream);

	/* Damaged input can give two sources one ID; the pointer is then the other's. */
	return size < stream->bytes.capacity - stream->bytes.count ? size : 0;
}

static void aim_splitter(struct streams *streams, int id)
{
	streams->splitter = (struct frame_splitter){ .id = id };
	streams->unseen = 0;
	array_for_each (source, &streams->receivers)
		if (id_of(streams, *source) != TRACE_ID_NULL)
			streams->splitter.next[id_of(streams, *source)] =
				end_of(&streams->streams[*source]);
}

/* A barrier breaks every stream. */
static struct error *deliver(void *context, size_t offset, bool at_barrier)
{
	struct streams *streams = context;
	bool overwritten = streams->splitter.dropped[TRACE_ID_UNSEEN] > streams->unseen;

	streams->unseen = streams->splitter.dropped[TRACE_ID_UNSEEN];
	array_for_each (source, &streams->receivers) {
		struct stream *stream = &streams->streams[*source];

		stream->overwritten |= overwritten;
		streams->has_delivered |= arrived(streams, *source) > 0;
		TRY(accept(stream, arrived(streams, *source), streams->slab_position + offset));
		if (at_barrier)
			stream->broken = stream->overwritten = true;
	}
	return NULL;
}

/* Of how many IDs the splitter has just met bytes, whoever is receiving. */
static int ids_met(const struct streams *streams)
{
	int ids = 0;

	array_for_each (source, &streams->receivers)
		ids += arrived(streams, *source) > 0;
	for (int id = TRACE_ID_NULL + 1; id < TRACE_ID_COUNT; id++)
		ids += streams->splitter.dropped[id] > 0;
	return ids;
}

/* Most slabs are one source's, so one mark is exact. The rest are split again, by the frame. */
static struct error *split_slab(struct streams *streams, struct slab_place *place, size_t size)
{
	struct frame_splitter *splitter = &streams->splitter;

	aim_splitter(streams, place->id);
	TRY(frames_split(splitter, streams->slab, size, size, NULL, NULL));
	streams->has_delivered = false;
	if (splitter->met_barrier || (streams->exact_positions && ids_met(streams) > 1)) {
		aim_splitter(streams, place->id);
		TRY(frames_split(splitter, streams->slab, size,
				 streams->exact_positions ? FRAME_SIZE : size, deliver, streams));
	} else {
		TRY(deliver(streams, 0, false));
	}
	place->id = splitter->id;
	place->orphans =
		streams->has_delivered || ids_met(streams) ? 0 : place->orphans + streams->unseen;
	return NULL;
}

static struct error *add_stray(struct streams *streams, uint32_t sink, int id, uint64_t bytes)
{
	if (!bytes)
		return NULL;
	struct map_entry *entry = map_add(&streams->stray_indexes, map_key(sink, id));

	TRY_ALLOC(entry);
	if (!entry->value) {
		TRY_ALLOC(array_push(&streams->strays, (struct stray){ sink, id, 0 }));
		entry->value = streams->strays.count;
	}
	streams->strays.items[entry->value - 1].bytes += bytes;
	return NULL;
}

/* A slab may be read several times; only the first counts. */
static struct error *count_strays(struct streams *streams, const struct chunk *chunk,
				  const struct slab_place *after)
{
	struct map_entry *frontier = map_add(&streams->frontiers, chunk->sink);
	uint64_t *dropped = streams->splitter.dropped;

	TRY_ALLOC(frontier);
	if (frontier->value >= position_of(after))
		return NULL;
	frontier->value = position_of(after);
	for (uint32_t source = 0; source < streams->recording->sources.count; source++)
		if (chunk_holds(streams->recording, chunk, source))
			dropped[id_of(streams, source)] = 0;
	for (int id = TRACE_ID_NULL + 1; id < TRACE_ID_COUNT; id++)
		if (id != TRACE_ID_FLUSH && id != TRACE_ID_TRIGGER)
			TRY(add_stray(streams, chunk->sink, id, dropped[id]));
	if (after->cursor.offset < chunk->size)
		return NULL;
	TRY(add_stray(streams, chunk->sink, STRAY_NO_ID, after->orphans));
	if (chunk->framing != FRAMING_MEMORY)
		return add_stray(streams, chunk->sink, STRAY_NO_FRAME,
				 after->cursor.port.aligned ? 0 : chunk->size);
	return add_stray(streams, chunk->sink, STRAY_NO_FRAME, chunk->size % FRAME_SIZE);
}

struct error *streams_read_on(struct streams *streams, uint32_t asker)
{
	struct stream *stream = &streams->streams[asker];
	struct slab_place place = stream->place;
	const struct chunk *chunk = &streams->recording->chunks.items[place.chunk];
	size_t size = MIN(chunk->size - place.cursor.offset, SLAB_SIZE);

	streams->slab_position = position_of(&place);
	TRY(choose_receivers(streams, asker));
	if (chunk->framing == FRAMING_NONE) {
		TRY(slab_read(chunk, &place.cursor, end_of(stream), &size));
		TRY(accept(stream, size, streams->slab_position));
	} else {
		TRY(slab_read(chunk, &place.cursor, streams->slab, &size));
		TRY(split_slab(streams, &place, size));
		TRY(count_strays(streams, chunk, &place));
	}
	array_for_each (source, &streams->receivers) {
		streams->streams[*source].place = place;
		settle(streams, *source);
	}
	return NULL;
}

static struct error *fill_window(struct streams *streams, uint32_t source, size_t wanted,
				 struct window *window)
{
	struct stream *stream = &streams->streams[source];

	while (buffered(stream) < wanted && !stream->next_segment &&
	       !(stream->broken && buffered(stream)) &&
	       stream->place.chunk < streams->recording->chunks.count)
		TRY(streams_read_on(streams, source));
	*window = (struct window){ .offset = stream->offset };
	if (!buffered(stream))
		return NULL;
	window->bytes = stream->bytes.items + stream->head;
	window->size = stream->next_segment
			       ? stream->marks.items[stream->next_segment].offset - stream->offset
			       : buffered(stream);
	window->marks = stream->marks.items + stream->first_mark;
	window->mark_count = stream->marks.count - stream->first_mark;
	window->ends_segment = stream->next_segment || stream->broken;
	return NULL;
}

struct error *streams_peek(struct streams *streams, uint32_t source, size_t wanted,
			   struct window *window)
{
	for (uint64_t *unwanted = &streams->streams[source].unwanted; *unwanted;) {
		TRY(fill_window(streams, source, 1, window));
		if (!window->size)
			return error_new("%s changed while it was read", streams->recording->path);
		size_t size = MIN(window->size, *unwanted);

		streams_consume(streams, source, size);
		*unwanted -= size;
	}
	return fill_window(streams, source, wanted, window);
}

struct stream_position streams_tell(const struct streams *streams, uint32_t source)
{
	const struct stream *stream = &streams->streams[source];

	return (struct stream_position){ stream->slabs.items[slabs_begun(stream) - 1],
					 stream->offset };
}

void streams_aim(struct streams *streams, uint32_t source, const struct stream_position *position)
{
	struct stream *stream = &streams->streams[source];

	stream->place.chunk = streams->recording->chunks.count;
	if (!position)
		return;
	stream->place = position->slab.place;
	stream->offset = position->slab.offset;
	stream->broken = position->slab.broken;
	stream->overwritten = position->slab.overwritten;
	stream->unwanted = position->offset - position->slab.offset;
}

void streams_consume(struct streams *streams, uint32_t source, size_t size)
{
	struct stream *stream = &streams->streams[source];
	const struct mark *marks = stream->marks.items;

	stream->head += size;
	stream->offset += size;
	while (stream->first_mark + 1 < stream->marks.count &&
	       marks[stream->first_mark + 1].offset <= stream->offset)
		stream->first_mark++;
	if (!buffered(stream))
		stream->first_mark = stream->marks.count;
	if (!stream->next_segment || stream->next_segment > stream->first_mark)
		return;
	stream->next_segment = 0;
	for (size_t i = stream->first_mark + 1; i < stream->marks.count && !stream->next_segment;
	     i++)
		if (marks[i].starts_segment)
			stream->next_segment = i;
}

uint64_t streams_position(const struct streams *streams, uint32_t source)
{
	const struct stream *stream = &streams->streams[source];

	return buffered(stream) ? stream->marks.items[stream->first_mark].position
				: position_of(&stream->place);
}

bool streams_is_dry(const struct streams *streams, uint32_t source)
{
	const struct stream *stream = &streams->streams[source];

	return !buffered(stream) && stream->place.chunk < streams->recording->chunks.count;
}

static int compare_strays(const void *left, const void *right)
{
	const struct stray *a = left, *b = right;

	return COMPARE(a->sink, b->sink) ?: COMPARE(a->trace_id, b->trace_id);
}

static void lump_noise(struct streams *streams)
{
	struct stray *strays = streams->strays.items;
	size_t kept = 0;

	for (size_t first = 0, end; first < streams->strays.count; first = end) {
		struct stray lump = { strays[first].sink, STRAY_MANY_IDS, 0 };

		for (end = first; end < streams->strays.count && strays[end].sink == lump.sink;
		     end++)
			lump.bytes += strays[end].bytes;
		if (end - first > MOST_NAMED_STRAYS)
			strays[kept++] = lump;
		else
			while (first < end)
				strays[kept++] = strays[first++];
	}
	streams->strays.count = kept;
}

const struct stray *streams_strays(struct streams *streams, size_t *count)
{
	array_sort(&streams->strays, compare_strays);
	lump_noise(streams);
	*count = streams->strays.count;
	return streams->strays.items;
}
