/* Cuts a span of a file into records, expands compressed ones, and finds a way past damage. */
#include <inttypes.h>
#include <zstd.h>

#include "common/file.h"
#include "common/units.h"
#include "decode/input/limits.h"
#include "decode/input/perf/perf.h"

/* Small after a jump, so that little trace is read in passing; doubled while records follow. */
#define SMALLEST_READ (2 * KIB)
#define LARGEST_READ (256 * KIB)
#define GLANCE_SIZE 256
#define EXPAND_SIZE (128 * KIB)
#define SMALL_EXPANSION (256 * KIB) /* passes whatever its ratio */
#define LAST_PLAUSIBLE_TYPE 127
#define RECORDS_TO_TRUST 3 /* after damage, this many plausible ones in a row */

struct stream {
	const struct input_file *file;
	uint64_t offset, end;
	ARRAY(uint8_t) window; /* the file's bytes from window_offset on */
	uint64_t window_offset;
	size_t read_size;
};

/* A record's place in the stream. */
struct frame {
	enum {
		FRAME_WHOLE,
		FRAME_CUT,
		FRAME_INVALID
	} state;
	uint32_t type;
	uint16_t misc;
	uint64_t size, payload_size;
};

/* The records inside a file's compressed ones. They go through a temporary file. */
struct expansion {
	ZSTD_DStream *zstd;
	uint8_t *buffer;
	struct input_file spool;
	struct stream stream;
	uint64_t compressed_size, records;
	bool failed;
};

/* The bytes stay valid until the next call. They must lie before the stream's end. */
static struct error *peek(struct stream *stream, uint64_t offset, size_t size,
			  struct reader *reader)
{
	uint64_t window_end = stream->window_offset + stream->window.count;

	if (offset < stream->window_offset || offset + size > window_end) {
		bool follows = offset >= stream->window_offset && offset <= window_end;

		stream->read_size = follows ? MIN(2 * stream->read_size, LARGEST_READ) : 0;
		stream->read_size = MAX(stream->read_size, SMALLEST_READ);
		size_t count = MIN(MAX(size, stream->read_size), stream->end - offset);

		stream->window.count = 0;
		TRY_ALLOC(array_reserve(&stream->window, count));
		TRY(file_read_at(stream->file->fd, stream->file->name, offset, stream->window.items,
				 count));
		stream->window_offset = offset;
		stream->window.count = count;
	}
	*reader = reader_of(stream->window.items + (offset - stream->window_offset), size,
			    stream->file->name, offset);
	return NULL;
}

static struct error *measure(struct stream *stream, uint64_t offset, struct frame *frame)
{
	uint64_t left = stream->end - offset;
	struct reader head;

	*frame = (struct frame){ .state = FRAME_CUT };
	if (left < PERF_RECORD_HEADER_SIZE)
		return NULL;
	TRY(peek(stream, offset, MIN(left, 2 * PERF_RECORD_HEADER_SIZE), &head));
	frame->type = read_u32(&head);
	frame->misc = read_u16(&head);
	frame->size = read_u16(&head);
	bool is_simpleperf = frame->type >= SIMPLEPERF_FIRST && frame->type <= SIMPLEPERF_LAST;

	if (is_simpleperf)
		frame->size |= (uint32_t)frame->misc << 16;
	if (!frame->type || (frame->type > LAST_PLAUSIBLE_TYPE && !is_simpleperf) ||
	    frame->size < PERF_RECORD_HEADER_SIZE || frame->size > MAX_SECTION_SIZE ||
	    (frame->type < PERF_USER_FIRST && frame->size % sizeof(uint32_t)) ||
	    (frame->type == PERF_USER_AUXTRACE && frame->size != PERF_AUXTRACE_RECORD_SIZE)) {
		frame->state = FRAME_INVALID;
		return NULL;
	}
	if (frame->type == PERF_USER_AUXTRACE)
		frame->payload_size = read_u64(&head);
	/* simpleperf has the tracing data inside the record. */
	if (frame->type == PERF_USER_TRACING_DATA && frame->size <= 2 * PERF_RECORD_HEADER_SIZE)
		frame->payload_size = read_u32(&head);
	if (frame->size <= left && frame->payload_size <= left - frame->size)
		frame->state = FRAME_WHOLE;
	return NULL;
}

static struct error *starts_records(struct stream *stream, uint64_t offset, bool *found)
{
	struct frame frame;

	*found = false;
	for (int i = 0; i < RECORDS_TO_TRUST && offset < stream->end; i++) {
		TRY(measure(stream, offset, &frame));
		if (frame.state != FRAME_WHOLE || frame.type > PERF_USER_COMPRESSED2 ||
		    (frame.type < PERF_USER_FIRST &&
		     (frame.type >= PERF_RECORD_MAX || frame.size % PERF_RECORD_ALIGN)))
			return NULL;
		offset += frame.size + frame.payload_size;
	}
	*found = true;
	return NULL;
}

/* How many bytes can be passed at a glance: a record's type is a small number in four bytes. */
static size_t implausible_length(const struct reader *bytes)
{
	const uint8_t *at = bytes->next;

	while (bytes->end - at >= 4 && (!at[0] || at[1] || at[2] || at[3]))
		at++;
	return at - bytes->next;
}

/* The next offset at which records seem to start again, or the end. */
static struct error *find_records(struct stream *stream, uint64_t *offset)
{
	struct reader bytes;
	bool found = false;

	for (*offset = stream->offset + 1; *offset < stream->end; ++*offset) {
		TRY(peek(stream, *offset, MIN(stream->end - *offset, GLANCE_SIZE), &bytes));
		*offset += implausible_length(&bytes);
		TRY(starts_records(stream, *offset, &found));
		if (found)
			break;
	}
	return NULL;
}

static struct error *take(struct stream *stream, const struct frame *frame, struct record *record)
{
	*record = (struct record){ .type = frame->type,
				   .misc = frame->misc,
				   .file = stream->file,
				   .offset = stream->offset,
				   .payload_offset = stream->offset + frame->size,
				   .payload_size = frame->payload_size };
	TRY(peek(stream, stream->offset, frame->size, &record->body));
	read_bytes(&record->body, PERF_RECORD_HEADER_SIZE);
	stream->offset += frame->size + frame->payload_size;
	return NULL;
}

static struct error *deliver(struct perf *perf, struct record *record)
{
	if (++perf->recording->records > MAX_RECORDS)
		return error_new("%s has more records than the limit of %s", perf->file.name,
				 format_count(MAX_RECORDS).text);
	struct error *error = perf_take_record(perf, record);

	if (!error || error->kind != ERROR_DAMAGED)
		return error;
	error_free(error);
	return perf_damage(perf, record->file, record->offset, "a malformed record was skipped");
}

static struct error *fail_expansion(struct perf *perf, struct expansion *expansion,
				    const struct record *record)
{
	expansion->failed = true;
	return perf_damage(
		perf, record->file, record->offset,
		"the compressed data is corrupt; the compressed records from here on are lost");
}

/* Delivers the whole records so far: one may be continued in the next compressed record. */
static struct error *deliver_expanded(struct perf *perf, struct expansion *expansion,
				      const struct record *outer)
{
	struct stream *stream = &expansion->stream;
	struct record record;
	struct frame frame;

	for (stream->end = expansion->spool.size;; expansion->records++) {
		TRY(measure(stream, stream->offset, &frame));
		if (frame.state == FRAME_CUT)
			return NULL;
		if (frame.state == FRAME_INVALID)
			return fail_expansion(perf, expansion, outer);
		TRY(take(stream, &frame, &record));
		TRY(deliver(perf, &record));
	}
}

static struct error *begin_expansion(struct perf *perf, struct expansion *expansion,
				     const struct input_file *file)
{
	const char *name = storage_format(perf->storage, "%s (decompressed)", file->name);

	TRY_ALLOC(name && (expansion->zstd = ZSTD_createDStream()));
	TRY_ALLOC(expansion->buffer = malloc(EXPAND_SIZE));
	expansion->stream.file = &expansion->spool;
	return spool_open(perf->storage, name, &expansion->spool);
}

/* Real records differ at least in their times, so each costs over a byte when compressed. */
static struct error *check_growth(const struct expansion *expansion, const struct input_file *file)
{
	if (expansion->spool.size <= SMALL_EXPANSION ||
	    (expansion->spool.size <= MAX_EXPANSION * expansion->compressed_size &&
	     expansion->records <= expansion->compressed_size))
		return NULL;
	return error_new(
		"%s: the compressed data expands beyond the limit of %d bytes, or one record, for each byte",
		file->name, MAX_EXPANSION);
}

static struct error *expand(struct perf *perf, struct expansion *expansion, struct record *record)
{
	struct reader *body = &record->body;
	size_t size = record->type == PERF_USER_COMPRESSED2 ? read_u64(body) : reader_left(body);
	ZSTD_inBuffer in = { read_bytes(body, size), size, 0 };

	perf->recording->records++;
	if (expansion->failed)
		return NULL;
	if (!in.src)
		return fail_expansion(perf, expansion, record);
	if (!expansion->zstd)
		TRY(begin_expansion(perf, expansion, record->file));
	expansion->compressed_size += size;
	for (bool more = true; more && !expansion->failed;) {
		ZSTD_outBuffer out = { expansion->buffer, EXPAND_SIZE, 0 };

		if (ZSTD_isError(ZSTD_decompressStream(expansion->zstd, &out, &in)))
			return fail_expansion(perf, expansion, record);
		TRY(check_growth(expansion, record->file));
		TRY(spool_append(&expansion->spool, out.dst, out.pos));
		TRY(deliver_expanded(perf, expansion, record));
		more = in.pos < in.size || out.pos == out.size;
	}
	return NULL;
}

/* Saves the first part of trace that the end of the file cuts short. */
static struct error *take_cut_trace(struct perf *perf, struct stream *stream, struct frame frame)
{
	struct record record;

	if (frame.type != PERF_USER_AUXTRACE || frame.size >= stream->end - stream->offset)
		return NULL;
	frame.payload_size = stream->end - stream->offset - frame.size;
	TRY(take(stream, &frame, &record));
	return deliver(perf, &record);
}

static struct error *pass_damage(struct perf *perf, struct stream *stream,
				 const struct record_span *span, const struct frame *frame)
{
	uint64_t start = stream->offset, next = stream->end;
	bool expected = span->checked_end && start >= span->checked_end;
	bool is_cut = frame->state == FRAME_CUT && span->open_ended;
	char what[96];

	if (!expected)
		TRY(find_records(stream, &next));
	if (is_cut && next == stream->end) {
		TRY(take_cut_trace(perf, stream, *frame));
		snprintf(what, sizeof what, "the file ends inside this record");
	} else {
		snprintf(what, sizeof what, "no valid record; skipped %s",
			 format_size(next - start).text);
	}
	stream->offset = next;
	if (expected)
		return NULL;
	return (next >= stream->file->size ? perf_cut : perf_damage)(perf, stream->file, start,
								     what);
}

static void stream_free(struct stream *stream)
{
	array_free(&stream->window);
}

static void expansion_free(struct expansion *expansion)
{
	ZSTD_freeDStream(expansion->zstd);
	free(expansion->buffer);
	stream_free(&expansion->stream);
}

struct error *perf_read_records(struct perf *perf, const struct input_file *file,
				struct record_span span)
{
	CLEANUP(stream_free)
	struct stream stream = { .file = file, .offset = span.start, .end = span.end };
	CLEANUP(expansion_free) struct expansion expansion = { 0 };
	struct record record;
	struct frame frame;

	while (stream.offset < stream.end) {
		TRY(measure(&stream, stream.offset, &frame));
		if (frame.state != FRAME_WHOLE) {
			TRY(pass_damage(perf, &stream, &span, &frame));
			continue;
		}
		TRY(take(&stream, &frame, &record));
		if (record.type == PERF_USER_COMPRESSED || record.type == PERF_USER_COMPRESSED2)
			TRY(expand(perf, &expansion, &record));
		else
			TRY(deliver(perf, &record));
	}
	if (!expansion.failed && expansion.stream.offset < expansion.spool.size)
		return perf_damage(perf, file, span.end,
				   "the compressed data ends inside a record");
	return NULL;
}
