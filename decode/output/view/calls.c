/*
 * The calls view: each thread's calls, indented, with the kernel's events in place.
 *
 * This file chooses the lines. An entry is held back until something happens inside it, so
 * that a leaf takes one line, and a stub, an empty inlined frame or a short call takes none.
 */
#include "decode/output/view/frame_filter.h"
#include "decode/output/view/last.h"

struct thread_calls {
	ARRAY(struct walk_event) held; /* the innermost entries, not written yet */
	bool came_through_stub;        /* the last exit was a stub's jump */
	bool holds_exception;          /* until it is known whether an event says more of it */
	struct walk_event exception;
};

struct calls {
	const struct job_options *options;
	struct listing listing;
	ARRAY(struct thread_calls) threads; /* by index */
	struct endings endings;
	struct frame_filter filter;
};

static struct error *put_line(struct calls *calls, const struct call_line *line)
{
	return calls->options->last ? endings_add(&calls->endings, line)
				    : write_call_line(&calls->listing, line);
}

static struct error *put_event(struct calls *calls, const struct walk_event *event)
{
	return put_line(calls, &(struct call_line){ .event = *event });
}

static struct error *release_entries(struct calls *calls, struct thread_calls *thread)
{
	array_for_each (entry, &thread->held)
		TRY(put_event(calls, entry));
	thread->held.count = 0;
	return NULL;
}

static bool tells_of(const struct walk_event *next, const struct exception *exception)
{
	if (!next || next->kind != WALK_KERNEL)
		return false;
	if (exception->type == EXCEPTION_CALL)
		return next->event->kind == KERNEL_EVENT_SYSCALL;
	return next->event->kind == KERNEL_EVENT_FAULT &&
	       next->event->sample->ip == exception->address;
}

static struct error *release_exception(struct calls *calls, struct thread_calls *thread,
				       const struct walk_event *next)
{
	bool is_needed =
		thread->holds_exception && !tells_of(next, &thread->exception.item.exception);

	thread->holds_exception = false;
	return is_needed ? put_event(calls, &thread->exception) : NULL;
}

static struct error *take_entry(struct calls *calls, struct thread_calls *thread,
				const struct walk_event *entry)
{
	const struct function *function = entry->frame.function;

	if (!calls->options->min_duration && function->kind != FUNCTION_INLINED &&
	    entry->frame.passage != PASSAGE_UNSEEN)
		TRY(release_entries(calls, thread));
	TRY_ALLOC(array_push(&thread->held, *entry));
	if (thread->came_through_stub)
		array_last(&thread->held)->frame.passage = PASSAGE_CALL;
	thread->came_through_stub = false;
	return NULL;
}

static bool is_too_short(const struct calls *calls, const struct walk_event *exit)
{
	return calls->options->min_duration &&
	       (exit->frame.duration == UNKNOWN_TIME ||
		exit->frame.duration < calls->options->min_duration);
}

static struct error *take_exit(struct calls *calls, struct thread_calls *thread,
			       const struct walk_event *exit)
{
	const struct function *function = exit->frame.function;
	bool is_unseen = exit->frame.passage == PASSAGE_UNSEEN;
	struct call_line line = { .event = *exit };

	if (thread->held.count) {
		const struct walk_event *entry = array_last(&thread->held);
		bool is_stub = function->symbol && function->symbol->is_stub &&
			       exit->frame.passage == PASSAGE_JUMP;

		/* The callers that a stack copy reveals at the very end. */
		bool is_only_known = is_unseen && entry->frame.passage == PASSAGE_UNSEEN &&
				     !exit->frame.instructions;

		if (is_stub || is_only_known || function->kind == FUNCTION_INLINED ||
		    is_too_short(calls, exit)) {
			thread->came_through_stub = is_stub && entry->frame.passage == PASSAGE_CALL;
			thread->held.count--;
			return NULL;
		}
		line = (struct call_line){ *exit, !is_unseen, entry->frame.passage,
					   .entered_at = entry->time };
		thread->held.count -= line.is_whole_call;
		TRY(release_entries(calls, thread));
	}
	/* A call that was not seen to end gets no brace. */
	if (is_unseen && (!calls->options->json || calls->options->last))
		return NULL;
	return put_line(calls, &line);
}

static struct error *take_other(struct calls *calls, struct thread_calls *thread,
				const struct walk_event *event)
{
	bool is_exception = event->kind == WALK_ITEM && event->item.kind == ITEM_EXCEPTION;

	if (is_exception && calls->options->min_duration)
		return NULL;
	TRY(release_entries(calls, thread));
	if (!is_exception || calls->options->json)
		return put_event(calls, event);
	thread->exception = *event;
	thread->holds_exception = true;
	return NULL;
}

static struct error *show_event(void *context, const struct walk_event *event)
{
	struct calls *calls = context;

	TRY_ALLOC(array_extend(&calls->threads, event->thread->index + 1));
	struct thread_calls *thread = &calls->threads.items[event->thread->index];

	TRY(release_exception(calls, thread, event));
	if (event->kind == WALK_ENTER)
		return take_entry(calls, thread, event);
	return event->kind == WALK_EXIT ? take_exit(calls, thread, event)
					: take_other(calls, thread, event);
}

static struct error *take_event(struct calls *calls, const struct walk_event *event)
{
	if (event->kind == WALK_ITEM && !item_breaks_flow(&event->item))
		return NULL;
	if (calls->options->last)
		TRY(endings_note(&calls->endings, event));
	return frame_filter_take(&calls->filter, event);
}

static struct error *write_endings(struct calls *calls)
{
	endings_sort(&calls->endings, calls->listing.feed->recording);
	array_for_each (ending, &calls->endings.threads) {
		if (ending > calls->endings.threads.items && !calls->options->json)
			putc('\n', calls->listing.out);
		for (size_t i = 0; i < ending->ring.count; i++)
			TRY(write_call_line(&calls->listing, ending_line(ending, i)));
		TRY(write_backtrace(&calls->listing, &ending->backtrace));
	}
	return write_signals(&calls->listing);
}

static struct error *take_events(struct calls *calls, struct walk *walk)
{
	const struct walk_event *event;

	TRY(walk_next(walk, &event));
	while (event) {
		TRY(take_event(calls, event));
		TRY(walk_next(walk, &event));
	}
	TRY(frame_filter_finish(&calls->filter));
	array_for_each (thread, &calls->threads)
		TRY(release_exception(calls, thread, NULL));
	return calls->options->last ? write_endings(calls) : NULL;
}

static struct error *write_calls(struct job *job)
{
	const struct job_options *options = &job->options;
	struct walk *walk = job->walk;
	struct calls calls = { options, .endings.limit = options->last,
			       .filter = { job, show_event, .context = &calls } };
	struct error *error = listing_open(&calls.listing, job);

	if (!error && options->min_duration)
		error = walk_require_times(walk);
	if (!error)
		error = take_events(&calls, walk);
	array_for_each (thread, &calls.threads)
		array_free(&thread->held);
	frame_filter_free(&calls.filter);
	endings_free(&calls.endings);
	array_free(&calls.threads);
	return listing_close(&calls.listing, error);
}

const struct output calls_view = {
	.name = "calls",
	.help = "each thread's calls, indented, with their durations",
	.takes = TAKES_LAST | TAKES_MIN_DURATION | TAKES_FRAME_FILTERS,
	.needs = { STAGE_WALK, .wants = WANT_CALLS | WANT_ITEMS | WANT_KERNEL, .inlines = true },
	.write = write_calls,
};
