/* The data section: buffering records, framing chunks, and keeping the header true. */
#include "capture/writer/writer.h"

#include "capture/sideband/records.h"
#include "capture/writer/entries.h"
#include "common/map.h"

#define FLUSH_SIZE MIB
/* Smaller chunks are copied to the buffer, which saves a write for each context switch. */
#define DIRECT_CHUNK_SIZE (32 * KIB)

/* A point between two records. */
struct position {
	uint64_t offset;
	struct chunk_chain chunks;
};

struct writer {
	struct writer_setup setup;
	struct spool spool;
	uint64_t data_start;
	struct position flushed; /* what the header counts */
	struct position written; /* where `pending` will go; `chunks` counts those in it too */
	struct packer pending;
	bool round_has_records;
	struct map stream_sizes; /* by ring: the bytes of trace so far */
	pthread_mutex_t build_ids_lock;
	struct packer build_ids;
};

static void pack_trace_description(struct packer *out, const struct trace_description *trace)
{
	size_t start = record_begin(out, PERF_USER_AUXTRACE_INFO, 0);

	pack_u32(out, PERF_AUXTRACE_KIND_CS_ETM);
	pack_u32(out, 0);
	pack_u64(out, CS_ETM_VERSION_WRITTEN);
	pack_u64(out, (uint64_t)trace->attr.type << CS_ETM_PMU_TYPE_SHIFT | trace->sources.count);
	pack_u64(out, trace->snapshot);
	array_for_each (source, &trace->sources) {
		pack_u64(out, source->magic);
		pack_u64(out, source->cpu);
		pack_u64(out, source->word_count);
		pack_bytes(out, source->words, source->word_count * sizeof *source->words);
	}
	record_end(out, start);
}

static struct error *begin_file(struct writer *writer)
{
	const struct packer *formats = &writer->setup.events->tracing_data;

	pack_file_header(&writer->pending, &writer->setup);
	writer->data_start = writer->pending.size;
	pack_trace_description(&writer->pending, writer->setup.trace);
	if (formats->size)
		TRY(spool_add(&writer->spool, TRAILER_TRACING_DATA, formats));
	return writer_flush(writer);
}

struct error *writer_open(const struct writer_setup *setup, struct writer **result)
{
	struct writer *writer = malloc(sizeof *writer);

	TRY_ALLOC(writer);
	*writer = (struct writer){ .setup = *setup, .build_ids_lock = PTHREAD_MUTEX_INITIALIZER };
	spool_init(&writer->spool, setup->spool);
	struct error *error = begin_file(writer);

	if (error)
		writer_free(writer);
	else
		*result = writer;
	return error;
}

/* Goes back to the last flush, which also gives back the room of what was half written. */
static struct error *abandon_unflushed(struct writer *writer, struct error *error)
{
	writer->written = writer->flushed;
	writer->pending.size = 0;
	cut_at(writer->setup.file, writer->flushed.offset);
	return error;
}

static struct error *append(struct writer *writer, const void *bytes, size_t size)
{
	struct error *error = write_at(writer->setup.file, writer->written.offset, bytes, size);

	if (error)
		return abandon_unflushed(writer, error);
	writer->written.offset += size;
	return NULL;
}

static struct error *append_pending(struct writer *writer)
{
	size_t size = writer->pending.size;

	TRY(packer_check(&writer->pending));
	writer->pending.size = 0;
	return append(writer, writer->pending.bytes, size);
}

struct error *writer_flush(struct writer *writer)
{
	/* The spool comes first, so that it explains all that the header counts. */
	struct error *error = spool_flush(&writer->spool);

	if (error)
		return abandon_unflushed(writer, error);
	TRY(append_pending(writer));
	if (writer->written.offset == writer->flushed.offset)
		return NULL;

	uint64_t size = writer->written.offset - writer->data_start;

	error = write_at(writer->setup.file, PERF_FILE_DATA_SIZE_OFFSET, &size, sizeof size);
	if (error)
		return abandon_unflushed(writer, error);
	writer->flushed = writer->written;
	return NULL;
}

static struct error *flush_if_large(struct writer *writer)
{
	return writer->pending.size < FLUSH_SIZE ? packer_check(&writer->pending)
						 : writer_flush(writer);
}

struct error *writer_add_record(struct writer *writer, const struct record *record)
{
	const struct entry_record *entry = RECORD_AS(entry_record, record);

	if (record->header->type == RECORD_TRAILER_ENTRY)
		return spool_add(&writer->spool, entry->tag,
				 &(struct packer){ (uint8_t *)entry->fields, .size = entry->size });
	pack_bytes(&writer->pending, record->header, record->header->size);
	writer->round_has_records = true;
	return flush_if_large(writer);
}

struct error *writer_end_round(struct writer *writer)
{
	if (writer->round_has_records)
		record_end(&writer->pending,
			   record_begin(&writer->pending, PERF_USER_FINISHED_ROUND, 0));
	writer->round_has_records = false;
	return writer_flush(writer);
}

/* perf decodes a chunk only if an AUX record tells of it, and an AUXTRACE record holds it. */
static void pack_chunk_records(struct writer *writer, const struct trace_chunk *chunk, int ring,
			       uint64_t stream_offset)
{
	struct packer *out = &writer->pending;
	size_t start = record_begin(out, PERF_RECORD_AUX, 0);

	pack_u64(out, stream_offset);
	pack_u64(out, chunk->size);
	pack_u64(out, chunk->flags);
	record_end_with_id(out, start,
			   (struct sample_id){ .pid = chunk->pid,
					       .tid = chunk->tid,
					       .time = chunk->end,
					       .cpu = chunk->cpu,
					       .event = EVENT_ID_TRACE });

	start = record_begin(out, PERF_USER_AUXTRACE, 0);
	pack_u64(out, roundup(chunk->size, PERF_RECORD_ALIGN));
	pack_u64(out, stream_offset);
	pack_u64(out, writer->written.chunks.last);
	pack_u32(out, ring);
	pack_u32(out, chunk->tid);
	pack_u32(out, chunk->cpu);
	pack_u32(out, 0);
	record_end(out, start);
	writer->written.chunks.count++;
	writer->written.chunks.last = writer->written.offset + start;
}

struct error *writer_add_chunk(struct writer *writer, const struct trace_chunk *chunk)
{
	int ring = MAX(chunk->cpu, 0);
	struct map_entry *stream = map_add(&writer->stream_sizes, ring);
	size_t padded = roundup(chunk->size, PERF_RECORD_ALIGN);
	bool direct = chunk->size >= DIRECT_CHUNK_SIZE;

	TRY_ALLOC(stream);
	TRY(entry_add_span(&writer->spool, TRAILER_CHUNK_SPAN, chunk->start, chunk->end));
	/* What explains a large chunk is safe first, in case only its beginning gets through. */
	if (direct)
		TRY(writer_flush(writer));
	pack_chunk_records(writer, chunk, ring, stream->value);
	stream->value += padded;
	if (direct) {
		TRY(append_pending(writer));
		TRY(append(writer, chunk->bytes, chunk->size));
	} else {
		pack_bytes(&writer->pending, chunk->bytes, chunk->size);
	}
	pack_zeros(&writer->pending, padded - chunk->size);
	writer->round_has_records = true;
	return direct ? writer_flush(writer) : flush_if_large(writer);
}

struct spool *writer_spool(struct writer *writer)
{
	return &writer->spool;
}

struct error *writer_add_build_id(struct writer *writer, const char *path,
				  const struct build_id *id, bool in_kernel)
{
	if (!id->size)
		return NULL;
	pthread_mutex_lock(&writer->build_ids_lock);
	pack_build_id_entry(&writer->build_ids, path, id, in_kernel);
	struct error *error = packer_check(&writer->build_ids);

	pthread_mutex_unlock(&writer->build_ids_lock);
	return error;
}

static struct error *write_ending(struct writer *writer)
{
	uint64_t offset = writer->flushed.offset, bits;

	TRY(write_features(&writer->setup, &writer->build_ids, writer->flushed.chunks, &offset,
			   &bits));
	TRY(spool_append_to(&writer->spool, writer->setup.file, roundup(offset, TRAILER_ALIGN)));
	/* Last, so that the header never promises what is not there. */
	return write_at(writer->setup.file, PERF_FILE_FEATURES_OFFSET, &bits, sizeof bits);
}

struct error *writer_finish(struct writer *writer)
{
	TRY(writer_flush(writer));
	struct error *error = write_ending(writer);

	return error ? abandon_unflushed(writer, error) : NULL;
}

void writer_free(struct writer *writer)
{
	if (!writer)
		return;
	spool_free(&writer->spool);
	packer_free(&writer->pending);
	packer_free(&writer->build_ids);
	map_free(&writer->stream_sizes);
	free(writer);
}
