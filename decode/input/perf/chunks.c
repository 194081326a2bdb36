/*
 * Cuts the payloads of each ring into chunks, by its AUX records. Every stored byte lands in one
 * chunk, whether a record tells of it or not, and every byte that is told of and not stored is a
 * loss.
 */
#include "common/file.h"
#include "common/frames.h"
#include "decode/input/perf/perf.h"
#include "decode/input/unwritten.h"

#define ETE_IGNORE_PACKET 0x70 /* the TRBE driver pads with it, and writes no record for that */
#define PADDING_PROBE 64

struct timed_chunk {
	struct chunk chunk;
	uint64_t time;
	uint32_t order, number;
};

struct cutter {
	struct perf *perf;
	struct recording *recording;
	const struct attribute *trace;    /* or NULL */
	const struct thread *only_thread; /* the one that per-task events can have traced */
	int sources[MAX_CPUS];            /* by CPU: an index, or UNKNOWN_ID */
	int roaming_source;
	bool one_ring;
	bool flags_only_wraps; /* of a shared sink, as our own recorder does */
	struct input_file joined;
	struct unwritten unwritten;
	ARRAY(struct timed_chunk) chunks;
};

/* One ring, read from `position` on. */
struct ring {
	const struct aux_payload *next, *end;
	const struct aux_payload *owner; /* any of its payloads, or NULL */
	uint64_t position;
	uint64_t emptied; /* when its last chunk ended */
	uint64_t format;  /* PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW, or 0 */
};

static bool is_per_thread(const struct ring *ring)
{
	return ring->owner && ring->owner->cpu == UNKNOWN_ID && ring->owner->tid > 0;
}

/* On a shared sink, the ring of one CPU gets the trace of all threads that ran with it. */
static const struct thread *thread_of(const struct cutter *cutter, const struct ring *ring,
				      const struct origin *origin)
{
	bool is_inherited = cutter->trace && cutter->trace->flags & PERF_ATTR_FLAG_INHERIT;

	if (is_per_thread(ring) && !is_inherited)
		return sideband_thread(cutter->recording->sideband, ring->owner->tid, origin->time);
	return cutter->only_thread;
}

static int cpu_of(const struct ring *ring, const struct origin *origin)
{
	return ring->owner && ring->owner->cpu != UNKNOWN_ID ? ring->owner->cpu : origin->cpu;
}

static struct time_span span_of(const struct cutter *cutter, const struct ring *ring,
				const struct aux_record *aux, const struct thread *thread)
{
	const struct perf *perf = cutter->perf;
	struct time_span span = { MAX(ring->emptied, perf->first_trace_start),
				  aux->origin.time ?: UNKNOWN_TIME };

	if (aux->order < perf->chunk_spans.count)
		return perf->chunk_spans.items[aux->order];
	if (thread && cutter->trace && !cutter->recording->traces_kernel) {
		const struct run *run = thread_run_at(thread, span.end - 1);

		/* A lone thread's event stops, and so ends a chunk, at each switch. */
		if (run && cutter->one_ring && is_per_thread(ring) && span.end != UNKNOWN_TIME)
			span.start = MAX(span.start, run->start);
		if (cutter->trace->flags & PERF_ATTR_FLAG_ENABLE_ON_EXEC &&
		    thread_execs_by(thread, UNKNOWN_TIME))
			span.start = MAX(span.start, thread_exec_time(thread, 0));
	}
	span.start = MIN(span.start, span.end);
	return span;
}

static struct error *add_loss(struct cutter *cutter, const struct ring *ring,
			      const struct aux_record *aux, enum loss_cause cause, uint64_t bytes)
{
	struct loss loss = { .start = aux->origin.time,
			     .end = aux->origin.time,
			     .cpu = cpu_of(ring, &aux->origin),
			     .thread = thread_of(cutter, ring, &aux->origin),
			     .cause = cause,
			     .bytes = bytes };

	if (cause == LOSS_NOT_STORED || cause == LOSS_RING_FULL) {
		loss.start = MIN(loss.end, span_of(cutter, ring, aux, loss.thread).start);
		/* The chunk may have held the trace of every CPU on the sink. */
		if (!(aux->flags & PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW) && !loss.thread)
			loss.cpu = UNKNOWN_ID;
	}
	TRY_ALLOC(array_push(&cutter->recording->losses, loss));
	return NULL;
}

/* Unformatted trace has no ID to tell its CPU, and some records do not name it either. */
static struct error *find_raw_source(struct cutter *cutter, int cpu, uint32_t *index)
{
	struct recording *recording = cutter->recording;

	if (cpu != UNKNOWN_ID && cutter->sources[cpu] != UNKNOWN_ID) {
		*index = cutter->sources[cpu];
		return NULL;
	}
	if (cutter->roaming_source == UNKNOWN_ID) {
		struct source source = recording->sources.items[0];

		array_for_each (other, &recording->sources)
			source.sink = MAX(source.sink, other->sink + 1);
		source.name = "any CPU";
		source.cpu = UNKNOWN_ID;
		cutter->roaming_source = (int)recording->sources.count;
		TRY(recording_add_source(recording, &source));
	}
	*index = cutter->roaming_source;
	return NULL;
}

/* `chunk` has its place in the file, and `truncated`. */
static struct error *add_chunk(struct cutter *cutter, const struct ring *ring,
			       const struct aux_record *aux, struct chunk chunk, uint64_t time)
{
	uint64_t size = chunk.size;

	chunk.cpu = cpu_of(ring, &aux->origin);
	chunk.thread = thread_of(cutter, ring, &aux->origin);
	struct time_span span = span_of(cutter, ring, aux, chunk.thread);

	chunk.start = span.start;
	chunk.end = span.end;
	if (aux->flags & PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW) {
		chunk.framing = FRAMING_NONE;
		TRY(find_raw_source(cutter, chunk.cpu, &chunk.source));
		chunk.sink = cutter->recording->sources.items[chunk.source].sink;
	} else {
		chunk.has_wrapped = chunk.truncated && cutter->flags_only_wraps;
		if (chunk.cpu != UNKNOWN_ID && cutter->sources[chunk.cpu] != UNKNOWN_ID)
			chunk.sink =
				cutter->recording->sources.items[cutter->sources[chunk.cpu]].sink;
	}
	TRY(unwritten_trim_fill(&chunk, &cutter->unwritten));
	if (!chunk.size)
		return add_loss(cutter, ring, aux, LOSS_NOT_STORED, size);
	TRY_ALLOC(array_push(&cutter->chunks, (struct timed_chunk){ chunk, time, aux->order,
								    cutter->chunks.count }));
	return NULL;
}

/* The next stored bytes before `end` that lie in one payload. Its size is 0 if there are none. */
static struct chunk next_piece(struct ring *ring, uint64_t end)
{
	while (ring->next < ring->end && ring->next->offset + ring->next->size <= ring->position)
		ring->next++;
	const struct aux_payload *payload = ring->next;

	if (payload == ring->end || MAX(payload->offset, ring->position) >= end)
		return (struct chunk){ 0 };
	uint64_t start = MAX(payload->offset, ring->position);

	ring->position = MIN(end, payload->offset + payload->size);
	return (struct chunk){ .fd = payload->file.fd,
			       .file = payload->file.name,
			       .offset = payload->file_offset + (start - payload->offset),
			       .size = ring->position - start };
}

static struct error *is_padding(const struct chunk *piece, bool *padding)
{
	uint8_t bytes[PADDING_PROBE];
	size_t size = MIN(piece->size, sizeof bytes);

	TRY(file_read_at(piece->fd, piece->file, piece->offset, bytes, size));
	*padding = size < PERF_RECORD_ALIGN ||
		   (bytes[0] == ETE_IGNORE_PACKET && memcmp(bytes, bytes + 1, size - 1) == 0);
	return NULL;
}

/* The stored bytes before `next` (NULL: the ring's end), whose own AUX record was lost. */
static struct error *cut_untold(struct cutter *cutter, struct ring *ring,
				const struct aux_record *next)
{
	struct aux_record aux = { .flags = ring->format,
				  .origin.cpu = UNKNOWN_ID,
				  .order = UINT32_MAX };
	struct chunk piece;
	bool padding;

	aux.origin.time = next ? next->origin.time : 0;
	while ((piece = next_piece(ring, next ? next->offset : UINT64_MAX)).size) {
		TRY(is_padding(&piece, &padding));
		if (padding)
			continue;
		size_t before = cutter->chunks.count;

		TRY(add_chunk(cutter, ring, &aux, piece,
			      aux.origin.time ?: MAX(ring->emptied, ring->next->time)));
		if (next && cutter->chunks.count > before)
			array_last(&cutter->chunks)->order = next->order;
	}
	return NULL;
}

static struct error *copy_piece(struct cutter *cutter, const struct chunk *piece)
{
	struct input_file from = { piece->fd, piece->file, piece->offset + piece->size };

	return spool_copy(&cutter->joined, &from, piece->offset, piece->size);
}

/* A chunk that goes on in the next payload is copied, to be in one piece. */
static struct error *join(struct cutter *cutter, struct chunk *chunk, const struct chunk *piece)
{
	if (!cutter->joined.name)
		TRY(spool_open(cutter->perf->storage, cutter->recording->path, &cutter->joined));
	if (chunk->fd != cutter->joined.fd) {
		TRY(copy_piece(cutter, chunk));
		chunk->fd = cutter->joined.fd;
		chunk->offset = cutter->joined.size - chunk->size;
	}
	chunk->size += piece->size;
	return copy_piece(cutter, piece);
}

/* The next unbroken stretch of the record's chunk. Its size is 0 if there is none. */
static struct error *next_stretch(struct cutter *cutter, struct ring *ring,
				  const struct aux_record *aux, struct chunk *chunk)
{
	uint64_t end = aux->offset + aux->size;

	*chunk = next_piece(ring, end);
	uint64_t missed = ring->position - chunk->size - aux->offset;

	while (chunk->size && ring->position < end && ring->next + 1 < ring->end &&
	       ring->next[1].offset == ring->position) {
		struct chunk piece = next_piece(ring, end);

		TRY(join(cutter, chunk, &piece));
	}
	chunk->truncated = missed || aux->flags & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL);
	if (aux->flags & PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW || chunk->size <= -missed % FRAME_SIZE)
		return NULL;
	chunk->offset += -missed % FRAME_SIZE;
	chunk->size -= -missed % FRAME_SIZE;
	return NULL;
}

static struct error *cut_told(struct cutter *cutter, struct ring *ring,
			      const struct aux_record *aux)
{
	uint64_t stored = 0;
	struct chunk chunk;

	if (!aux->size && !(aux->flags & PERF_AUX_FLAG_TRUNCATED))
		return NULL;
	/* No other user can hold a TRBE: it fails to start when the ring is full. */
	if (!aux->size)
		return add_loss(cutter, ring, aux,
				aux->flags & PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW ? LOSS_RING_FULL
										: LOSS_SINK_BUSY,
				0);
	TRY(cut_untold(cutter, ring, aux));
	ring->position = MAX(ring->position, aux->offset);
	for (;; stored += chunk.size) {
		TRY(next_stretch(cutter, ring, aux, &chunk));
		if (!chunk.size)
			break;
		TRY(add_chunk(cutter, ring, aux, chunk, aux->origin.time));
	}
	if (stored < aux->size && !(aux->flags & PERF_AUX_FLAG_OVERWRITE))
		TRY(add_loss(cutter, ring, aux, LOSS_NOT_STORED, aux->size - stored));
	/* A TRBE that fills up stops until its interrupt is served. */
	if (aux->flags & PERF_AUX_FLAG_COLLISION)
		TRY(add_loss(cutter, ring, aux, LOSS_TRBE_STOP, 0));
	ring->emptied = aux->origin.time;
	return NULL;
}

static struct error *cut_rings(struct cutter *cutter)
{
	const struct perf *perf = cutter->perf;
	size_t record = 0, payload = 0;
	uint64_t format = 0;

	for (uint32_t number = 0;
	     record < perf->aux_records.count || payload < perf->payloads.count; number++) {
		const struct aux_record *records = perf->aux_records.items;
		struct ring ring = { .format = format };

		for (;
		     payload < perf->payloads.count && perf->payloads.items[payload].ring == number;
		     payload++) {
			ring.owner = ring.next = ring.next ?: &perf->payloads.items[payload];
			ring.end = &perf->payloads.items[payload + 1];
		}
		for (; record < perf->aux_records.count && records[record].ring == number;
		     record++) {
			if (records[record].size)
				ring.format = format =
					records[record].flags & PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW;
			TRY(cut_told(cutter, &ring, &records[record]));
		}
		TRY(cut_untold(cutter, &ring, NULL));
	}
	return NULL;
}

static const struct thread *find_only_thread(const struct cutter *cutter)
{
	const struct sideband *sideband = cutter->recording->sideband;
	const struct thread *found = NULL;

	if (!cutter->trace || sideband_counts(sideband).lost_records ||
	    cutter->recording->losses.count ||
	    !(cutter->trace->flags & PERF_ATTR_FLAG_ENABLE_ON_EXEC ||
	      cutter->perf->opened_tids.count))
		return NULL;
	for_each_nth (thread, sideband_nth_thread, sideband) {
		if (thread->is_target && found)
			return NULL;
		if (thread->is_target)
			found = thread;
	}
	return found;
}

static bool is_our_own(const struct recording *recording)
{
	const char *recorder = recording_fact(recording, "recorder");

	return recorder && strncmp(recorder, "cstrace ", strlen("cstrace ")) == 0;
}

static int compare_chunks(const void *left, const void *right)
{
	const struct timed_chunk *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->order, b->order) ?:
	       COMPARE(a->number, b->number);
}

static void cutter_free(struct cutter *cutter)
{
	array_free(&cutter->chunks);
}

struct error *perf_make_chunks(struct perf *perf)
{
	struct recording *recording = perf->recording;
	CLEANUP(cutter_free)
	struct cutter cutter = { .perf = perf,
				 .recording = recording,
				 .trace = perf_trace_attribute(perf),
				 .roaming_source = recording->sources.count == 1 ? 0 : UNKNOWN_ID };

	if (!recording->sources.count)
		return NULL;
	for (int cpu = 0; cpu < MAX_CPUS; cpu++)
		cutter.sources[cpu] = UNKNOWN_ID;
	for (size_t i = 0; i < recording->sources.count; i++)
		if (recording->sources.items[i].cpu != UNKNOWN_ID)
			cutter.sources[recording->sources.items[i].cpu] = (int)i;
	cutter.only_thread = find_only_thread(&cutter);
	cutter.flags_only_wraps = is_our_own(recording);
	TRY(perf_sort_rings(perf));
	cutter.one_ring = perf->payloads.count && array_last(&perf->payloads)->ring == 0;
	TRY(cut_rings(&cutter));
	array_free(&perf->aux_records); /* the sort needs room, and there can be millions */
	array_free(&perf->payloads);
	array_sort(&cutter.chunks, compare_chunks);
	array_for_each (timed, &cutter.chunks)
		TRY_ALLOC(array_push(&recording->chunks, timed->chunk));
	return unwritten_note(&cutter.unwritten, &recording->notes);
}
