/* Reads the flow's items, hands each to the part that follows it, and serves the queued events. */
#include "decode/walk/walk.h"

#include "common/advice.h"
#include "common/units.h"
#include "decode/stack/runtimes.h"
#include "decode/walk/state.h"

/* A tree this large is harvested. One batch cannot take it from here to its limit. */
#define RIPE_TREE_NODES (MAX_TREE_NODES / 2)

static struct error *prepare(struct walk *walk, const struct walk_options *options)
{
	const struct recording *recording = walk->input.recording;

	walk->tasks = (struct task_context){ recording->sideband, options->wants,
					     selection_of(options->switch_on, options->switch_off),
					     .call = { options->call, .end_time = UNKNOWN_TIME },
					     .store.observer = task_observer };
	walk->visits = (struct visits){ &walk->input, options->filter,
					.min_duration = options->min_duration };
	walk->threads = (struct threads){ &walk->tasks, .visits = &walk->visits };
	TRY(functions_init(&walk->tasks.store.functions, walk->input.code, options->inlines));
	walk->tasks.store.is_filtered = recording->filters.count;
	walk->tasks.store.functions.recognise = runtimes_recognise;
	TRY_ALLOC(array_extend(&walk->trace_is_on, recording->sources.count));
	/* Even a walk that shows no events needs their call chains, and may be selected by them. */
	TRY(visits_init(&walk->visits,
			options->wants & WANT_KERNEL ||
				sideband_counts(recording->sideband).samples ||
				selection_is_given(&walk->tasks.selection),
			&walk->notes));
	return ranges_init(&walk->ranges, &walk->threads);
}

struct error *walk_open(const struct feed *feed, const struct walk_options *options,
			struct walk **opened)
{
	struct walk *walk = calloc(1, sizeof *walk);

	TRY_ALLOC(walk);
	walk->input = *feed;
	struct error *error = prepare(walk, options);

	if (error)
		walk_close(walk);
	else
		*opened = walk;
	return error;
}

void walk_close(struct walk *walk)
{
	if (!walk)
		return;
	ranges_free(&walk->ranges);
	threads_free(&walk->threads);
	array_free(&walk->trace_is_on);
	spill_array_free(sideband_spill(walk->input.recording->sideband), &walk->tasks.queue);
	event_log_free(&walk->visits.log);
	unwinder_free(&walk->tasks.unwinder);
	runtimes_free(&walk->tasks.store);
	call_tree_free(&walk->tasks.store.tree);
	functions_free(&walk->tasks.store.functions);
	notes_free(&walk->notes);
	free(walk);
}

/* A Trace On comes before the trace says which thread it is for, so it is kept by source. */
static struct error *take_trace_on(struct walk *walk, struct task *task, const struct item *item,
				   uint64_t last_seen)
{
	if ((size_t)item->source >= walk->trace_is_on.count)
		return NULL;
	bool *came_on = &walk->trace_is_on.items[item->source];

	if (item->kind == ITEM_TRACE_ON) {
		*came_on = true;
	} else if (*came_on && (item->kind == ITEM_RANGES || item->kind == ITEM_EXCEPTION)) {
		*came_on = false;
		return visits_skip(task, last_seen);
	}
	return NULL;
}

/* A gap without a time passes every filter on time. */
static void note_reach(struct task *task, const struct item *item)
{
	if (item->time != UNKNOWN_TIME)
		span_join(&task->reach, (struct time_span){ item->time, item->time });
	else if (item->kind == ITEM_GAP)
		task->reach = (struct time_span){ 0, UNKNOWN_TIME };
}

static void count_steps(struct walk *walk, struct task *task, const struct item *item)
{
	struct thread_counts *counts = &task->counts;

	counts->changes++;
	if (!counts->end_step)
		counts->first_step = walk->steps;
	counts->ranges += item->kind == ITEM_RANGES ? item->ranges.count : 0;
	counts->end_step = walk->steps += item->kind == ITEM_RANGES ? item->ranges.count : 1;
}

static struct error *take_item(struct walk *walk, const struct item *item)
{
	struct task *task;

	TRY(threads_task(&walk->threads, item->thread, item->time, &task));
	uint64_t last_seen = task->time;

	if (walk->tasks.wants & WANT_POSITIONS)
		note_reach(task, item);
	if (item->kind == ITEM_RANGES || item->kind == ITEM_EXCEPTION || item->kind == ITEM_GAP) {
		count_steps(walk, task, item);
		if (task->passes_filters != item->selected) {
			task->passes_filters = item->selected;
			TRY(task_show_frames(task));
		}
		task->source = item->source;
		task->cpu = item->cpu;
		if (item->time != UNKNOWN_TIME)
			task->time = item->time;
	}
	TRY(take_trace_on(walk, task, item, last_seen));
	if (item->kind == ITEM_RANGES && item->time != UNKNOWN_TIME)
		walk->horizon = MAX(walk->horizon, item->time);
	if (item->kind == ITEM_GAP && walk->tasks.call.task)
		walk->tasks.call.is_cut |=
			walk->tasks.call.task == task || gap_may_be_anyones(item);
	if (item->kind == ITEM_RANGES)
		return ranges_start(&walk->ranges, task, item);
	if (item->kind == ITEM_EXCEPTION)
		return threads_take_exception(&walk->threads, task, item);
	if (item->kind == ITEM_GAP)
		return threads_take_gap(&walk->threads, task, item);
	return task_queue_item(task, WALK_ITEM, item);
}

/* Threads that never ran in the trace may still have events. The idle task comes last. */
static struct error *finish_next_thread(struct walk *walk)
{
	const struct sideband *sideband = walk->input.recording->sideband;
	size_t index = walk->finished_threads++;
	const struct thread *thread = sideband_nth_thread(sideband, index);

	if (index >= MAX(walk->threads.lives.count, sideband_counts(sideband).threads)) {
		walk->has_ended = true;
		walk->visits.log.idle.index = index; /* past the flow's placeholders */
		thread = walk->visits.log.threads.count ? &walk->visits.log.idle : NULL;
	}
	const struct thread_log *own = thread ? event_log_of(&walk->visits.log, thread) : NULL;
	struct task *task = threads_find(&walk->threads, index);

	if (own && own->events.count)
		TRY(threads_task(&walk->threads, thread, UNKNOWN_TIME, &task));
	return task ? threads_finish(&walk->threads, task) : NULL;
}

static struct error *advance(struct walk *walk)
{
	const struct item *item;

	if (walk->ranges.item)
		return ranges_continue(&walk->ranges);
	if (walk->input_ended || walk->tasks.call.is_over)
		return finish_next_thread(walk);
	TRY(feed_next(&walk->input, &item));
	walk->input_ended = !item;
	return item ? take_item(walk, item) : NULL;
}

struct error *walk_next(struct walk *walk, const struct walk_event **event)
{
	if (walk->queue_next == walk->tasks.queue.count) {
		walk->queue_next = walk->tasks.queue.count = 0;
		while (!walk->tasks.queue.count && !walk->has_ended)
			TRY(advance(walk));
	}
	*event = walk->tasks.queue.count ? &walk->tasks.queue.items[walk->queue_next++] : NULL;
	return NULL;
}

static struct error *next_of_walk(const struct feed *feed, const struct item **item)
{
	const struct walk_event *event;

	TRY(walk_next(feed->stage, &event));
	*item = event ? &event->item : NULL;
	return NULL;
}

struct feed walk_as_feed(struct walk *walk)
{
	struct feed feed = walk->input;

	feed.next = next_of_walk;
	feed.stage = walk;
	return feed;
}

static struct error *start_new_tree(struct walk *walk)
{
	struct call_tree old = walk->tasks.store.tree;

	walk->tasks.store.tree = (struct call_tree){ 0 };
	memset(walk->ranges.tally.known_calls, 0, sizeof walk->ranges.tally.known_calls);
	struct error *error = threads_replant(&walk->threads, &old);

	call_tree_free(&old);
	return error;
}

struct error *walk_harvest(struct walk *walk,
			   struct error *(*harvest)(void *context, const struct call_tree *),
			   void *context)
{
	size_t ripe = RIPE_TREE_NODES;

	while (!walk->has_ended) {
		TRY(advance(walk));
		walk->tasks.queue.count = 0;
		if (unlikely(walk->tasks.store.tree.nodes.count >= ripe)) {
			TRY(harvest(context, &walk->tasks.store.tree));
			TRY(start_new_tree(walk));
			/* The open frames alone may fill much of it. */
			ripe = RIPE_TREE_NODES + walk->tasks.store.tree.nodes.count;
		}
	}
	return harvest(context, &walk->tasks.store.tree);
}

const struct call_tree *walk_tree(const struct walk *walk)
{
	return &walk->tasks.store.tree;
}

struct thread_sums walk_thread_sums(const struct walk *walk, size_t index)
{
	const struct task *task = threads_find(&walk->threads, index);

	return task ? task->sums : (struct thread_sums){ 0 };
}

size_t walk_thread_count(const struct walk *walk)
{
	return walk->threads.lives.count;
}

uint64_t walk_horizon(const struct walk *walk)
{
	return walk->horizon;
}

bool walk_call_is_whole(const struct walk *walk)
{
	return walk->tasks.call.is_over && !walk->tasks.call.is_cut;
}

uint64_t walk_call_end(const struct walk *walk)
{
	return walk->tasks.call.end_time;
}

const struct feed *walk_input(const struct walk *walk)
{
	return &walk->input;
}

bool walk_tells_time(const struct walk *walk)
{
	return clock_tells_time(flow_clock(walk->input.flow));
}

struct error *walk_require_times(const struct walk *walk)
{
	if (walk_tells_time(walk))
		return NULL;
	return error_hint(
		error_new("this trace has no times: %s", flow_clock(walk->input.flow)->description),
		"%s", flow_clock(walk->input.flow)->fix);
}

bool walk_has(const struct walk *walk, enum kernel_event_kind kind)
{
	return walk->visits.log.has[kind];
}

struct error *walk_require(const struct walk *walk, enum kernel_event_kind kind)
{
	static const struct {
		const char *what, *events;
	} needs[KERNEL_EVENT_KIND_COUNT] = {
		[KERNEL_EVENT_SYSCALL] = { "system calls", "syscalls" },
		[KERNEL_EVENT_FAULT] = { "page faults", "faults" },
		[KERNEL_EVENT_SLEEP] = { "timed context switches", "sched" },
		[KERNEL_EVENT_TRACEPOINT] = { "tracepoints", "GROUP:NAME" },
	};

	if (walk_has(walk, kind) || !needs[kind].what)
		return NULL;
	struct error *error =
		error_new("%s holds no %s", walk->input.recording->path, needs[kind].what);

	array_for_each (line, &walk->notes.lines)
		error = error_hint(error, "%s", *line);
	return error_hint(error, ADVICE_RECORD_EVENTS, needs[kind].events);
}

struct error *walk_take_notes(struct walk *walk, struct notes *notes)
{
	array_for_each (line, &walk->notes.lines)
		TRY(notes_add(notes, "%s", *line));
	if (walk->visits.unplaced_events)
		TRY(notes_add(
			notes,
			"%s of the kernel's %s events happened outside the trace: only a call chain gives those a stack",
			format_count(walk->visits.unplaced_events).text,
			format_count(walk->visits.events).text));
	if (walk->tasks.store.too_deep)
		TRY(notes_add(
			notes,
			"stacks deeper than %d frames go on as [truncated] and their innermost function",
			MAX_TREE_DEPTH));
	if (walk->tasks.store.too_many)
		TRY(notes_add(
			notes,
			"after %s different stacks, new ones show as [truncated] and their innermost function; " ADVICE_FEWER_STACKS,
			format_count(MAX_TREE_NODES).text));
	return walk->has_ended ? selection_take_notes(&walk->tasks.selection, notes) : NULL;
}
