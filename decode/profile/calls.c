/* Pairs a walk's entries with its exits, and puts the entries of all threads in order. */
#include "decode/profile/calls.h"

#define LEAST_PENDING 64 /* entries that are worth a sort */

struct open_call {
	struct call call; /* with the thread's `off_cpu` at its entry */
	uint64_t gaps;    /* that its thread had met by then */
};

struct thread_calls {
	ARRAY(struct open_call) open; /* the outermost first */
	struct off_cpu off_cpu;
	uint64_t gaps;
};

enum verdict {
	VERDICT_NONE,
	VERDICT_WANTED,
	VERDICT_IGNORED,
};

struct tracker {
	struct call_visitor *visitor;
	const struct sideband *sideband;
	ARRAY(struct thread_calls) threads; /* by index */
	ARRAY(uint8_t) verdicts;            /* by function */
	uint64_t shared_gaps;               /* that may be any thread's */
};

static void free_tracker(struct tracker *tracker)
{
	array_for_each (thread, &tracker->threads)
		array_free(&thread->open);
	array_free(&tracker->threads);
	array_free(&tracker->verdicts);
}

static bool is_wanted(const struct function *function, const char *name)
{
	if (!function->image)
		return false;
	return name ? function_is_named(function, name, strlen(name))
		    : !function->symbol || !function->symbol->is_stub;
}

/* Ends the calls at `depth` and deeper. Without an `exit`, they are cut. */
static struct error *end_calls(struct tracker *tracker, struct thread_calls *thread, uint32_t depth,
			       const struct walk_event *exit)
{
	const struct call_visitor *visitor = tracker->visitor;

	while (thread->open.count && array_last(&thread->open)->call.depth >= depth) {
		struct open_call *open = &thread->open.items[--thread->open.count];
		struct call *call = &open->call;

		call->is_cut = !exit || open->gaps != thread->gaps + tracker->shared_gaps;
		call->instructions = exit ? exit->instructions - call->position : 0;
		call->duration = UNKNOWN_TIME;
		if (exit && exit->time != UNKNOWN_TIME && call->time != UNKNOWN_TIME)
			call->duration =
				unpaused(tracker->sideband, call->thread, call->time, exit->time);
		call->off_cpu = (struct off_cpu){ thread->off_cpu.asleep - call->off_cpu.asleep,
						  thread->off_cpu.waiting - call->off_cpu.waiting,
						  thread->off_cpu.untold - call->off_cpu.untold };
		if (visitor->ended)
			TRY(visitor->ended(visitor->context, call));
	}
	return NULL;
}

static bool has_passed_through(const struct thread_calls *thread, const struct walk_event *entry)
{
	for (size_t i = thread->open.count;
	     i-- > 0 && thread->open.items[i].call.depth == entry->depth;)
		if (thread->open.items[i].call.function == entry->frame.function)
			return true;
	return false;
}

static struct error *take_entry(struct tracker *tracker, struct thread_calls *thread,
				const struct walk_event *entry)
{
	const struct call_visitor *visitor = tracker->visitor;
	const struct function *function = entry->frame.function;

	/* These left by a jump whose target the filters hid. */
	TRY(end_calls(tracker, thread, entry->depth + (entry->frame.passage == PASSAGE_JUMP),
		      NULL));
	TRY_ALLOC(array_extend(&tracker->verdicts, (size_t)function->index + 1));
	uint8_t *verdict = &tracker->verdicts.items[function->index];

	if (*verdict == VERDICT_NONE)
		*verdict = is_wanted(function, visitor->name) ? VERDICT_WANTED : VERDICT_IGNORED;
	if (*verdict == VERDICT_IGNORED || has_passed_through(thread, entry))
		return NULL;
	const struct open_call open = {
		{ function, entry->thread, entry->instructions, entry->time, .depth = entry->depth,
		  .was_running = entry->frame.passage == PASSAGE_UNSEEN,
		  .off_cpu = thread->off_cpu },
		thread->gaps + tracker->shared_gaps,
	};

	TRY_ALLOC(array_push(&thread->open, open));
	return visitor->began ? visitor->began(visitor->context, &open.call) : NULL;
}

static void add_sleep(struct off_cpu *off_cpu, const struct kernel_event *sleep)
{
	if (sleep->duration == UNKNOWN_TIME)
		return;
	uint64_t waiting = sleep->sleep.kind == SLEEP_PREEMPTED
				   ? sleep->duration
				   : MIN(sleep->sleep.wait_for_cpu, sleep->duration);

	off_cpu->waiting += waiting;
	*(sleep->sleep.kind == SLEEP_UNTOLD ? &off_cpu->untold : &off_cpu->asleep) +=
		sleep->duration - waiting;
}

static struct error *take_event(struct tracker *tracker, const struct walk_event *event)
{
	TRY_ALLOC(array_extend(&tracker->threads, (size_t)event->thread->index + 1));
	struct thread_calls *thread = &tracker->threads.items[event->thread->index];

	if (event->kind == WALK_ENTER)
		return take_entry(tracker, thread, event);
	if (event->kind == WALK_EXIT && event->frame.passage != PASSAGE_JUMP)
		return end_calls(tracker, thread, event->depth,
				 event->frame.passage == PASSAGE_UNSEEN ? NULL : event);
	if (event->kind == WALK_ITEM && event->item.kind == ITEM_GAP)
		++*(gap_may_be_anyones(&event->item) ? &tracker->shared_gaps : &thread->gaps);
	else if (event->kind == WALK_KERNEL && event->event->kind == KERNEL_EVENT_SLEEP)
		add_sleep(&thread->off_cpu, event->event);
	return NULL;
}

struct error *visit_calls(struct walk *walk, struct call_visitor *visitor)
{
	CLEANUP(free_tracker)
	struct tracker tracker = { visitor, .sideband = walk_input(walk)->recording->sideband };
	const struct walk_event *event;

	do {
		TRY(walk_next(walk, &event));
		if (event)
			TRY(take_event(&tracker, event));
	} while (event && !visitor->is_done);
	array_for_each (thread, &tracker.threads)
		TRY(end_calls(&tracker, thread, 0, NULL));
	return NULL;
}

/*
 * The walk gives a thread's entries a batch at a time, and the batches of two CPUs overlap in time.
 * So an entry waits until no earlier one can come.
 */
struct pending_call {
	uint64_t time, arrival;
	struct call call;
};

struct numberer {
	struct call_visitor visitor;
	const struct walk *walk;
	bool (*visit)(void *context, const struct call *call);
	void *context;
	ARRAY(struct pending_call) pending;
	ARRAY(uint64_t) last_times; /* by thread, whose own order holds whatever its times say */
	size_t sort_at;
	uint64_t arrivals, numbered;
};

static int by_entry(const void *one, const void *other)
{
	const struct pending_call *a = one, *b = other;

	return COMPARE(a->time, b->time) ?: COMPARE(a->arrival, b->arrival);
}

static void number_up_to(struct numberer *numberer, uint64_t time)
{
	size_t kept = 0;

	array_sort(&numberer->pending, by_entry);
	array_for_each (pending, &numberer->pending) {
		if (pending->time > time) {
			numberer->pending.items[kept++] = *pending;
		} else if (!numberer->visitor.is_done) {
			pending->call.number = ++numberer->numbered;
			numberer->visitor.is_done =
				!numberer->visit(numberer->context, &pending->call);
		}
	}
	numberer->pending.count = kept;
	numberer->sort_at = 2 * kept + LEAST_PENDING;
}

static struct error *hold_entry(void *context, const struct call *call)
{
	struct numberer *numberer = context;

	if (call->was_running)
		return NULL;
	TRY_ALLOC(array_extend(&numberer->last_times, (size_t)call->thread->index + 1));
	uint64_t *time = &numberer->last_times.items[call->thread->index];

	*time = MAX(*time, call->time == UNKNOWN_TIME ? walk_horizon(numberer->walk) : call->time);
	TRY_ALLOC(array_push(&numberer->pending,
			     (struct pending_call){ *time, numberer->arrivals++, *call }));
	if (numberer->pending.count >= numberer->sort_at)
		number_up_to(numberer, walk_horizon(numberer->walk));
	return NULL;
}

struct error *number_calls(struct walk *walk, const char *name,
			   bool (*visit)(void *context, const struct call *call), void *context)
{
	struct numberer numberer = {
		{ name, hold_entry, .context = &numberer }, walk, visit, .context = context
	};
	struct error *error = visit_calls(walk, &numberer.visitor);

	if (!error)
		number_up_to(&numberer, UNKNOWN_TIME);
	array_free(&numberer.pending);
	array_free(&numberer.last_times);
	return error;
}
