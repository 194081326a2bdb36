/* Takes a batch of ranges a stretch at a time, and leaves the plain ones to the hot loop. */
#include "decode/walk/walk_state.h"

/* Enough to make the calls rare, and few enough to stay in the cache. */
#define LONG_QUEUE 128

struct error *start_ranges(struct walk *walk, const struct item *item)
{
	struct batch *batch = &walk->batch;
	size_t count = item->ranges.count;

	TRY(block_table_cover(&walk->blocks, flow_block_count(walk->input.flow)));
	TRY_ALLOC(array_reserve(&batch->turns, count + 1));
	batch->ranges = item->ranges.items;
	if (unlikely(!find_turns(batch, walk->blocks.exits.items, count))) {
		TRY(block_table_learn(&walk->blocks, &walk->store.functions, batch->ranges, count));
		find_turns(batch, walk->blocks.exits.items, count);
	}
	walk->batch_duration = 0;
	if (item->time != UNKNOWN_TIME && item->end_time != UNKNOWN_TIME)
		walk->batch_duration = MIN(unpaused(walk->input.recording->sideband, item->thread,
						    item->time, item->end_time),
					   INT64_MAX / 2);
	batch->time_per_instruction = (double)walk->batch_duration / MAX(item->ranges.insns, 1);
	batch->next_turn = batch->done = batch->time_done = 0;
	walk->instructions_before_batch = walk->runner->instructions;
	walk->ranges = item;
	return NULL;
}

/* Brings the runner's clocks up to what is done of the batch. */
static void keep_time(struct walk *walk)
{
	walk->runner->instructions = walk->instructions_before_batch + walk->batch.done;
	if (walk->ranges->time != UNKNOWN_TIME)
		walk->runner->time = walk->ranges->time + walk->batch.time_done;
}

static void spend(struct walk *walk, uint64_t instructions, uint64_t time_done)
{
	struct node *node = &walk->store.tree.nodes.items[stack_node(&walk->runner->stack)];

	if (runner_is_selected(walk->runner)) {
		node->instructions += instructions;
		node->time += time_done - walk->batch.time_done;
	}
	walk->batch.done += instructions;
	walk->batch.time_done = time_done;
}

static struct error *leave_range(struct walk *walk, struct range range)
{
	enum leaving taken = walk->blocks.learnt.items[range_block(range)].taken;

	walk->runner->last_range = range;
	return follow_leave(&walk->runner->stack, &walk->blocks.blocks[range_block(range)],
			    range_taken(range) ? taken : LEAVING_ONWARD);
}

static struct error *queue_ranges(struct walk *walk, const struct turn *turn)
{
	const struct batch *batch = &walk->batch;
	struct item part = *walk->ranges;

	part.ranges.items += turn_range(turn);
	part.ranges.count = turn_range(turn + 1) - turn_range(turn);
	part.ranges.insns = turn_instructions(turn);
	part.time = walk->runner->time;
	if (part.time != UNKNOWN_TIME && turn_range(turn + 1) < walk->ranges->ranges.count)
		part.end_time = walk->ranges->time +
				batch_time_at(batch, batch->done + turn_instructions(turn));
	return queue_item(walk, WALK_RANGES, &part);
}

/* Whether arriving at `spot` is a call, or a jump from another function. */
static bool enters_function(const struct stack *stack, const struct spot *spot)
{
	if (stack->leaving == LEAVING_CALL)
		return true;
	return (stack->leaving == LEAVING_JUMP || stack->leaving == LEAVING_INDIRECT_JUMP ||
		stack->leaving == LEAVING_ONWARD) &&
	       !stack->store->functions.inlines &&
	       frame_function(stack, stack_top(stack))->role != ROLE_SWAPS_STACK &&
	       array_last(&stack->frames)->area != function_area(spot->function);
}

/* Lets the hot loop enter the function in the same way next time. */
static void remember_call(struct walk *walk, uint32_t block, const struct spot *spot)
{
	const struct exit_entry *exits = &walk->blocks.exits.items[2 * (size_t)block];
	const struct frame *top = array_last(&walk->runner->stack.frames);

	if (exits[false].key != ACTION_SLOW && exits[true].key != ACTION_SLOW &&
	    !spot->function->outer && spot->function->role != ROLE_SETJMP &&
	    (spot->starts_function || !spot->function->has_bounds))
		*known_call_slot(walk->known_calls, top[-1].node, block) =
			(struct known_call){ top[-1].node, block, top->node };
}

static struct error *take_turn(struct walk *walk)
{
	struct batch *batch = &walk->batch;
	const struct turn *turn = &batch->turns.items[batch->next_turn++];
	const uint32_t block = range_block(batch->ranges[turn_range(turn)]);
	const struct learnt_block *learnt = &walk->blocks.learnt.items[block];
	const struct stack *stack = &walk->runner->stack;

	keep_time(walk);
	if (turn_range(turn))
		TRY(leave_range(walk, batch->ranges[turn_range(turn) - 1]));
	for (uint32_t i = 0; i < learnt->piece_count; i++) {
		const struct piece *piece = &walk->blocks.pieces.items[learnt->first_piece + i];
		uint32_t instructions =
			learnt->piece_count == 1 ? turn_instructions(turn) : piece->instructions;
		bool enters = turn_range(turn) && enters_function(stack, &piece->spot);

		TRY(arrive(walk, &piece->spot));
		if (enters)
			remember_call(walk, block, &piece->spot);
		if (i == 0 && walk->options.wants & WANT_RANGES)
			TRY(queue_ranges(walk, turn));
		spend(walk, instructions, batch_time_at(batch, batch->done + instructions));
		keep_time(walk);
	}
	return NULL;
}

static struct error *end_ranges(struct walk *walk)
{
	const struct item *item = walk->ranges;

	spend(walk, 0, MAX(walk->batch_duration, walk->batch.time_done));
	keep_time(walk);
	if (item->end_time != UNKNOWN_TIME)
		walk->runner->time = item->end_time;
	walk->ranges = NULL;
	return leave_range(walk, item->ranges.items[item->ranges.count - 1]);
}

/* Whether the batch merely carries on the thread's last one, as most do when CPUs take turns. */
static bool carries_on(const struct walk *walk)
{
	const struct runner *runner = walk->runner;
	const struct exit_entry *exits = walk->blocks.exits.items;
	enum leaving leaving = runner->stack.leaving;

	return (leaving == LEAVING_ONWARD || leaving == LEAVING_JUMP ||
		leaving == LEAVING_INDIRECT_JUMP) &&
	       !runner->stack.skipped && runner->events.next == runner->events.end &&
	       exits[runner->last_range.exit].key == exits[walk->batch.ranges->exit].plain_key;
}

struct error *continue_ranges(struct walk *walk)
{
	struct batch *batch = &walk->batch;
	bool only_sums = !(walk->options.wants & (WANT_CALLS | WANT_RANGES)) &&
			 !switches_are_given(&walk->switches) && walk->ranges->selected;

	while (batch->next_turn < batch->turns.count) {
		if (walk->queue.count >= LONG_QUEUE)
			return NULL;
		if (only_sums && !batch->next_turn && carries_on(walk)) {
			uint32_t instructions =
				turn_instructions(&batch->turns.items[batch->next_turn++]);

			spend(walk, instructions, batch_time_at(batch, instructions));
		} else {
			TRY(take_turn(walk));
		}
		if (only_sums)
			take_plain_turns(batch, &walk->runner->stack, &walk->blocks,
					 walk->known_calls);
	}
	return end_ranges(walk);
}
