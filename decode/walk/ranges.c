/* Moves the task's stack and clocks along a batch, and adds what it ran to the tree. */
#include "decode/walk/ranges.h"

#include "decode/stack/follow.h"

/* Enough to make the calls rare, and few enough to stay in the cache. */
#define LONG_QUEUE 128

struct error *ranges_start(struct ranges *ranges, struct task *task, const struct item *item,
			   size_t block_count)
{
	struct batch *batch = &ranges->batch;
	size_t count = item->ranges.count;

	ranges->task = task;
	TRY(block_table_cover(&ranges->blocks, block_count));
	TRY_ALLOC(array_reserve(&batch->stretches, count + 1));
	batch->ranges = item->ranges.items;
	if (unlikely(!find_stretches(batch, ranges->blocks.exits.items, count))) {
		TRY(block_table_learn(&ranges->blocks, &ranges->task->context->store.functions,
				      batch->ranges, count));
		find_stretches(batch, ranges->blocks.exits.items, count);
	}
	ranges->duration = 0;
	if (item->time != UNKNOWN_TIME && item->end_time != UNKNOWN_TIME)
		ranges->duration = MIN(
			unpaused(task->context->sideband, item->thread, item->time, item->end_time),
			INT64_MAX / 2);
	batch->time_per_instruction = (double)ranges->duration / MAX(item->ranges.insns, 1);
	batch->next_stretch = batch->done = batch->time_done = 0;
	batch->dates_frames = task->context->wants & WANT_POSITIONS;
	batch->time_before = task->time;
	batch->instructions_before = task->instructions;
	ranges->item = item;
	return NULL;
}

/* Brings the task's clocks up to what is done of the batch. */
static void keep_time(struct ranges *ranges)
{
	ranges->task->instructions = ranges->batch.instructions_before + ranges->batch.done;
	if (ranges->item->time != UNKNOWN_TIME)
		ranges->task->time = ranges->item->time + ranges->batch.time_done;
}

static void spend(struct ranges *ranges, uint64_t instructions, uint64_t time_done)
{
	struct node *node =
		&ranges->task->context->store.tree.nodes.items[stack_node(&ranges->task->stack)];

	if (task_is_selected(ranges->task)) {
		node->instructions += instructions;
		node->time += time_done - ranges->batch.time_done;
		ranges->task->sums.instructions += instructions;
		ranges->task->sums.time += time_done - ranges->batch.time_done;
	}
	ranges->batch.done += instructions;
	ranges->batch.time_done = time_done;
}

static struct error *leave_range(struct ranges *ranges, struct range range)
{
	enum leaving taken = ranges->blocks.learnt.items[range_block(range)].taken;

	ranges->task->last_range = range;
	return follow_leave(&ranges->task->stack, &ranges->blocks.blocks[range_block(range)],
			    range_taken(range) ? taken : LEAVING_ONWARD);
}

static struct error *queue_ranges(struct ranges *ranges, const struct stretch *stretch)
{
	const struct batch *batch = &ranges->batch;
	struct item part = *ranges->item;

	part.ranges.items += stretch_start(stretch);
	part.ranges.count = stretch_start(stretch + 1) - stretch_start(stretch);
	part.ranges.insns = stretch_instructions(stretch);
	part.time = ranges->task->time;
	if (part.time != UNKNOWN_TIME && stretch_start(stretch + 1) < ranges->item->ranges.count)
		part.end_time = ranges->item->time +
				batch_time_at(batch, batch->done + stretch_instructions(stretch));
	return task_queue_item(ranges->task, WALK_RANGES, &part);
}

/* Whether arriving at `spot` is a call, or a jump from another function. */
static bool enters_function(const struct stack *stack, const struct spot *spot)
{
	if (stack->leaving == LEAVING_CALL)
		return true;
	return (stack->leaving == LEAVING_JUMP || stack->leaving == LEAVING_INDIRECT_JUMP ||
		stack->leaving == LEAVING_ONWARD) &&
	       !stack->store->functions.inlines &&
	       stack_function(stack)->role != ROLE_SWAPS_STACK &&
	       array_last(&stack->frames)->area != function_area(spot->function);
}

/* Lets the hot loop enter the function in the same way next time. */
static void remember_call(struct ranges *ranges, uint32_t block, const struct spot *spot)
{
	const struct exit_entry *exits = &ranges->blocks.exits.items[2 * (size_t)block];
	const struct frame *top = array_last(&ranges->task->stack.frames);

	if (exits[false].key != ACTION_SLOW && exits[true].key != ACTION_SLOW &&
	    !spot->function->outer && spot->function->role != ROLE_SETJMP &&
	    (spot->starts_function || !spot->function->has_bounds))
		*known_call_slot(ranges->known_calls, top[-1].node, block) =
			(struct known_call){ top[-1].node, block, top->node };
}

static struct error *take_stretch(struct ranges *ranges)
{
	struct batch *batch = &ranges->batch;
	const struct stretch *stretch = &batch->stretches.items[batch->next_stretch++];
	const uint32_t block = range_block(batch->ranges[stretch_start(stretch)]);
	const struct learnt_block *learnt = &ranges->blocks.learnt.items[block];
	const struct stack *stack = &ranges->task->stack;

	keep_time(ranges);
	if (stretch_start(stretch))
		TRY(leave_range(ranges, batch->ranges[stretch_start(stretch) - 1]));
	for (uint32_t i = 0; i < learnt->part_count; i++) {
		const struct block_part *part = &ranges->blocks.parts.items[learnt->first_part + i];
		uint32_t instructions = learnt->part_count == 1 ? stretch_instructions(stretch)
								: part->instructions;
		bool enters = stretch_start(stretch) && enters_function(stack, &part->spot);

		TRY(threads_arrive(ranges->threads, ranges->task, &part->spot));
		if (enters)
			remember_call(ranges, block, &part->spot);
		if (i == 0 && ranges->task->context->wants & WANT_RANGES)
			TRY(queue_ranges(ranges, stretch));
		spend(ranges, instructions, batch_time_at(batch, batch->done + instructions));
		keep_time(ranges);
	}
	return NULL;
}

static struct error *end_ranges(struct ranges *ranges)
{
	const struct item *item = ranges->item;

	spend(ranges, 0, MAX(ranges->duration, ranges->batch.time_done));
	keep_time(ranges);
	if (item->end_time != UNKNOWN_TIME)
		ranges->task->time = item->end_time;
	ranges->item = NULL;
	return leave_range(ranges, item->ranges.items[item->ranges.count - 1]);
}

/* Whether the batch merely carries on the thread's last one, as most do when CPUs alternate. */
static bool carries_on(const struct ranges *ranges)
{
	const struct task *task = ranges->task;
	const struct exit_entry *exits = ranges->blocks.exits.items;
	enum leaving leaving = task->stack.leaving;

	return (leaving == LEAVING_ONWARD || leaving == LEAVING_JUMP ||
		leaving == LEAVING_INDIRECT_JUMP) &&
	       !task->stack.skipped && task->events.next == task->events.end &&
	       exits[task->last_range.exit].key == exits[ranges->batch.ranges->exit].plain_key;
}

static void spend_plainly(struct ranges *ranges)
{
	struct batch *batch = &ranges->batch;
	uint64_t done = batch->done, time_done = batch->time_done;

	count_plain_stretches(batch, &ranges->task->stack, &ranges->blocks, ranges->known_calls);
	ranges->task->sums.instructions += batch->done - done;
	ranges->task->sums.time += batch->time_done - time_done;
	if (batch->dates_frames) {
		ranges->task->shown = ranges->task->stack.frames.count;
		ranges->task->counts.calls += batch->calls;
		batch->calls = 0;
	}
}

struct error *ranges_continue(struct ranges *ranges)
{
	struct batch *batch = &ranges->batch;
	bool only_sums = !(ranges->task->context->wants & (WANT_CALLS | WANT_RANGES)) &&
			 !frames_select(ranges->task->context) && ranges->item->selected;

	while (batch->next_stretch < batch->stretches.count) {
		if (ranges->task->context->queue.count >= LONG_QUEUE)
			return NULL;
		if (only_sums && !batch->next_stretch && carries_on(ranges)) {
			uint32_t instructions = stretch_instructions(
				&batch->stretches.items[batch->next_stretch++]);

			spend(ranges, instructions, batch_time_at(batch, instructions));
		} else {
			TRY(take_stretch(ranges));
		}
		if (only_sums)
			spend_plainly(ranges);
	}
	return end_ranges(ranges);
}
