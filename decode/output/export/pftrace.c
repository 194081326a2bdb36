/* A timeline in Perfetto's own format: track events with interned names, in deflated batches. */
#include <zlib.h>

#include "common/text.h"
#include "decode/output/export/protobuf.h"
#include "decode/output/export/slice_words.h"
#include "decode/output/output.h"
#include "decode/profile/pool.h"

#define BATCH_SIZE (256 << 10) /* a packet must stay below 512 KiB */
#define SEQUENCE_ID 1
#define STATE_IS_CLEARED 1

/* Of protos/perfetto/trace in Perfetto's source. */
enum field {
	TRACE_PACKET = 1,
	PACKET_TIME = 8,
	PACKET_SEQUENCE = 10,
	PACKET_EVENT = 11,
	PACKET_INTERNED = 12,
	PACKET_FLAGS = 13,
	PACKET_BATCH = 50,
	PACKET_TRACK = 60,
	TRACK_ID = 1,
	TRACK_NAME = 2,
	TRACK_PROCESS = 3,
	TRACK_THREAD = 4,
	TRACK_PARENT = 5,
	PROCESS_PID = 1,
	PROCESS_NAME = 6,
	THREAD_PID = 1,
	THREAD_TID = 2,
	THREAD_NAME = 5,
	EVENT_CATEGORY = 3,
	EVENT_DETAIL = 4,
	EVENT_TYPE = 9,
	EVENT_NAME = 10,
	EVENT_TRACK = 11,
	DETAIL_KEY = 1,
	DETAIL_NUMBER = 4,
	DETAIL_TEXT = 17,
	INTERNED_CATEGORY = 1,
	INTERNED_NAME = 2,
	INTERNED_KEY = 3,
	INTERNED_TEXT = 29,
	INTERNED_ENTRY_ID = 1,
	INTERNED_ENTRY_TEXT = 2,
};

enum event_type {
	TYPE_BEGIN = 1,
	TYPE_END = 2,
	TYPE_INSTANT = 3,
};

/* The threads' tracks follow the CPUs', and those of processes go by their PIDs. */
enum track_id {
	TRACK_OF_WARNING = 1,
	TRACK_OF_CPUS,
	TRACK_OF_FIRST_CPU,
	TRACK_OF_FIRST_THREAD = TRACK_OF_FIRST_CPU + MAX_CPUS,
};

#define TRACK_OF_PROCESS(pid) map_key(1, pid)

struct track {
	bool is_declared;
	ARRAY(const struct slice *) open; /* the outermost first */
};

struct writer {
	const struct job *job;
	const struct timeline *timeline;
	struct protobuf batch;
	struct pool texts;
	struct map interned[INTERNED_TEXT + 1]; /* by the kind's field, then the pool's pointer */
	ARRAY(struct track) tracks;             /* by ID */
};

static void free_writer(struct writer *writer)
{
	array_for_each (track, &writer->tracks)
		array_free(&track->open);
	array_free(&writer->tracks);
	for (size_t kind = 0; kind < COUNT_OF(writer->interned); kind++)
		map_free(&writer->interned[kind]);
	pool_free(&writer->texts);
	array_free(&writer->batch);
}

static struct error *flush(struct writer *writer)
{
	uLongf size = compressBound(writer->batch.count);
	AUTO_FREE Bytef *deflated = malloc(size);
	AUTO_ARRAY struct protobuf packet = { 0 };

	TRY_ALLOC(!writer->batch.has_failed && deflated &&
		  compress2(deflated, &size, writer->batch.items, writer->batch.count,
			    Z_BEST_SPEED) == Z_OK);
	size_t begun = protobuf_begin(&packet, TRACE_PACKET);

	protobuf_bytes(&packet, PACKET_BATCH, deflated, size);
	protobuf_end(&packet, begun);
	TRY_ALLOC(!packet.has_failed);
	fwrite(packet.items, 1, packet.count, writer->job->out);
	writer->batch.count = 0;
	return NULL;
}

struct packet {
	size_t whole, content;
};

/* Begins a packet that holds one message. */
static struct packet begin_packet(struct protobuf *out, enum field content, uint64_t time)
{
	size_t whole = protobuf_begin(out, TRACE_PACKET);

	protobuf_number(out, PACKET_SEQUENCE, SEQUENCE_ID);
	if (time != UNKNOWN_TIME)
		protobuf_number(out, PACKET_TIME, time);
	return (struct packet){ whole, protobuf_begin(out, content) };
}

static void end_packet(struct protobuf *out, struct packet packet)
{
	protobuf_end(out, packet.content);
	protobuf_end(out, packet.whole);
}

/* The first time, a packet of its own gives the text its number. */
static struct error *intern(struct writer *writer, enum field kind, const char *text, uint64_t *id)
{
	struct protobuf *out = &writer->batch;

	TRY(pool_text(&writer->texts, &text));
	struct map_entry *entry = map_add(&writer->interned[kind], (uintptr_t)text);

	TRY_ALLOC(entry);
	if (!entry->value) {
		struct packet packet = begin_packet(out, PACKET_INTERNED, UNKNOWN_TIME);
		size_t begun = protobuf_begin(out, kind);

		entry->value = writer->interned[kind].count;
		protobuf_number(out, INTERNED_ENTRY_ID, entry->value);
		protobuf_string(out, INTERNED_ENTRY_TEXT, text);
		protobuf_end(out, begun);
		end_packet(out, packet);
	}
	*id = entry->value;
	return NULL;
}

static struct packet begin_track(struct protobuf *out, uint64_t id)
{
	struct packet packet = begin_packet(out, PACKET_TRACK, UNKNOWN_TIME);

	protobuf_number(out, TRACK_ID, id);
	return packet;
}

static void put_named_track(struct protobuf *out, uint64_t id, const char *name, uint64_t parent)
{
	struct packet packet = begin_track(out, id);

	protobuf_string(out, TRACK_NAME, name);
	if (parent)
		protobuf_number(out, TRACK_PARENT, parent);
	end_packet(out, packet);
}

/* Perfetto takes thread 0 for the idle task, so a thread without its IDs has a plain track. */
static struct error *put_thread_track(struct writer *writer, uint64_t id,
				      const struct thread *thread)
{
	AUTO_FREE char *process =
		process_track_name(writer->timeline, &writer->job->summary, thread);
	struct protobuf *out = &writer->batch;

	TRY_ALLOC(process);
	if (thread->pid <= 0 || thread->tid <= 0) {
		AUTO_FREE char *name = text_format("%s of %s, track %u", thread_track_name(thread),
						   process, thread->index);

		TRY_ALLOC(name);
		put_named_track(out, id, name, 0);
		return NULL;
	}
	struct packet packet = begin_track(out, TRACK_OF_PROCESS(thread->pid));
	size_t begun = protobuf_begin(out, TRACK_PROCESS);

	protobuf_number(out, PROCESS_PID, thread->pid);
	protobuf_string(out, PROCESS_NAME, process);
	protobuf_end(out, begun);
	end_packet(out, packet);

	packet = begin_track(out, id);
	begun = protobuf_begin(out, TRACK_THREAD);
	protobuf_number(out, THREAD_PID, thread->pid);
	protobuf_number(out, THREAD_TID, thread->tid);
	protobuf_string(out, THREAD_NAME, thread_track_name(thread));
	protobuf_end(out, begun);
	end_packet(out, packet);
	return NULL;
}

static struct packet begin_event(struct protobuf *out, enum event_type type, uint64_t track,
				 uint64_t time)
{
	struct packet packet = begin_packet(out, PACKET_EVENT, time);

	protobuf_number(out, EVENT_TYPE, type);
	protobuf_number(out, EVENT_TRACK, track);
	return packet;
}

static struct error *put_event(struct writer *writer, uint64_t track, uint64_t time,
			       const struct slice_words *words)
{
	uint64_t category, name, keys[MAX_SLICE_DETAILS] = { 0 }, texts[MAX_SLICE_DETAILS] = { 0 };
	const struct slice_detail *details = words->details;
	struct protobuf *out = &writer->batch;

	TRY(intern(writer, INTERNED_CATEGORY, words->category, &category));
	TRY(intern(writer, INTERNED_NAME, words->name, &name));
	for (size_t i = 0; i < MAX_SLICE_DETAILS && details[i].key; i++) {
		if (details[i].text)
			TRY(intern(writer, INTERNED_TEXT, details[i].text, &texts[i]));
		if (details[i].text || details[i].number >= 0)
			TRY(intern(writer, INTERNED_KEY, details[i].key, &keys[i]));
	}
	struct packet packet =
		begin_event(out, words->is_mark ? TYPE_INSTANT : TYPE_BEGIN, track, time);

	protobuf_number(out, EVENT_CATEGORY, category);
	protobuf_number(out, EVENT_NAME, name);
	for (size_t i = 0; i < MAX_SLICE_DETAILS; i++) {
		if (!keys[i])
			continue;
		size_t begun = protobuf_begin(out, EVENT_DETAIL);

		protobuf_number(out, DETAIL_KEY, keys[i]);
		protobuf_number(out, texts[i] ? DETAIL_TEXT : DETAIL_NUMBER,
				texts[i] ?: (uint64_t)details[i].number);
		protobuf_end(out, begun);
	}
	end_packet(out, packet);
	return writer->batch.count < BATCH_SIZE ? NULL : flush(writer);
}

/* Ends the track's slices that do not hold `next`, which may be NULL. */
static void end_slices(struct writer *writer, uint64_t id, const struct slice *next)
{
	struct track *track = &writer->tracks.items[id];

	for (; track->open.count; track->open.count--) {
		const struct slice *open = *array_last(&track->open);
		uint64_t end = open->start + open->duration;

		if (next && next->depth > open->depth && next->start + next->duration <= end)
			break;
		end_packet(&writer->batch, begin_event(&writer->batch, TYPE_END, id, end));
	}
}

static struct error *put_slice(void *context, const struct slice *slice)
{
	struct writer *writer = context;
	CLEANUP(slice_words_free) struct slice_words words = { 0 };
	uint64_t id = slice->kind == SLICE_RUN
			      ? TRACK_OF_FIRST_CPU + (uint64_t)slice->cpu
			      : TRACK_OF_FIRST_THREAD + (uint64_t)slice->thread->index;

	TRY_ALLOC(array_extend(&writer->tracks, id + 1));
	struct track *track = &writer->tracks.items[id];

	if (slice->kind != SLICE_RUN && !track->is_declared)
		TRY(put_thread_track(writer, id, slice->thread));
	track->is_declared = true;
	end_slices(writer, id, slice);
	TRY(word_slice(slice, &words));
	TRY_ALLOC(words.is_mark || array_push(&track->open, slice));
	return put_event(writer, id, slice->start, &words);
}

/* Perfetto tells its own format by the first packet, which is therefore not deflated. */
static struct error *put_beginning(struct writer *writer)
{
	const struct timeline *timeline = writer->timeline;
	const struct shortfall shortfall = summary_shortfall(&writer->job->summary);
	struct protobuf *out = &writer->batch;
	size_t begun = protobuf_begin(out, TRACE_PACKET);

	protobuf_number(out, PACKET_SEQUENCE, SEQUENCE_ID);
	protobuf_number(out, PACKET_FLAGS, STATE_IS_CLEARED);
	protobuf_end(out, begun);
	TRY_ALLOC(!out->has_failed);
	fwrite(out->items, 1, out->count, writer->job->out);
	out->count = 0;
	if (cpu_list_count(&timeline->cpus))
		put_named_track(out, TRACK_OF_CPUS, "CPUs", 0);
	for (int cpu = 0; cpu < MAX_CPUS; cpu++)
		if (cpu_list_has(&timeline->cpus, cpu))
			put_named_track(out, TRACK_OF_FIRST_CPU + cpu,
					cpu_track_name(writer->job->recording, cpu).text,
					TRACK_OF_CPUS);
	if (!*shortfall.text)
		return NULL;
	put_named_track(out, TRACK_OF_WARNING, "INCOMPLETE", 0);
	return put_event(writer, TRACK_OF_WARNING, timeline->start,
			 &(struct slice_words){ "account", shortfall.text, .is_mark = true });
}

static struct error *write_pftrace(struct job *job)
{
	CLEANUP(timeline_free) struct timeline timeline = { 0 };
	CLEANUP(free_writer) struct writer writer = { job, .timeline = &timeline };

	TRY(timeline_gather(job, &timeline));
	TRY(job_summarise(job));
	TRY(put_beginning(&writer));
	TRY(timeline_visit(&timeline, put_slice, &writer));
	for (size_t id = 0; id < writer.tracks.count; id++) {
		end_slices(&writer, id, NULL);
		if (writer.batch.count >= BATCH_SIZE)
			TRY(flush(&writer));
	}
	return writer.batch.count ? flush(&writer) : NULL;
}

const struct output pftrace_export = {
	.name = "pftrace",
	.help = "the same timeline in Perfetto's own format, which is far smaller",
	.takes = TAKES_SLICE_LIMITS,
	.needs = { STAGE_WALK, .wants = TIMELINE_WANTS, .inlines = true },
	.write = write_pftrace,
	.usual_name = "timeline.pftrace",
	.is_binary = true,
};
