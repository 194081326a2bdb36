/* A timeline in the Trace Event format, which Perfetto and Chromium open. */
#include <inttypes.h>

#include "common/text.h"
#include "decode/output/export/timeline.h"
#include "decode/output/kernel_events.h"
#include "decode/output/output.h"

/* The format has only processes and threads. These IDs are above any that Linux gives (2^22). */
#define CPUS_PID 5000000
#define FIRST_CPU_TID (CPUS_PID + 1)
#define UNKNOWN_PID 6000000
#define FIRST_SPARE_TID (UNKNOWN_PID + 1)

struct writer {
	FILE *out;
	const struct timeline *timeline;
	const struct recording *recording;
	const struct summary *summary;
	bool any_written;
	ARRAY(bool) named; /* by thread index */
	struct cpu_list named_cpus;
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

static struct track_id cpu_track(int cpu)
{
	return (struct track_id){ CPUS_PID, FIRST_CPU_TID + cpu };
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
	const struct thread *leader = thread->leader ? thread->leader : thread;

	TRY_ALLOC(array_extend(&writer->named, (size_t)thread->index + 1));
	if (writer->named.items[thread->index])
		return NULL;
	writer->named.items[thread->index] = true;
	struct warning warning = summary_warning(writer->summary);
	AUTO_FREE char *process = text_format(
		"%s%s%s%s", track.pid != UNKNOWN_PID && leader->name ? leader->name : "[unknown]",
		writer->timeline->counts_instructions ? " (1 ns = 1 instruction)" : "",
		*warning.text ? ", " : "", warning.text);

	TRY_ALLOC(process);
	put_name(writer, "process_name", track, process);
	put_name(writer, "thread_name", track, thread->name ? thread->name : "[unknown]");
	return NULL;
}

static void name_cpu(struct writer *writer, int cpu)
{
	const char *remark = "";
	char name[64];

	if (cpu_list_has(&writer->named_cpus, cpu))
		return;
	if (!cpu_list_count(&writer->named_cpus)) {
		put_name(writer, "process_name", cpu_track(cpu), "CPUs");
		put_rank(writer, "process_sort_index", cpu_track(cpu), -1);
	}
	cpu_list_add(&writer->named_cpus, cpu);
	array_for_each (known, &writer->recording->cpus)
		if (known->cpu == cpu && !known->traced)
			remark = known->traceable ? " (not traced)" : " (untraceable)";
	snprintf(name, sizeof name, "CPU %d%s", cpu, remark);
	put_name(writer, "thread_name", cpu_track(cpu), name);
	put_rank(writer, "thread_sort_index", cpu_track(cpu), cpu);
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

/* Leaves "args" open. A call always has a slice; anything else that takes no time is a mark. */
static struct json begin_slice(struct writer *writer, const struct slice *slice,
			       const char *category, const char *name)
{
	bool is_mark = !slice->duration && slice->kind != SLICE_CALL;
	struct json json =
		begin_event(writer, is_mark ? "I" : "X", name,
			    slice->kind == SLICE_RUN ? cpu_track(slice->cpu)
						     : thread_track(writer, slice->thread));

	json_string(&json, "cat", category);
	put_time(writer->out, "ts", slice->start);
	if (is_mark)
		json_string(&json, "s", "t");
	else
		put_duration(writer->out, slice);
	json_begin_object(&json, "args");
	return json;
}

static void put_call(struct writer *writer, const struct slice *slice)
{
	const struct function *function = slice->function;
	struct json json =
		begin_slice(writer, slice, function->kind == FUNCTION_INLINED ? "inlined" : "call",
			    function->name);

	json_uint(&json, "instructions", slice->instructions);
	if (function->image)
		json_string(&json, "file", basename(function->image->name));
	end_event(&json);
}

static struct error *put_kernel_event(struct writer *writer, const struct slice *slice)
{
	const struct kernel_event *event = slice->event;
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *draft = open_memstream(&text, &size);

	TRY_ALLOC(draft);
	print_kernel_event(draft, event);
	TRY_ALLOC(fclose(draft) == 0);
	struct json json = begin_slice(writer, slice, kernel_event_type(event), event->name);

	json_string(&json, "event", text);
	if (event->duration != UNKNOWN_TIME)
		json_uint(&json, "duration_ns", event->duration);
	end_event(&json);
	return NULL;
}

static void put_exception(struct writer *writer, const struct slice *slice)
{
	char name[64];

	snprintf(name, sizeof name, "exception: %s", slice->exception);
	struct json json = begin_slice(writer, slice, "exception", name);

	if (slice->address != UNKNOWN_ADDRESS)
		json_address(&json, "returns_to", slice->address);
	end_event(&json);
}

static void put_gap(struct writer *writer, const struct slice *slice)
{
	char name[64];

	snprintf(name, sizeof name, "gap: %s", gap_reason_name(slice->reason));
	struct json json = begin_slice(writer, slice, "gap", name);

	json_string(&json, "cause", slice->cause);
	end_event(&json);
}

static void put_run(struct writer *writer, const struct slice *slice)
{
	const struct thread *thread = slice->thread;
	const char *name =
		thread ? thread_name_at(thread, slice->start + slice->duration) : "[other]";

	name_cpu(writer, slice->cpu);
	struct json json = begin_slice(writer, slice, "run", name ? name : "[unknown]");

	if (thread) {
		json_id(&json, "pid", thread->pid);
		json_id(&json, "tid", thread->tid);
	}
	end_event(&json);
}

static struct error *put_slice(struct writer *writer, const struct slice *slice)
{
	if (slice->kind != SLICE_RUN)
		TRY(name_thread(writer, slice->thread));
	switch (slice->kind) {
	case SLICE_CALL:
		put_call(writer, slice);
		break;
	case SLICE_EVENT:
		return put_kernel_event(writer, slice);
	case SLICE_EXCEPTION:
		put_exception(writer, slice);
		break;
	case SLICE_GAP:
		put_gap(writer, slice);
		break;
	case SLICE_RUN:
		put_run(writer, slice);
		break;
	}
	return NULL;
}

/* The lists are merged, as viewers nest slices of equal times in the order of the file. */
static struct error *put_slices(struct writer *writer)
{
	size_t done[LIST_COUNT] = { 0 };

	while (!ferror(writer->out)) {
		const struct slice *first = NULL;
		int from = 0;

		for (int which = 0; which < LIST_COUNT; which++) {
			const struct slices *list = &writer->timeline->lists[which];

			if (done[which] < list->kept.count &&
			    (!first || list->kept.items[done[which]].order < first->order))
				first = &list->kept.items[done[from = which]];
		}
		if (!first)
			break;
		done[from]++;
		TRY(put_slice(writer, first));
	}
	return NULL;
}

static struct error *write_perfetto(struct job *job)
{
	CLEANUP(timeline_free) struct timeline timeline = { 0 };
	const struct cpu_list *cpus = &job->options.filter.cpus;
	struct writer writer = { job->out, &timeline, job->recording, .summary = &job->summary };
	struct json json = { .out = job->out };

	TRY(timeline_gather(job, &timeline));
	TRY(job_summarise(job));
	json_begin_object(&json, NULL);
	json_begin_array(&json, "traceEvents");
	fputc('\n', job->out);
	array_for_each (known, &writer.recording->cpus)
		if (!timeline.counts_instructions &&
		    (!cpu_list_count(cpus) || cpu_list_has(cpus, known->cpu)))
			name_cpu(&writer, known->cpu);
	struct error *error = put_slices(&writer);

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
