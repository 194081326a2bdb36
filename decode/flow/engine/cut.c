/*
 * A synchronisation point is not always a clean cut: on real hardware, atoms often follow it before
 * the next address, and a fresh decoder would drop them. So a piece ends only at one that an
 * address and a context follow at once. About two in three do, and a cut is needed far less often
 * than that.
 */
#include "decode/flow/engine/cut.h"

#include "decode/flow/stream/source.h"

/* A piece's ranges should fit a core's own cache: a byte of trace gives about 14 bytes of them. */
#define PIECE_SIZE (16 * KIB)

/*
 * With many sources, each of which has a piece in memory. And at a segment's start: new code is
 * slow for the rest of the piece in which it first runs.
 */
#define MANY_SOURCES 16
#define SMALL_PIECE_SIZE (2 * KIB)

#define SEARCH_STEP (2 * KIB)

/* With no clean cut by here, OpenCSD goes on from piece to piece. */
#define MAX_PIECE_SIZE (96 * KIB)

/* Enough to hold the packets from a synchronisation to its address. */
#define PREAMBLE_SIZE 128

/* ETMv3 and PTM synchronise with five zeros and 0x80. */
static const uint8_t etm3_sync[] = { 0, 0, 0, 0, 0, 0x80 };

enum start {
	START_CLEAN,
	START_UNSURE,
	START_LATE, /* code ran before the first address and context */
};

static enum start judge_start(const struct source *source, const uint8_t *sync, const uint8_t *end)
{
	struct etm4_parser parser = { sync, MIN(end, sync + PREAMBLE_SIZE),
				      .format = source_format(source) };
	bool has_info = false, has_address = false, has_context = false;
	struct etm4_packet packet;

	while (!has_address || !has_context) {
		enum etm4_kind kind = etm4_parse(&parser, &packet);

		if (kind == ETM4_IS_ATOMS || kind == ETM4_IS_EXCEPTION)
			return START_LATE;
		if (kind == ETM4_IS_END || kind == ETM4_IS_INVALID || kind == ETM4_IS_OTHER ||
		    kind == ETM4_IS_OVERFLOW || (kind == ETM4_IS_TRACE_INFO && !packet.is_plain))
			return START_UNSURE;
		has_info |= kind == ETM4_IS_TRACE_INFO;
		if (!has_info && kind != ETM4_IS_SYNC)
			return START_UNSURE;
		has_address |= kind == ETM4_IS_ADDRESS;
		has_context |= packet.has_context;
	}
	return START_CLEAN;
}

static struct closing_stamp find_closing_stamp(const struct source *source, const uint8_t *sync,
					       const uint8_t *end)
{
	struct etm4_parser parser = { sync, MIN(end, sync + PREAMBLE_SIZE),
				      .format = source_format(source) };
	bool heeds_timestamps = !parser.format.marks_timestamps;
	struct closing_stamp stamp = { 0 };

	for (struct etm4_packet packet;;) {
		const enum etm4_kind kind = etm4_parse(&parser, &packet);

		if (kind == ETM4_IS_END || kind == ETM4_IS_INVALID || kind == ETM4_IS_TRACE_ON ||
		    kind == ETM4_IS_EXCEPTION || kind == ETM4_IS_OVERFLOW ||
		    kind == ETM4_IS_OTHER || (packet.has_context && stamp.context.has_context))
			return stamp;
		if (packet.has_context)
			stamp.context = packet;
		stamp.follows_code |= kind == ETM4_IS_ATOMS;
		heeds_timestamps |= kind == ETM4_IS_TIMESTAMP_MARKER;
		if (kind == ETM4_IS_TIMESTAMP && heeds_timestamps) {
			stamp.ticks = packet.value;
			return stamp;
		}
	}
}

/* The offset of the first clean cut from `from` up to `limit`, or 0. */
static size_t find_clean_cut(const struct source *source, const struct window *window, size_t from,
			     size_t limit)
{
	const uint8_t *bytes = window->bytes, *end = bytes + window->size;
	const uint8_t *last = bytes + MIN(window->size, limit + ETM4_SYNC_SIZE);

	for (const uint8_t *sync = bytes + MIN(from, window->size);
	     (sync = etm4_find_sync(sync, last)); sync++)
		if (judge_start(source, sync, end) == START_CLEAN)
			return sync - bytes;
	return 0;
}

/* A place near the limit that splits no ETMv4 packet. */
static size_t find_packet_boundary(const struct source *source, const struct window *window)
{
	const uint8_t *bytes = window->bytes, *end = bytes + MAX_PIECE_SIZE;
	struct etm4_parser parser = { bytes, end, .format = source_format(source) };
	struct etm4_packet packet;
	enum etm4_kind kind;

	for (const uint8_t *sync = bytes + 1; (sync = etm4_find_sync(sync, end + ETM4_SYNC_SIZE));)
		parser.next = sync++;
	if (parser.next > bytes)
		return parser.next - bytes;
	do
		kind = etm4_parse(&parser, &packet);
	while (kind != ETM4_IS_END && kind != ETM4_IS_INVALID);
	return kind == ETM4_IS_END ? (size_t)(parser.next - bytes) : MAX_PIECE_SIZE;
}

/* Looks a step at a time, so that usually no more is read than the piece needs. */
static struct error *find_end(const struct decoding *decoding, struct streams *streams,
			      struct piece *piece, struct window *window, size_t *size)
{
	const struct recording *recording = decoding->recording;
	const struct source *source = &recording->sources.items[piece->source];
	const bool is_small = piece->first || recording->sources.count > MANY_SOURCES;

	*size = 0;
	for (size_t from = is_small ? SMALL_PIECE_SIZE : PIECE_SIZE;
	     !*size && from < MAX_PIECE_SIZE; from += SEARCH_STEP) {
		TRY(streams_peek(streams, piece->source, from + SEARCH_STEP + PREAMBLE_SIZE,
				 window));
		if (source_is_plain(source))
			*size = find_clean_cut(source, window, from, from + SEARCH_STEP);
	}
	if (*size) {
		if (decoding->clock.method != CLOCK_METHOD_NONE)
			piece->closing = find_closing_stamp(source, window->bytes + *size,
							    window->bytes + window->size);
		return NULL;
	}
	piece->last = window->size < MAX_PIECE_SIZE + PREAMBLE_SIZE;
	piece->open_ended = !piece->last;
	*size = piece->last              ? window->size
		: source_is_etm4(source) ? find_packet_boundary(source, window)
					 : MAX_PIECE_SIZE;
	return NULL;
}

/* Drops the bytes before a segment's first synchronisation. Zeros there are only padding, as
 * are the Ignore packets that the TRBE driver starts a buffer with on some cores. */
static struct error *skip_to_sync(struct streams *streams, struct piece *piece,
				  struct window *window)
{
	for (;;) {
		TRY(streams_peek(streams, piece->source, PREAMBLE_SIZE, window));
		const uint8_t *sync = etm4_find_sync(window->bytes, window->bytes + window->size);
		size_t size = sync ? (size_t)(sync - window->bytes) : window->size;

		if (!sync && !window->ends_segment)
			size -= ETM4_SYNC_SIZE;
		for (size_t i = 0; i < size && !piece->mid_stream; i++)
			piece->mid_stream = window->bytes[i] && window->bytes[i] != ETM4_IGNORE;
		piece->skipped += size;
		piece->last = !sync && window->ends_segment;
		streams_consume(streams, piece->source, size);
		if (sync || piece->last)
			return NULL;
	}
}

/* OpenCSD looks for the synchronisation itself. */
static struct error *skip_etm3_padding(struct streams *streams, struct piece *piece,
				       struct window *window)
{
	static const uint8_t zeros[sizeof etm3_sync];

	while (window->size > sizeof zeros && memcmp(window->bytes, zeros, sizeof zeros) == 0) {
		streams_consume(streams, piece->source, 1);
		TRY(streams_peek(streams, piece->source, PREAMBLE_SIZE, window));
	}
	piece->mid_stream |= window->size < sizeof etm3_sync ||
			     memcmp(window->bytes, etm3_sync, sizeof etm3_sync) != 0;
	return NULL;
}

/*
 * Drops the zeros after a segment's last packet, and sees whether that is whole. A recording's
 * chunks are many, and their ends are its own affair, so they are parsed only if they end in zeros.
 */
static void inspect_end(const struct recording *recording, struct piece *piece)
{
	const struct source *source = &recording->sources.items[piece->source];
	uint8_t *bytes = piece->bytes.items, *end = bytes + piece->bytes.count, *zeros = end;
	struct etm4_parser parser = { bytes, end, .format = source_format(source) };
	enum etm4_kind kind, last = ETM4_IS_END;
	struct etm4_packet packet;

	while (zeros > bytes && !zeros[-1])
		zeros--;
	if (recording->kind == INPUT_PERF_DATA && end - zeros < ETM4_SYNC_SIZE)
		return;
	for (const uint8_t *sync = bytes; (sync = etm4_find_sync(sync, end));)
		parser.next = sync++;
	for (; (kind = etm4_parse(&parser, &packet)) != ETM4_IS_END && kind != ETM4_IS_INVALID;)
		last = kind;
	if (parser.next >= zeros)
		piece->bytes.count = parser.next - bytes;
	piece->is_cut = parser.next < zeros ? kind == ETM4_IS_END : last == ETM4_IS_EXCEPTION;
}

static struct error *start_segment(const struct recording *recording, struct streams *streams,
				   struct piece *piece, struct window *window)
{
	const struct source *source = &recording->sources.items[piece->source];

	piece->mid_stream =
		window->marks->overwritten || recording->chunks.items[piece->chunk].has_wrapped;
	if (source->protocol == PROTOCOL_ETM3 || source->protocol == PROTOCOL_PTM)
		TRY(skip_etm3_padding(streams, piece, window));
	if (!source_is_etm4(source))
		return NULL;
	TRY(skip_to_sync(streams, piece, window));
	if (piece->last)
		return NULL;
	TRY(streams_peek(streams, piece->source, PREAMBLE_SIZE, window));
	piece->mid_stream |=
		judge_start(source, window->bytes, window->bytes + window->size) == START_LATE;
	return NULL;
}

static struct error *copy_input(struct piece *piece, const struct window *window, size_t size)
{
	TRY_ALLOC(array_reserve(&piece->bytes, size + PIECE_PADDING));
	memset(piece->bytes.items + size, 0, PIECE_PADDING);
	piece->bytes.count = size;
	if (!size)
		return NULL;
	memcpy(piece->bytes.items, window->bytes, size);
	piece->offset = window->offset;
	piece->marks.count = 0;
	for (size_t i = 0;
	     i < window->mark_count && window->marks[i].offset < window->offset + size; i++)
		TRY_ALLOC(array_push(&piece->marks, window->marks[i]));
	return NULL;
}

struct error *cut_piece(const struct decoding *decoding, struct streams *streams, uint32_t source,
			struct cutter *cutter, struct piece *piece, bool *found)
{
	const struct recording *recording = decoding->recording;
	struct window window;
	size_t size = 0;

	TRY(streams_peek(streams, source, PREAMBLE_SIZE, &window));
	*found = window.size > 0;
	if (!*found)
		return NULL;
	piece->source = source;
	piece->origin = streams_tell(streams, source);
	piece->chunk = window.marks->chunk;
	piece->offset = window.offset;
	piece->first = !cutter->in_segment;
	piece->continues = cutter->open_ended;
	piece->skipped = piece->marks.count = piece->closing.ticks = 0;
	piece->last = piece->mid_stream = piece->open_ended = piece->is_cut = false;
	TRY_ALLOC(array_push(&piece->marks, *window.marks));
	if (piece->first)
		TRY(start_segment(recording, streams, piece, &window));
	if (!piece->last)
		TRY(find_end(decoding, streams, piece, &window, &size));
	TRY(copy_input(piece, &window, size));
	if (piece->last && size && source_is_etm4(&recording->sources.items[source]))
		inspect_end(recording, piece);
	if (size)
		streams_consume(streams, source, size);
	*cutter = (struct cutter){ .in_segment = !piece->last, .open_ended = piece->open_ended };
	return NULL;
}
