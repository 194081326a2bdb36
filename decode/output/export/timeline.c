/* Gathers a bounded timeline from a walk. */
#include "decode/output/export/timeline.h"

#include "common/advice.h"
#include "common/units.h"

#define DEFAULT_MAX_SLICES 500000
#define MAX_EVENT_NESTING 4 /* a sleep in a system call in a gap */
#define RUN_LEAD NS_PER_MS  /* a run begins in the kernel, a little before its trace */

struct open_call {
	uint64_t start, order;
};

/*
 * A viewer drops slices that overlap without nesting. The trace and the sideband have clocks that
 * agree only so well, so each thread's times are nudged until its slices nest in their true order.
 */
struct track {
	ARRAY(struct open_call) calls;
	uint64_t floor;                         /* no slice may start before */
	uint64_t event_ends[MAX_EVENT_NESTING]; /* of those open since the last call or return */
	int event_count;
};

struct gatherer {
	const struct feed *feed;
	const struct job_options *options;
	struct timeline *timeline;
	ARRAY(struct track) tracks; /* by thread index */
	ARRAY(struct slice) stays;  /* by CPU: who was last seen there, if the sideband is silent */
	struct flow_filter filter;  /* for the CPUs' tracks */
	uint64_t order;
	uint64_t max_slices; /* of each list: past it, the longest are kept */
};

/* An outer slice always outranks those inside it, so no call is kept without its caller. */
static bool ranks_below(const struct slice *a, const struct slice *b)
{
	return a->duration != b->duration ? a->duration < b->duration : a->order > b->order;
}

/* Puts `slice` in the heap below `at`, whose own entry is dropped. */
static void sift_down(struct slices *list, size_t at, struct slice slice)
{
	struct slice *heap = list->kept.items;

	for (size_t child; (child = 2 * at + 1) < list->kept.count; at = child) {
		child +=
			child + 1 < list->kept.count && ranks_below(&heap[child + 1], &heap[child]);
		if (!ranks_below(&heap[child], &slice))
			break;
		heap[at] = heap[child];
	}
	heap[at] = slice;
}

static struct error *offer(struct gatherer *gatherer, enum slice_list which,
			   const struct slice *slice)
{
	struct slices *list = &gatherer->timeline->lists[which];

	if (++list->offered <= gatherer->max_slices) {
		TRY_ALLOC(array_push(&list->kept, *slice));
		return NULL;
	}
	if (list->offered == gatherer->max_slices + 1)
		for (size_t at = list->kept.count / 2; at-- > 0;)
			sift_down(list, at, list->kept.items[at]);
	if (ranks_below(&list->kept.items[0], slice))
		sift_down(list, 0, *slice);
	return NULL;
}

static uint64_t time_of(const struct gatherer *gatherer, const struct walk_event *event)
{
	if (gatherer->timeline->counts_instructions)
		return event->instructions;
	return event->time == UNKNOWN_TIME ? gatherer->feed->recording->start : event->time;
}

/* A call or a return comes after the events before it have ended. */
static uint64_t pass_events(struct track *track, uint64_t time)
{
	if (track->event_count)
		time = MAX(time, track->event_ends[0]);
	track->event_count = 0;
	return track->floor = MAX(time, track->floor);
}

static struct error *enter(struct gatherer *gatherer, struct track *track,
			   const struct walk_event *event)
{
	uint64_t start = pass_events(track, time_of(gatherer, event));

	TRY_ALLOC(array_push(&track->calls, (struct open_call){ start, gatherer->order++ }));
	return NULL;
}

static struct error *leave(struct gatherer *gatherer, struct track *track,
			   const struct walk_event *event)
{
	const struct job_options *options = gatherer->options;
	const struct open_call *call = &track->calls.items[--track->calls.count];
	const struct slice slice = {
		.kind = SLICE_CALL,
		.start = call->start,
		.duration = pass_events(track, time_of(gatherer, event)) - call->start,
		.order = call->order,
		.thread = event->thread,
		.function = event->frame.function,
		.instructions = event->frame.instructions,
		.depth = MIN(track->calls.count, UINT16_MAX),
	};

	if (slice.duration < options->min_duration ||
	    (options->max_depth && track->calls.count >= (size_t)options->max_depth))
		return NULL;
	return offer(gatherer, LIST_CALLS, &slice);
}

static void nest_event(struct track *track, struct slice *slice)
{
	uint64_t end = slice->start + MIN(slice->duration, UNKNOWN_TIME - slice->start);

	slice->start = track->floor = MAX(slice->start, track->floor);
	while (track->event_count && track->event_ends[track->event_count - 1] <= slice->start)
		track->event_count--;
	slice->depth = MIN(track->calls.count + track->event_count, UINT16_MAX);
	if (track->event_count)
		end = MIN(end, track->event_ends[track->event_count - 1]);
	if (end < slice->start || track->event_count == MAX_EVENT_NESTING)
		end = slice->start;
	else
		track->event_ends[track->event_count++] = end;
	slice->duration = end - slice->start;
}

static struct error *add_event(struct gatherer *gatherer, struct track *track,
			       const struct walk_event *event)
{
	const struct kernel_event *kernel = event->event;
	struct slice slice = {
		.kind = SLICE_EVENT,
		.start = time_of(gatherer, event),
		.order = gatherer->order++,
		.thread = event->thread,
		.event = kernel,
	};
	/* The calls of a traced kernel fill a system call's time, which leaves room for a mark. */
	bool is_filled =
		gatherer->feed->recording->traces_kernel && kernel->kind != KERNEL_EVENT_SLEEP;

	if (!gatherer->timeline->counts_instructions && !is_filled &&
	    kernel->time != UNKNOWN_TIME) {
		slice.start = kernel->time;
		slice.duration = kernel->end_time - kernel->time;
	}
	nest_event(track, &slice);
	return offer(gatherer, LIST_EVENTS, &slice);
}

static struct error *add_item(struct gatherer *gatherer, struct track *track,
			      const struct walk_event *event)
{
	const struct item *item = &event->item;
	struct slice slice = {
		.start = time_of(gatherer, event),
		.order = gatherer->order++,
		.thread = event->thread,
	};

	if (item->kind == ITEM_GAP) {
		slice.kind = SLICE_GAP;
		slice.reason = item->gap.reason;
		slice.cause = item->gap.cause;
		if (!gatherer->timeline->counts_instructions && item->gap.duration != UNKNOWN_TIME)
			slice.duration = item->gap.duration;
	} else if (item->kind == ITEM_EXCEPTION &&
		   !sideband_counts(gatherer->feed->recording->sideband).samples) {
		/* With no events recorded, this is all that tells of system calls and faults. */
		slice.kind = SLICE_EXCEPTION;
		slice.exception = item->exception.name;
		slice.address = item->exception.address;
	} else {
		return NULL;
	}
	nest_event(track, &slice);
	return offer(gatherer, item->kind == ITEM_GAP ? LIST_GAPS : LIST_EVENTS, &slice);
}

static struct error *end_stay(struct gatherer *gatherer, const struct slice *stay)
{
	return stay->thread ? offer(gatherer, LIST_RUNS, stay) : NULL;
}

/* Without switch records, a thread is taken to stay on a CPU from first to last seen there. */
static struct error *note_stay(struct gatherer *gatherer, const struct walk_event *event)
{
	TRY_ALLOC(array_extend(&gatherer->stays, (size_t)event->cpu + 1));
	struct slice *stay = &gatherer->stays.items[event->cpu];
	uint64_t time = MAX(event->time, stay->start + stay->duration);

	if (stay->thread == event->thread) {
		stay->duration = time - stay->start;
		return NULL;
	}
	array_for_each (other, &gatherer->stays) {
		if (other == stay || other->thread == event->thread) {
			TRY(end_stay(gatherer, other));
			other->thread = NULL;
		}
	}
	*stay = (struct slice){ .kind = SLICE_RUN,
				.start = time,
				.order = gatherer->order++,
				.thread = event->thread,
				.cpu = (int16_t)event->cpu };
	return NULL;
}

static struct error *add_walk_event(struct gatherer *gatherer, const struct walk_event *event)
{
	TRY_ALLOC(array_extend(&gatherer->tracks, (size_t)event->thread->index + 1));
	struct track *track = &gatherer->tracks.items[event->thread->index];

	if (!sideband_counts(gatherer->feed->recording->sideband).runs &&
	    event->time != UNKNOWN_TIME && !gatherer->timeline->counts_instructions &&
	    event->cpu >= 0 && event->cpu < MAX_CPUS)
		TRY(note_stay(gatherer, event));
	if (event->kind != WALK_KERNEL &&
	    (event->time != UNKNOWN_TIME || gatherer->timeline->counts_instructions))
		gatherer->timeline->start =
			MIN(gatherer->timeline->start, time_of(gatherer, event));
	switch (event->kind) {
	case WALK_ENTER:
		return enter(gatherer, track, event);
	case WALK_EXIT:
		return leave(gatherer, track, event);
	case WALK_KERNEL:
		return add_event(gatherer, track, event);
	case WALK_ITEM:
		return add_item(gatherer, track, event);
	default:
		return NULL;
	}
}

static bool shows_cpu(const struct flow_filter *filter, int cpu)
{
	return cpu != UNKNOWN_ID &&
	       (!cpu_list_count(&filter->cpus) || cpu_list_has(&filter->cpus, cpu));
}

/* The switches were recorded while the recorder got ready too, which is left out. */
static struct error *add_runs(struct gatherer *gatherer)
{
	const struct flow_filter *filter = &gatherer->filter;
	struct timeline *timeline = gatherer->timeline;
	uint64_t earliest =
		MAX(filter->start_time, timeline->start - MIN(timeline->start, RUN_LEAD));

	array_for_each (stay, &gatherer->stays)
		TRY(end_stay(gatherer, stay));
	for_each_nth (run, sideband_nth_run, gatherer->feed->recording->sideband) {
		uint64_t start = MAX(run->start, earliest);
		uint64_t end = filter->end_time ? MIN(run->end, filter->end_time) : run->end;
		bool selected = flow_selects_thread(gatherer->feed->flow, run->thread);
		const struct slice slice = {
			.kind = SLICE_RUN,
			.start = start,
			.duration = end - start,
			.order = gatherer->order++,
			.thread = selected ? run->thread : NULL,
			.cpu = (int16_t)run->cpu,
		};

		if (start < end && (selected || !run->thread->is_recorder) &&
		    shows_cpu(filter, run->cpu))
			TRY(offer(gatherer, LIST_RUNS, &slice));
	}
	array_for_each (known, &gatherer->feed->recording->cpus)
		if (shows_cpu(filter, known->cpu))
			cpu_list_add(&timeline->cpus, known->cpu);
	array_for_each (run, &timeline->lists[LIST_RUNS].kept)
		cpu_list_add(&timeline->cpus, run->cpu);
	return NULL;
}

static struct error *walk_all(struct gatherer *gatherer, const struct job *job)
{
	for (;;) {
		const struct walk_event *event;

		TRY(walk_next(job->walk, &event));
		if (!event)
			break;
		TRY(add_walk_event(gatherer, event));
	}
	if (gatherer->timeline->start == UNKNOWN_TIME)
		gatherer->timeline->start = job->recording->start;
	if (job->call.function && job->call_time != UNKNOWN_TIME) {
		struct flow_filter *filter = &gatherer->filter;

		filter->start_time = MAX(filter->start_time, job->call_time);
		filter->end_time = MIN(filter->end_time ?: UNKNOWN_TIME, walk_call_end(job->walk));
	}
	return gatherer->timeline->counts_instructions ? NULL : add_runs(gatherer);
}

static int compare_order(const void *a, const void *b)
{
	return COMPARE(((const struct slice *)a)->order, ((const struct slice *)b)->order);
}

static struct error *finish_list(struct timeline *timeline, enum slice_list which,
				 struct notes *notes)
{
	static const char *const names[] = { "calls", "events", "gaps", "stays on CPUs" };
	struct slices *list = &timeline->lists[which];
	uint64_t shortest = list->kept.count ? list->kept.items[0].duration : 0;

	array_sort(&list->kept, compare_order);
	if (list->offered == list->kept.count)
		return NULL;
	bool counts = timeline->counts_instructions;

	return notes_add(
		notes, "the timeline keeps the %s longest of %s %s, down to %s%s; for the rest, %s",
		format_count(list->kept.count).text, format_count(list->offered).text, names[which],
		counts ? format_count(shortest).text : format_duration(shortest).text,
		counts ? " instructions" : "",
		counts ? ADVICE_FEWER_SLICES : ADVICE_FEWER_TIMED_SLICES);
}

struct error *timeline_gather(struct job *job, struct timeline *timeline)
{
	struct gatherer gatherer = { &job->feed, &job->options, timeline,
				     .filter = job->options.filter,
				     .max_slices = job->options.max_slices ?: DEFAULT_MAX_SLICES };
	struct notes *notes = &job->notes;

	*timeline = (struct timeline){ .start = UNKNOWN_TIME,
				       .counts_instructions =
					       !clock_tells_time(flow_clock(job->feed.flow)) };
	struct error *error = walk_all(&gatherer, job);

	array_for_each (track, &gatherer.tracks)
		array_free(&track->calls);
	array_free(&gatherer.tracks);
	array_free(&gatherer.stays);
	TRY(error);
	if (timeline->counts_instructions)
		TRY(notes_add(notes,
			      "the trace has no times, so the timeline counts instructions: "
			      "1 ns stands for one, each thread starts at 0, and there are no "
			      "CPU tracks"));
	for (enum slice_list which = 0; which < LIST_COUNT; which++)
		TRY(finish_list(timeline, which, notes));
	return NULL;
}

struct error *timeline_visit(const struct timeline *timeline,
			     struct error *(*visit)(void *context, const struct slice *),
			     void *context)
{
	size_t done[LIST_COUNT] = { 0 };

	for (;;) {
		const struct slice *first = NULL;
		int from = 0;

		for (int which = 0; which < LIST_COUNT; which++) {
			const struct slices *list = &timeline->lists[which];

			if (done[which] < list->kept.count &&
			    (!first || list->kept.items[done[which]].order < first->order))
				first = &list->kept.items[done[from = which]];
		}
		if (!first)
			return NULL;
		done[from]++;
		TRY(visit(context, first));
	}
}

void timeline_free(struct timeline *timeline)
{
	for (enum slice_list which = 0; which < LIST_COUNT; which++)
		array_free(&timeline->lists[which].kept);
}
