/* Steps through two walks together. An exception may cut the same code into different ranges. */
#include "decode/profile/divergence.h"

#include "decode/stack/block_table.h"

struct cursor {
	struct walk *walk;
	const struct walk_event *event; /* whose ranges are being taken, or NULL */
	size_t next_range;
	uint32_t handler_depth; /* of the outermost open handler, or 0 */
	bool has_begun;

	const struct mapping *mapping; /* NULL at the end */
	const struct block *block;
	uint64_t offset; /* of the next instruction, in the block's region */
};

static void follow_handlers(struct cursor *cursor, const struct walk_event *event)
{
	/* The call itself may be a handler. */
	if (event->kind == WALK_ENTER && event->frame.passage == PASSAGE_INTERRUPT &&
	    cursor->has_begun)
		cursor->handler_depth = cursor->handler_depth ?: event->depth;
	else if (event->kind == WALK_EXIT && event->frame.passage != PASSAGE_JUMP &&
		 event->depth <= cursor->handler_depth)
		cursor->handler_depth = 0;
}

static struct error *next_range(struct cursor *cursor)
{
	const struct feed *feed = walk_input(cursor->walk);

	cursor->mapping = NULL;
	while (!cursor->event || cursor->event->kind != WALK_RANGES || cursor->handler_depth ||
	       cursor->next_range == cursor->event->item.ranges.count) {
		cursor->next_range = 0;
		TRY(walk_next(cursor->walk, &cursor->event));
		if (!cursor->event)
			return NULL;
		follow_handlers(cursor, cursor->event);
	}
	struct range range = cursor->event->item.ranges.items[cursor->next_range++];

	cursor->mapping = code_tables(feed->code).mappings[range.mapping];
	cursor->block = &flow_blocks(feed->flow)[range_block(range)];
	cursor->offset = cursor->block->offset;
	cursor->has_begun = true;
	return NULL;
}

static struct code_address address_of(const struct cursor *cursor)
{
	return (struct code_address){ cursor->mapping,
				      cursor->mapping ? cursor->mapping->start + cursor->offset
						      : 0 };
}

static struct error *step(struct cursor *cursor)
{
	const struct block *block = cursor->block;

	cursor->offset += block_instruction_size(cursor->mapping->region, block, cursor->offset);
	return cursor->offset < (uint64_t)block->offset + block->size ? NULL : next_range(cursor);
}

static bool at_same_instruction(const struct cursor *a, const struct cursor *b)
{
	return a->mapping && b->mapping && a->mapping->region->image == b->mapping->region->image &&
	       a->mapping->region->file_address + a->offset ==
		       b->mapping->region->file_address + b->offset;
}

/* The kernel restarts a system call by running its instruction again, which no branch led to. */
static struct error *step_past_restarts(struct cursor *cursor)
{
	const struct cursor last = *cursor;

	do
		TRY(step(cursor));
	while (last.block->ending == ENDING_NONE && at_same_instruction(cursor, &last));
	return NULL;
}

struct error *find_divergence(struct walk *const walks[SIDE_COUNT], struct divergence *divergence)
{
	struct cursor before = { .walk = walks[BEFORE] }, after = { .walk = walks[AFTER] };

	*divergence = (struct divergence){ 0 };
	TRY(next_range(&before));
	TRY(next_range(&after));
	for (; at_same_instruction(&before, &after); divergence->shared++) {
		divergence->branch = address_of(&after);
		divergence->stack = after.event->stack;
		TRY(step_past_restarts(&before));
		TRY(step_past_restarts(&after));
	}
	divergence->next[BEFORE] = address_of(&before);
	divergence->next[AFTER] = address_of(&after);
	if (!before.mapping && !after.mapping)
		divergence->branch.mapping = NULL;
	return NULL;
}
