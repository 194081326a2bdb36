/* A timeline in the Trace Event format, which Perfetto and Chromium open. */
#include <inttypes.h>

#include "decode/output/export/slice_words.h"
#include "decode/output/format.h"
#include "decode/output/output.h"

/* The format has only processes and threads. These IDs are above any that Linux gives (2^22). */
#define SPARE_CPUS_PID 5000000
#define UNKNOWN_PID 6000000
#define FIRST_SPARE_TID (UNKNOWN_PID + 1)

struct writer {
	FILE *out;
	const struct timeline *timeline;
	const struct recording *recording;
	const struct summary *summary;
	bool any_written;
	ARRAY(bool) named; /* by thread index */
	int cpus_pid, first_cpu_tid;
};

struct track_id {
	int64_t pid, tid;
};

static struct track_id thread_track(const struct writer *writer, const struct thread *thread)
{
	/* Viewers take thread 0 for the idle task. Counted in instructions, all lives start at 0.
	 */
	bool needs_spare = thread->tid <= 0 ||
			   (writer->timeline->counts_instructions &&
			    sideband_thread_lives(writer->recording->sideband, thread->tid) > 1);

	return (struct track_id){ thread->pid <= 0 ? UNKNOWN_PID : thread->pid,
				  needs_spare ? FIRST_SPARE_TID + (int64_t)thread->index
					      : thread->tid };
}

static struct track_id cpu_track(const struct writer *writer, int cpu)
{
	return (struct track_id){ writer->cpus_pid, writer->first_cpu_tid + cpu };
}

/* Each event is an outermost value, so that it has a line of its own. */
static struct json begin_event(struct writer *writer, const char *phase, const char *name,
			       struct track_id track)
{
	struct json json = { .out = writer->out, .needs_comma = writer->any_written };

	writer->any_written = true;
	json_begin_object(&json, NULL);
	json_string(&json, "ph", phase);
	json_string(&json, "name", name);
	json_int(&json, "pid", track.pid);
	json_int(&json, "tid", track.tid);
	return json;
}

static void end_event(struct json *json)
{
	json_end_object(json); /* "args" */
	json_end_object(json);
}

static void put_name(struct writer *writer, const char *what, struct track_id track,
		     const char *name)
{
	struct json json = begin_event(writer, "M", what, track);

	json_begin_object(&json, "args");
	json_string(&json, "name", name);
	end_event(&json);
}

static void put_rank(struct writer *writer, const char *what, struct track_id track, int rank)
{
	struct json json = begin_event(writer, "M", what, track);

	json_begin_object(&json, "args");
	json_int(&json, "sort_index", rank);
	end_event(&json);
}

static struct error *name_thread(struct writer *writer, const struct thread *thread)
{
	struct track_id track = thread_track(writer, thread);

	TRY_ALLOC(array_extend(&writer->named, (size_t)thread->index + 1));
	if (writer->named.items[thread->index])
		return NULL;
	writer->named.items[thread->index] = true;
	AUTO_FREE char *process = process_track_name(writer->timeline, writer->summary, thread);

	TRY_ALLOC(process);
	put_name(writer, "process_name", track, process);
	put_name(writer, "thread_name", track, thread_track_name(thread));
	return NULL;
}

static struct error *avoid_thread(void *context, const struct slice *slice)
{
	struct writer *writer = context;

	if (slice->kind == SLICE_RUN || writer->first_cpu_tid)
		return NULL;
	const struct track_id track = thread_track(writer, slice->thread);

	if (track.pid == writer->cpus_pid ||
	    (track.tid < MAX_CPUS && cpu_list_has(&writer->timeline->cpus, (int)track.tid))) {
		writer->cpus_pid = SPARE_CPUS_PID;
		writer->first_cpu_tid = SPARE_CPUS_PID + 1;
	}
	return NULL;
}

/* Perfetto takes the name with the latest time, and other readers the last in the file. */
static void put_name_before_number(struct writer *writer, int cpu)
{
	const char *remark = cpu_remark(writer->recording, cpu);
	struct json json = begin_event(writer, "M", "thread_name", cpu_track(writer, cpu));
	struct cpu_name name;

	snprintf(name.text, sizeof name.text, "%s%sCPU", remark ?: "", remark ? ": " : "");
	json_uint(&json, "ts", writer->timeline->start / NS_PER_US + 1);
	json_begin_object(&json, "args");
	json_string(&json, "name", name.text);
	end_event(&json);
}

/*
 * The Perfetto UI writes the ID after each name. So the CPUs go by their own numbers, in a process
 * whose ID is their count, unless a thread of the timeline has one of those.
 */
static struct error *name_cpus(struct writer *writer)
{
	const struct cpu_list *cpus = &writer->timeline->cpus;
	bool is_first = true;

	writer->cpus_pid = cpu_list_count(cpus);
	TRY(timeline_visit(writer->timeline, avoid_thread, writer));
	for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
		const struct track_id track = cpu_track(writer, cpu);

		if (!cpu_list_has(cpus, cpu))
			continue;
		if (is_first) {
			put_name(writer, "process_name", track,
				 writer->first_cpu_tid ? "CPUs" : "CPUs:");
			put_rank(writer, "process_sort_index", track, -1);
		}
		is_first = false;
		if (!writer->first_cpu_tid)
			put_name_before_number(writer, cpu);
		put_name(writer, "thread_name", track, cpu_track_name(writer->recording, cpu).text);
		put_rank(writer, "thread_sort_index", track, cpu);
	}
	return NULL;
}

/* In microseconds, with every nanosecond kept. */
static void put_time(FILE *out, const char *key, uint64_t ns)
{
	fprintf(out, ",\"%s\":%" PRIu64 ".%03u", key, (uint64_t)(ns / NS_PER_US),
		(unsigned)(ns % NS_PER_US));
}

/*
 * A viewer that adds "ts" and "dur" as doubles can find that a slice ends a hair after its caller,
 * and drops it. Where that could happen, "dur" gets the digits that make the sum come out right.
 */
static void put_duration(FILE *out, const struct slice *slice)
{
	double start = (double)slice->start / NS_PER_US;
	double end = (double)(slice->start + slice->duration) / NS_PER_US;

	if (start + (double)slice->duration / NS_PER_US == end)
		put_time(out, "dur", slice->duration);
	else
		fprintf(out, ",\"dur\":%.17g", end - start);
}

static struct error *put_slice(void *context, const struct slice *slice)
{
	struct writer *writer = context;
	CLEANUP(slice_words_free) struct slice_words words = { 0 };
	bool is_run = slice->kind == SLICE_RUN;

	if (!is_run)
		TRY(name_thread(writer, slice->thread));
	TRY(word_slice(slice, &words));
	struct json json = begin_event(writer, words.is_mark ? "I" : "X", words.name,
				       is_run ? cpu_track(writer, slice->cpu)
					      : thread_track(writer, slice->thread));

	json_string(&json, "cat", words.category);
	put_time(writer->out, "ts", slice->start);
	if (words.is_mark)
		json_string(&json, "s", "t");
	else
		put_duration(writer->out, slice);
	json_begin_object(&json, "args");
	for (const struct slice_detail *detail = words.details; detail->key; detail++) {
		if (detail->text)
			json_string(&json, detail->key, detail->text);
		else
			json_count_if(&json, detail->key, detail->number >= 0, detail->number);
	}
	end_event(&json);
	return NULL;
}

static struct error *write_perfetto(struct job *job)
{
	CLEANUP(timeline_free) struct timeline timeline = { 0 };
	struct writer writer = { job->out, &timeline, job->recording, .summary = &job->summary };
	struct json json = { .out = job->out };

	TRY(timeline_gather(job, &timeline));
	TRY(job_summarise(job));
	json_begin_object(&json, NULL);
	json_begin_array(&json, "traceEvents");
	fputc('\n', job->out);
	struct error *error = name_cpus(&writer) ?: timeline_visit(&timeline, put_slice, &writer);

	array_free(&writer.named);
	TRY(error);
	json_end_array(&json);
	json_string(&json, "displayTimeUnit", "ns");
	json_begin_object(&json, "otherData");
	json_string(&json, "time_unit", timeline.counts_instructions ? "instructions" : "ns");
	summary_json(&job->summary, &json, "account");
	json_end_object(&json);
	json_end_object(&json);
	return NULL;
}

const struct output perfetto_export = {
	.name = "perfetto",
	.help = "a timeline of calls, events and CPUs, for the Perfetto UI",
	.takes = TAKES_SLICE_LIMITS,
	.needs = { STAGE_WALK, .wants = TIMELINE_WANTS, .inlines = true },
	.write = write_perfetto,
	.usual_name = "timeline.json",
};
