/* A ring of lines for each thread. */
#include "decode/output/view/endings.h"

struct error *endings_note(struct endings *endings, const struct walk_event *moment)
{
	TRY_ALLOC(array_extend(&endings->threads, moment->thread->index + 1));
	struct thread_ending *ending = &endings->threads.items[moment->thread->index];

	if (moment->kind == WALK_EXIT && moment->frame.passage == PASSAGE_UNSEEN) {
		TRY_ALLOC(array_push(&ending->backtrace.exits, *moment));
		return NULL;
	}
	if (moment->kind == WALK_ENTER) {
		ending->backtrace.exits.count = 0;
		ending->backtrace.is_before_gap = false;
	}
	if (moment->kind == WALK_ITEM && moment->item.kind == ITEM_GAP &&
	    ending->backtrace.exits.count)
		ending->backtrace.is_before_gap = true;
	/* Events come late, and some of the flow's items are about no thread in particular. */
	if (moment->kind != WALK_KERNEL &&
	    (moment->kind != WALK_ITEM || moment->item.kind == ITEM_EXCEPTION))
		ending->last_seen = ++endings->moments;
	return NULL;
}

struct error *endings_add(struct endings *endings, const struct call_line *line)
{
	struct thread_ending *ending = &endings->threads.items[line->moment.thread->index];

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

void endings_sort(struct endings *endings)
{
	size_t kept = 0;

	array_for_each (ending, &endings->threads) {
		if (ending->last_seen && ending->lines)
			endings->threads.items[kept++] = *ending;
		else
			free_ending(ending);
	}
	endings->threads.count = kept;
	array_sort(&endings->threads, by_last_seen);
}

void endings_free(struct endings *endings)
{
	array_for_each (ending, &endings->threads)
		free_ending(ending);
	array_free(&endings->threads);
}
