/* Reads the flow's items, hands each to its part of the walk, and serves the queued moments. */
#include "common/units.h"
#include "decode/walk/walk_state.h"

/* A tree this large is harvested. One batch cannot take it from here to its limit. */
#define RIPE_TREE_NODES (MAX_TREE_NODES / 2)

static struct error *prepare(struct walk *walk)
{
	const struct recording *recording = walk->input.recording;

	walk->switches = switches_of(walk->options.switch_on, walk->options.switch_off);
	walk->store.observer = walk_observer(walk);
	walk->blocks.blocks = flow_blocks(walk->input.flow);
	TRY(functions_init(&walk->store.functions, walk->input.code, walk->options.inlines));
	TRY_ALLOC(array_extend(&walk->trace_turned_on, recording->sources.count));
	/* Even a walk that shows no events needs their call chains, and may be switched by them. */
	if (walk->options.wants & WANT_KERNEL || sideband_counts(recording->sideband).samples ||
	    switches_are_given(&walk->switches))
		TRY(event_log_build(&walk->log, recording, &walk->notes));
	walk->match_rules = walk_match_rules(walk);
	return NULL;
}

struct error *walk_open(const struct feed *feed, const struct walk_options *options,
			struct walk **opened)
{
	struct walk *walk = calloc(1, sizeof *walk);

	TRY_ALLOC(walk);
	walk->input = *feed;
	walk->options = *options;
	struct error *error = prepare(walk);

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
	array_for_each (runner, &walk->runners)
		free_runner(*runner);
	array_free(&walk->runners);
	array_free(&walk->trace_turned_on);
	array_free(&walk->batch.turns);
	array_free(&walk->queue);
	event_log_free(&walk->log);
	block_table_free(&walk->blocks);
	call_tree_free(&walk->store.tree);
	functions_free(&walk->store.functions);
	notes_free(&walk->notes);
	free(walk);
}

/* A Trace On comes before the trace says which thread it is for, so it is kept by source. */
static struct error *take_trace_on(struct walk *walk, const struct item *item, uint64_t last_seen)
{
	if ((size_t)item->source >= walk->trace_turned_on.count)
		return NULL;
	bool *turned_on = &walk->trace_turned_on.items[item->source];

	if (item->kind == ITEM_TRACE_ON) {
		*turned_on = true;
	} else if (*turned_on && (item->kind == ITEM_RANGES || item->kind == ITEM_EXCEPTION)) {
		*turned_on = false;
		return take_skip(walk, last_seen);
	}
	return NULL;
}

static struct error *take_item(struct walk *walk, const struct item *item)
{
	TRY(turn_to_thread(walk, item->thread, item->time));
	struct runner *runner = walk->runner;
	uint64_t last_seen = runner->time;

	if (item->kind == ITEM_RANGES || item->kind == ITEM_EXCEPTION || item->kind == ITEM_GAP) {
		if (runner->passes_filters != item->selected) {
			runner->passes_filters = item->selected;
			TRY(show_frames(walk));
		}
		runner->source = item->source;
		runner->cpu = item->cpu;
		if (item->time != UNKNOWN_TIME)
			runner->time = item->time;
	}
	TRY(take_trace_on(walk, item, last_seen));
	if (item->kind == ITEM_RANGES)
		return start_ranges(walk, item);
	if (item->kind == ITEM_EXCEPTION)
		TRY(take_exception(walk, item));
	else if (item->kind == ITEM_GAP)
		TRY(take_gap(walk, item));
	TRY(queue_item(walk, WALK_ITEM, item));
	return item->kind == ITEM_GAP ? deliver_inside_gap(walk, item) : NULL;
}

/* Threads that never ran in the trace may still have events. The idle task comes last. */
static struct error *finish_next_thread(struct walk *walk)
{
	const struct sideband *sideband = walk->input.recording->sideband;
	size_t index = walk->finished_threads++;
	const struct thread *thread = sideband_nth_thread(sideband, index);

	if (index >= MAX(walk->runners.count, sideband_counts(sideband).threads)) {
		walk->has_ended = true;
		walk->log.idle.index = index; /* past the flow's stand-ins */
		thread = walk->log.threads.count ? &walk->log.idle : NULL;
	}
	const struct thread_log *own = thread ? event_log_of(&walk->log, thread) : NULL;

	if (own && own->events.count)
		TRY(turn_to_thread(walk, thread, UNKNOWN_TIME));
	else
		walk->runner = index < walk->runners.count ? walk->runners.items[index] : NULL;
	return walk->runner ? finish_runner(walk) : NULL;
}

static struct error *advance(struct walk *walk)
{
	const struct item *item;

	if (walk->ranges)
		return continue_ranges(walk);
	if (walk->input_ended)
		return finish_next_thread(walk);
	TRY(feed_next(&walk->input, &item));
	walk->input_ended = !item;
	return item ? take_item(walk, item) : NULL;
}

struct error *walk_next(struct walk *walk, const struct walk_event **moment)
{
	if (walk->queue_next == walk->queue.count) {
		walk->queue_next = walk->queue.count = 0;
		while (!walk->queue.count && !walk->has_ended)
			TRY(advance(walk));
	}
	*moment = walk->queue.count ? &walk->queue.items[walk->queue_next++] : NULL;
	return NULL;
}

static struct error *next_of_walk(const struct feed *feed, const struct item **item)
{
	const struct walk_event *moment;

	TRY(walk_next(feed->stage, &moment));
	*item = moment ? &moment->item : NULL;
	return NULL;
}

struct feed walk_as_feed(struct walk *walk)
{
	struct feed feed = walk->input;

	feed.next = next_of_walk;
	feed.stage = walk;
	return feed;
}

static struct error *replant_runners(struct walk *walk, const struct call_tree *old)
{
	array_for_each (each, &walk->runners) {
		struct runner *runner = *each;

		if (!runner)
			continue;
		TRY(stack_replant(&runner->stack, old));
		runner->visit.stack = runner->events.previous.stack = stack_node(&runner->stack);
		array_for_each (point, &runner->fork_points)
			array_for_each (frame, &point->frames)
				TRY(call_tree_private_child(&walk->store.tree, NO_STACK,
							    old->nodes.items[frame->node].function,
							    &frame->node));
	}
	return NULL;
}

static struct error *start_new_tree(struct walk *walk)
{
	struct call_tree old = walk->store.tree;

	walk->store.tree = (struct call_tree){ 0 };
	memset(walk->known_calls, 0, sizeof walk->known_calls);
	struct error *error = replant_runners(walk, &old);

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
		walk->queue.count = 0;
		if (unlikely(walk->store.tree.nodes.count >= ripe)) {
			TRY(harvest(context, &walk->store.tree));
			TRY(start_new_tree(walk));
			/* The open frames alone may fill much of it. */
			ripe = RIPE_TREE_NODES + walk->store.tree.nodes.count;
		}
	}
	return harvest(context, &walk->store.tree);
}

const struct call_tree *walk_tree(const struct walk *walk)
{
	return &walk->store.tree;
}

const struct feed *walk_input(const struct walk *walk)
{
	return &walk->input;
}

bool walk_tells_time(const struct walk *walk)
{
	enum clock_method method = flow_clock(walk->input.flow)->method;

	return method == CLOCK_METHOD_EXACT || method == CLOCK_METHOD_FITTED;
}

struct error *walk_require_times(const struct walk *walk)
{
	if (walk_tells_time(walk))
		return NULL;
	return error_hint(
		error_new("this trace has no times: %s", flow_clock(walk->input.flow)->description),
		"'cstrace record' takes timestamps by default");
}

bool walk_has(const struct walk *walk, enum kernel_event_kind kind)
{
	return walk->log.has[kind];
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
	return error_hint(error, "record them with: cstrace record --events %s",
			  needs[kind].events);
}

struct error *walk_take_notes(struct walk *walk, struct notes *notes)
{
	array_for_each (line, &walk->notes.lines)
		TRY(notes_add(notes, "%s", *line));
	if (walk->unplaced_events)
		TRY(notes_add(
			notes,
			"%s of the kernel's %s events happened outside the trace: only a call chain gives those a stack",
			format_count(walk->unplaced_events).text, format_count(walk->events).text));
	if (walk->store.too_deep)
		TRY(notes_add(
			notes,
			"stacks deeper than %d frames go on as [truncated] and their innermost function",
			MAX_TREE_DEPTH));
	if (walk->store.too_many)
		TRY(notes_add(
			notes,
			"after %s different stacks, new ones show as [truncated] and their innermost function; narrow with --tid or --time",
			format_count(MAX_TREE_NODES).text));
	return walk->has_ended ? switches_take_notes(&walk->switches, notes) : NULL;
}
