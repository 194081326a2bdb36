/* Turns samples into system calls, faults and tracepoints, and pairs each start with its end. */
#include "decode/kernel/event_log.h"

#include <linux/perf_event.h>

#include "decode/kernel/sleeps.h"
#include "decode/kernel/syscalls.h"

/* How far back among a thread's events the start of a tracepoint's end is looked for. */
#define PAIR_REACH 4096

enum source_kind {
	FROM_NOTHING,
	FROM_SYSCALL_ENTRY,
	FROM_SYSCALL_EXIT,
	FROM_FAULT,
	FROM_TRACEPOINT,
};

/* What the samples of one event are. */
struct sample_source {
	enum source_kind kind;
	const struct tracepoint *format;
	enum fault_kind fault;
	bool has_address;
};

static struct error *add_event(struct event_log *log, const struct thread *thread,
			       const struct kernel_event *event)
{
	TRY(spill_push(log->spill, &log->threads.items[thread->index].events, *event));
	return NULL;
}

static struct kernel_event event_of(const struct sample *sample, enum kernel_event_kind kind,
				    const char *name)
{
	return (struct kernel_event){
		kind, sample->cpu, name, sample->time, sample->time, UNKNOWN_TIME, .sample = sample
	};
}

static bool is_software(const struct event *event, uint64_t config)
{
	return event->type == PERF_TYPE_SOFTWARE && event->config == config;
}

static struct sample_source classify(const struct event_log *log, const struct event *event,
				     bool has_minor_faults)
{
	const struct tracepoint *format = tracepoint_of(&log->tracepoints, event);
	bool has_address = event->sample_type & PERF_SAMPLE_ADDR;

	if (format && strcmp(format->name, "raw_syscalls:sys_enter") == 0)
		return (struct sample_source){ FROM_SYSCALL_ENTRY, .format = format };
	if (format && strcmp(format->name, "raw_syscalls:sys_exit") == 0)
		return (struct sample_source){ FROM_SYSCALL_EXIT, .format = format };
	if (format)
		return (struct sample_source){ FROM_TRACEPOINT, .format = format };
	if (is_software(event, PERF_COUNT_SW_PAGE_FAULTS_MIN))
		return (struct sample_source){ FROM_FAULT, NULL, FAULT_MINOR, has_address };
	if (is_software(event, PERF_COUNT_SW_PAGE_FAULTS_MAJ))
		return (struct sample_source){ FROM_FAULT, NULL, FAULT_MAJOR, has_address };
	/* It counts the same faults again. */
	if (is_software(event, PERF_COUNT_SW_PAGE_FAULTS) && !has_minor_faults)
		return (struct sample_source){ FROM_FAULT, NULL, FAULT_UNTOLD, has_address };
	return (struct sample_source){ .kind = FROM_NOTHING };
}

static void classify_events(struct event_log *log, struct sample_source *sources)
{
	bool has_minor_faults = false;

	for_each_nth (event, sideband_nth_event, log->recording->sideband)
		has_minor_faults |= is_software(event, PERF_COUNT_SW_PAGE_FAULTS_MIN);
	for_each_nth (event, sideband_nth_event, log->recording->sideband) {
		struct sample_source source = sources[event->index] =
			classify(log, event, has_minor_faults);

		log->has_exits |= source.kind == FROM_SYSCALL_EXIT;
		log->has[KERNEL_EVENT_SYSCALL] |= source.kind == FROM_SYSCALL_ENTRY;
		log->has[KERNEL_EVENT_FAULT] |= source.kind == FROM_FAULT;
		log->has[KERNEL_EVENT_TRACEPOINT] |= source.kind == FROM_TRACEPOINT;
	}
}

static struct kernel_event *last_syscall(const struct event_log *log, const struct thread *thread)
{
	const struct thread_log *own = &log->threads.items[thread->index];

	return own->last_syscall ? &own->events.items[own->last_syscall - 1] : NULL;
}

/* A pause makes a blocked call return and start again. To the program, the two are one. */
static void carry_on(const struct event_log *log, const struct thread *thread,
		     struct kernel_event *first, struct kernel_event *again)
{
	if (!first || !syscall_will_restart(first) ||
	    !is_paused(log->recording->sideband, thread, first->end_time) ||
	    (again->syscall.number != first->syscall.number &&
	     again->syscall.number != SYSCALL_RESTART))
		return;
	first->syscall.interrupted = true;
	again->name = first->name;
	again->syscall.number = first->syscall.number;
	again->syscall.arguments = first->syscall.arguments;
	again->syscall.resumed = true;
	again->duration = first->duration;
}

static struct error *add_syscall(struct event_log *log, const struct sample *sample,
				 const struct tracepoint *format)
{
	struct thread_log *own = &log->threads.items[sample->thread->index];
	int64_t number;
	size_t size;

	if (!tracepoint_number(format, sample, "id", &number))
		return NULL;
	const char *name = syscall_name(number);
	struct kernel_event event =
		event_of(sample, KERNEL_EVENT_SYSCALL, name ? name : UNNAMED_SYSCALL);
	const uint8_t *arguments = field_bytes(tracepoint_field(format, "args"), sample, &size);

	event.syscall.number = number;
	if (arguments && size == SYSCALL_ARGUMENT_COUNT * sizeof(uint64_t))
		event.syscall.arguments = arguments;
	carry_on(log, sample->thread, last_syscall(log, sample->thread), &event);
	TRY(spill_push(log->spill, &own->events, event));
	own->last_syscall = own->events.count;
	return NULL;
}

static void end_syscall(struct event_log *log, const struct sample *sample,
			const struct tracepoint *format)
{
	struct kernel_event *event = last_syscall(log, sample->thread);
	int64_t number, result;

	if (!event || event->syscall.returned ||
	    !tracepoint_number(format, sample, "id", &number) ||
	    !tracepoint_number(format, sample, "ret", &result))
		return;
	/* The kernel forgets the number in rt_sigreturn and exec. Else records were lost. */
	if (number >= 0 && number != event->syscall.number && number != SYSCALL_RESTART)
		return;
	uint64_t carried = event->duration;

	event->syscall.returned = true;
	event->syscall.result = result;
	kernel_event_end(event, log->recording, sample->thread, sample->time);
	if (carried != UNKNOWN_TIME)
		event->duration += carried;
}

/* A call that never returned lasts as long as its thread is seen. */
static void extend_last_syscalls(struct event_log *log)
{
	for_each_nth (thread, sideband_nth_thread, log->recording->sideband) {
		struct kernel_event *event = last_syscall(log, thread);

		if (event && !event->syscall.returned) {
			event->duration = UNKNOWN_TIME;
			if (log->has_exits)
				event->end_time =
					MAX(event->time, MIN(thread->end, log->recording->end));
		}
	}
}

static struct error *add_fault(struct event_log *log, const struct sample *sample,
			       const struct sample_source *source)
{
	static const char *const names[] = { "fault", "minor-fault", "major-fault" };
	struct kernel_event event = event_of(sample, KERNEL_EVENT_FAULT, names[source->fault]);

	event.fault.kind = source->fault;
	event.fault.address = source->has_address ? sample->address : UINT64_MAX;
	return add_event(log, sample->thread, &event);
}

/* Returns whether it found the start that `sample` ends. */
static bool end_tracepoint(struct event_log *log, const struct thread *thread,
			   const struct sample *sample, const struct tracepoint *start)
{
	const struct thread_log *own = &log->threads.items[thread->index];

	for (size_t back = 1; back <= MIN(own->events.count, PAIR_REACH); back++) {
		struct kernel_event *event = &own->events.items[own->events.count - back];

		if (event->kind == KERNEL_EVENT_TRACEPOINT && event->tracepoint.format == start &&
		    event->end_time == event->time && event->duration == UNKNOWN_TIME &&
		    (thread != &log->idle || event->cpu == sample->cpu)) {
			kernel_event_end(event, log->recording, thread, sample->time);
			return true;
		}
	}
	return false;
}

static struct error *add_tracepoint(struct event_log *log, const struct thread *thread,
				    const struct sample *sample, const struct tracepoint *format)
{
	struct kernel_event event = event_of(sample, KERNEL_EVENT_TRACEPOINT, format->name);

	event.tracepoint.format = format;
	event.tracepoint.is_end =
		format->start && end_tracepoint(log, thread, sample, format->start);
	return add_event(log, thread, &event);
}

static struct error *add_sample(struct event_log *log, const struct sample *sample,
				const struct sample_source *source)
{
	int64_t tid;

	if (!sample->thread && source->kind == FROM_TRACEPOINT &&
	    tracepoint_number(source->format, sample, "common_pid", &tid) && tid == 0)
		return add_tracepoint(log, &log->idle, sample, source->format);
	switch (sample->thread ? source->kind : FROM_NOTHING) {
	case FROM_SYSCALL_ENTRY:
		return add_syscall(log, sample, source->format);
	case FROM_SYSCALL_EXIT:
		end_syscall(log, sample, source->format);
		return NULL;
	case FROM_FAULT:
		return add_fault(log, sample, source);
	case FROM_TRACEPOINT:
		return add_tracepoint(log, sample->thread, sample, source->format);
	default:
		return NULL;
	}
}

static struct error *add_forks(struct event_log *log)
{
	for_each_nth (child, sideband_nth_thread, log->recording->sideband) {
		const struct kernel_event event = {
			KERNEL_EVENT_FORK,
			UNKNOWN_ID,
			child->pid == child->tid ? "new-process" : "new-thread",
			child->start,
			child->start,
			UNKNOWN_TIME,
			.child = child,
		};

		if (child->parent && child->start)
			TRY(add_event(log, child->parent, &event));
	}
	log->has[KERNEL_EVENT_FORK] = true;
	return NULL;
}

static int by_time(const void *one, const void *other)
{
	const struct kernel_event *a = one, *b = other;

	if (a->time != b->time)
		return COMPARE(a->time, b->time);
	if ((a->kind == KERNEL_EVENT_SLEEP) != (b->kind == KERNEL_EVENT_SLEEP))
		return a->kind == KERNEL_EVENT_SLEEP ? 1 : -1;
	return a->sample && b->sample ? COMPARE(a->sample, b->sample) : COMPARE(a->kind, b->kind);
}

struct error *event_log_build(struct event_log *log, const struct recording *recording,
			      struct notes *notes)
{
	struct sideband_counts counts = sideband_counts(recording->sideband);
	AUTO_FREE struct sample_source *sources = calloc(counts.events + 1, sizeof *sources);

	*log = (struct event_log){ recording, .spill = sideband_spill(recording->sideband) };
	log->idle = (struct thread){ counts.threads, .name = "idle", .end = UNKNOWN_TIME,
				     .is_target = !recording->hides_others };
	TRY_ALLOC(sources && array_extend(&log->threads, log->idle.index + 1));
	TRY(tracepoints_read(&log->tracepoints, recording, notes));
	classify_events(log, sources);
	for_each_nth (sample, sideband_nth_sample, recording->sideband)
		TRY(add_sample(log, sample, &sources[sample->event]));
	extend_last_syscalls(log);
	log->has[KERNEL_EVENT_SLEEP] = recording->has_times && counts.runs;
	TRY(add_sleeps(recording, log->threads.items));
	TRY(add_forks(log));
	array_for_each (thread, &log->threads)
		TRY(spill_sort(log->spill, &thread->events, by_time));
	return NULL;
}

const struct thread_log *event_log_of(const struct event_log *log, const struct thread *thread)
{
	if (thread == &log->idle)
		return array_last(&log->threads);
	return thread->index + 1 < log->threads.count ? &log->threads.items[thread->index] : NULL;
}

void event_log_free(struct event_log *log)
{
	array_for_each (thread, &log->threads)
		spill_array_free(log->spill, &thread->events);
	array_free(&log->threads);
	tracepoints_free(&log->tracepoints);
}
