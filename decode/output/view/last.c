/* Keeps a ring of lines for each thread, and plays those of ranges back to a view. */
#include "decode/output/view/last.h"

struct error *endings_note(struct endings *endings, const struct walk_event *event)
{
	TRY_ALLOC(array_extend(&endings->threads, (size_t)event->thread->index + 1));
	struct thread_ending *ending = &endings->threads.items[event->thread->index];

	if (event->kind == WALK_EXIT && event->frame.passage == PASSAGE_UNSEEN) {
		TRY_ALLOC(array_push(&ending->backtrace.exits, *event));
		return NULL;
	}
	if (event->kind == WALK_ENTER) {
		ending->backtrace.exits.count = 0;
		ending->backtrace.is_before_gap = false;
	}
	if (event->kind == WALK_ITEM && event->item.kind == ITEM_GAP &&
	    ending->backtrace.exits.count)
		ending->backtrace.is_before_gap = true;
	/* Events come late, and some of the flow's items are about no thread in particular. */
	if (event->kind != WALK_KERNEL &&
	    (event->kind != WALK_ITEM || event->item.kind == ITEM_EXCEPTION))
		ending->last_seen = ++endings->events;
	return NULL;
}

struct error *endings_add(struct endings *endings, const struct call_line *line)
{
	struct thread_ending *ending = &endings->threads.items[line->event.thread->index];

	if (ending->ring.count < endings->limit)
		TRY_ALLOC(array_extend(&ending->ring, ending->ring.count + 1));
	ending->ring.items[ending->lines++ % endings->limit] = *line;
	return NULL;
}

static void free_ending(struct thread_ending *ending)
{
	array_free(&ending->ring);
	array_free(&ending->backtrace.exits);
}

static int by_last_seen(const void *one, const void *other)
{
	const struct thread_ending *a = one, *b = other;

	return COMPARE(a->last_seen, b->last_seen);
}

void endings_sort(struct endings *endings, const struct recording *recording)
{
	size_t kept = 0;

	array_for_each (signal, &recording->stacks.signals) {
		const struct thread *thread =
			sideband_thread(recording->sideband, signal->tid, signal->time);

		if (thread && thread->index < endings->threads.count)
			endings->threads.items[thread->index].last_seen = ++endings->events;
	}
	array_for_each (ending, &endings->threads) {
		if (ending->last_seen && ending->lines)
			endings->threads.items[kept++] = *ending;
		else
			free_ending(ending);
	}
	endings->threads.count = kept;
	array_sort(&endings->threads, by_last_seen);
}

struct error *write_signals(struct listing *listing)
{
	array_for_each (signal, &listing->feed->recording->stacks.signals)
		TRY(write_signal(listing, signal));
	return NULL;
}

void endings_free(struct endings *endings)
{
	array_for_each (ending, &endings->threads)
		free_ending(ending);
	array_free(&endings->threads);
}

static struct error *keep_ranges(struct endings *endings, const struct block *blocks,
				 const struct walk_event *event)
{
	const struct range *ranges = event->item.ranges.items;
	size_t count = event->item.ranges.count;
	struct call_line line = { .event = *event };

	line.event.item.ranges.count = 1;
	for (size_t i = count - MIN(count, endings->limit); i < count; i++) {
		line.range = ranges[i];
		line.event.item.ranges.insns = blocks[range_block(ranges[i])].insns;
		TRY(endings_add(endings, &line));
	}
	return NULL;
}

static struct error *keep_endings(struct walk *walk, struct endings *endings)
{
	const struct block *blocks = flow_blocks(walk_input(walk)->flow);

	for (;;) {
		const struct walk_event *event;

		TRY(walk_next(walk, &event));
		if (!event)
			return NULL;
		TRY(endings_note(endings, event));
		if (event->kind == WALK_RANGES)
			TRY(keep_ranges(endings, blocks, event));
		else if (event->kind == WALK_ITEM && item_breaks_flow(&event->item))
			TRY(endings_add(endings, &(struct call_line){ .event = *event }));
	}
}

struct playback {
	const struct thread_ending *ending;
	size_t next;
};

static struct error *next_kept(const struct feed *feed, const struct item **item)
{
	struct playback *playback = feed->stage;

	*item = NULL;
	if (playback->next == playback->ending->ring.count)
		return NULL;
	struct call_line *line = ending_line(playback->ending, playback->next++);

	if (line->event.kind == WALK_RANGES)
		line->event.item.ranges.items = &line->range;
	*item = &line->event.item;
	return NULL;
}

static struct error *add_backtrace(const struct job *job, const struct thread_ending *ending,
				   bool is_last)
{
	struct listing listing;
	struct error *error = listing_open(&listing, job);

	if (!error)
		error = write_backtrace(&listing, &ending->backtrace);
	if (!error && is_last)
		error = write_signals(&listing);
	return listing_close(&listing, error);
}

struct error *write_last_ranges(struct job *job, struct error *(*write)(struct job *))
{
	const struct needs needs = { STAGE_WALK, .wants = WANT_CALLS | WANT_RANGES | WANT_ITEMS,
				     .inlines = true };
	CLEANUP(endings_free) struct endings endings = { .limit = job->options.last };

	TRY(job_start(job, needs));
	TRY(keep_endings(job->walk, &endings));
	endings_sort(&endings, job->recording);
	array_for_each (ending, &endings.threads) {
		struct playback playback = { .ending = ending };

		if (ending > endings.threads.items && !job->options.json)
			putc('\n', job->out);
		job->feed.next = next_kept;
		job->feed.stage = &playback;
		struct error *error = write(job);

		job->feed = *walk_input(job->walk);
		TRY(error);
		TRY(add_backtrace(job, ending, ending == array_last(&endings.threads)));
	}
	return NULL;
}
