/* Keeps a copy of each thread's stack, with what is shown of it. */
#include "decode/output/view/frame_filter.h"

#include "common/advice.h"
#include "decode/output/format.h"

#define ALL_LIBRARIES "all"

struct level {
	const struct function *function;
	uint32_t depth;     /* how many frames up to this one are not folded away */
	bool is_folded;     /* it takes no level */
	bool hides_callees; /* unless they are the program's */
	uint64_t instructions,
		duration; /* of the functions that it has tail-called its way through */
};

struct filtered_thread {
	ARRAY(struct level) levels;
	/* A collapsed function's exit by a tail call, until the target is known. Its level stays.
	 */
	bool holds_exit;
	struct walk_event exit;
};

/* "libc" names libc.so.6 and libc-2.31.so, but not libcrypto.so. */
static bool names_image(const char *name, const struct image *image)
{
	const char *base = base_name(image->name);
	size_t length = strlen(name);

	if (strcasecmp(name, ALL_LIBRARIES) == 0)
		return image->is_kernel || image_is_library(image);
	return strcmp(name, image->name) == 0 ||
	       (strncmp(base, name, length) == 0 && strchr(".-", base[length]));
}

static bool is_collapsed(struct frame_filter *filter, const struct image *image)
{
	const struct job_options *options = &filter->job->options;
	bool matches = false;

	for (size_t i = 0; image && i < options->collapsed_count; i++)
		if (names_image(options->collapsed[i], image))
			matches = filter->has_matched.items[i] = true;
	return matches;
}

static struct error *show_at(struct frame_filter *filter, const struct walk_event *event,
			     uint32_t depth)
{
	uint32_t most = filter->job->options.max_depth ?: INT32_MAX;
	bool is_frame = event->kind == WALK_ENTER || event->kind == WALK_EXIT;
	bool is_gap = event->kind == WALK_ITEM && event->item.kind == ITEM_GAP;
	struct walk_event shown = *event;

	if ((is_frame ? depth > most : depth >= most) && !is_gap)
		return NULL;
	shown.depth = MIN(depth, most);
	return filter->show(filter->context, &shown);
}

static struct error *leave(struct frame_filter *filter, struct filtered_thread *thread,
			   struct walk_event exit)
{
	const struct level *level = &thread->levels.items[--thread->levels.count];

	exit.frame.function = level->function;
	exit.frame.instructions += level->instructions;
	if (exit.frame.duration != UNKNOWN_TIME)
		exit.frame.duration += level->duration;
	return level->is_folded ? NULL : show_at(filter, &exit, level->depth);
}

static struct error *enter(struct frame_filter *filter, struct filtered_thread *thread,
			   const struct walk_event *entry)
{
	const struct level caller =
		thread->levels.count ? *array_last(&thread->levels) : (struct level){ 0 };
	const struct image *image = entry->frame.function->image;
	bool collapses = is_collapsed(filter, image);
	bool is_inner =
		caller.hides_callees && (collapses || !image || names_image(ALL_LIBRARIES, image));
	bool is_outer = filter->job->call.function && !caller.depth &&
			entry->frame.passage == PASSAGE_UNSEEN &&
			!function_is_named(entry->frame.function, filter->job->call.function,
					   strlen(filter->job->call.function));
	const struct level level = { entry->frame.function, caller.depth + !(is_inner || is_outer),
				     is_inner || is_outer,
				     .hides_callees = !is_outer && (is_inner || collapses) };

	TRY_ALLOC(array_push(&thread->levels, level));
	return level.is_folded ? NULL : show_at(filter, entry, level.depth);
}

struct error *frame_filter_take(struct frame_filter *filter, const struct walk_event *event)
{
	const struct job_options *options = &filter->job->options;

	if (!options->max_depth && !options->collapsed_count && !filter->job->call.function)
		return filter->show(filter->context, event);
	TRY_ALLOC(array_extend(&filter->threads, (size_t)event->thread->index + 1) &&
		  array_extend(&filter->has_matched, options->collapsed_count));
	struct filtered_thread *thread = &filter->threads.items[event->thread->index];

	if (thread->holds_exit) {
		struct level *level = array_last(&thread->levels);

		thread->holds_exit = false;
		if (event->kind == WALK_ENTER && event->frame.passage == PASSAGE_JUMP &&
		    event->frame.function->image == level->function->image) {
			level->instructions += thread->exit.frame.instructions;
			level->duration += thread->exit.frame.duration == UNKNOWN_TIME
						   ? 0
						   : thread->exit.frame.duration;
			return NULL;
		}
		TRY(leave(filter, thread, thread->exit));
	}
	if (event->kind == WALK_ENTER)
		return enter(filter, thread, event);
	if (event->kind != WALK_EXIT) {
		size_t depth = MIN(event->depth, thread->levels.count);

		return show_at(filter, event, depth ? thread->levels.items[depth - 1].depth : 0);
	}
	const struct level *level = array_last(&thread->levels);

	if (event->frame.passage != PASSAGE_JUMP || !level->hides_callees ||
	    (level->function->symbol && level->function->symbol->is_stub))
		return leave(filter, thread, *event);
	thread->holds_exit = true;
	thread->exit = *event;
	return NULL;
}

struct error *frame_filter_finish(struct frame_filter *filter)
{
	array_for_each (thread, &filter->threads)
		if (thread->holds_exit)
			TRY(leave(filter, thread, thread->exit));
	for (size_t i = 0; i < filter->has_matched.count; i++)
		if (!filter->has_matched.items[i])
			TRY(notes_add(&filter->job->notes,
				      FLAG_COLLAPSE ": no code of a file called '%s' is shown",
				      filter->job->options.collapsed[i]));
	return NULL;
}

void frame_filter_free(struct frame_filter *filter)
{
	array_for_each (thread, &filter->threads)
		array_free(&thread->levels);
	array_free(&filter->threads);
	array_free(&filter->has_matched);
}
