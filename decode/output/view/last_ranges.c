/* Keeps the end of each thread's flow, and plays it back to a view. */
#include "decode/output/view/last_ranges.h"

#include "decode/output/view/endings.h"

static struct error *keep_ranges(struct endings *endings, const struct block *blocks,
				 const struct walk_event *moment)
{
	const struct range *ranges = moment->item.ranges.items;
	size_t count = moment->item.ranges.count;
	struct call_line line = { .moment = *moment };

	line.moment.item.ranges.count = 1;
	for (size_t i = count - MIN(count, endings->limit); i < count; i++) {
		line.range = ranges[i];
		line.moment.item.ranges.insns = blocks[range_block(ranges[i])].insns;
		TRY(endings_add(endings, &line));
	}
	return NULL;
}

static struct error *keep_endings(struct walk *walk, struct endings *endings)
{
	const struct block *blocks = flow_blocks(walk_input(walk)->flow);

	for (;;) {
		const struct walk_event *moment;

		TRY(walk_next(walk, &moment));
		if (!moment)
			return NULL;
		TRY(endings_note(endings, moment));
		if (moment->kind == WALK_RANGES)
			TRY(keep_ranges(endings, blocks, moment));
		else if (moment->kind == WALK_ITEM && item_breaks_flow(&moment->item))
			TRY(endings_add(endings, &(struct call_line){ .moment = *moment }));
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

	if (line->moment.kind == WALK_RANGES)
		line->moment.item.ranges.items = &line->range;
	*item = &line->moment.item;
	return NULL;
}

static struct error *add_backtrace(const struct walk *walk, const struct thread_ending *ending,
				   bool json, FILE *out)
{
	struct call_writer writer = { .walk = walk };
	struct error *error = listing_open(&writer.listing, walk_input(walk), json, out);

	if (!error)
		error = write_backtrace(&writer, &ending->backtrace);
	return listing_close(&writer.listing, error);
}

struct error *view_last_ranges(struct walk *walk, uint64_t limit,
			       struct error *(*view)(const struct feed *,
						     const struct view_options *, FILE *),
			       const struct view_options *options, FILE *out)
{
	CLEANUP(endings_free) struct endings endings = { .limit = limit };
	struct feed feed = *walk_input(walk);

	TRY(keep_endings(walk, &endings));
	endings_sort(&endings);
	array_for_each (ending, &endings.threads) {
		struct playback playback = { .ending = ending };

		feed.next = next_kept;
		feed.stage = &playback;
		if (ending > endings.threads.items && !options->json)
			putc('\n', out);
		TRY(view(&feed, options, out));
		TRY(add_backtrace(walk, ending, options->json, out));
	}
	return NULL;
}
