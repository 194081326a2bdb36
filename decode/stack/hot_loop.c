/* Most ranges leave the stack alone, and most of the rest are calls and returns seen before. */
#include "decode/stack/hot_loop.h"

/*
 * Whether a range changes the stack is as hard to predict as the traced program, so there is no
 * branch: every range is written down as the start of a stretch, and kept only if it is one.
 */
bool find_stretches(struct batch *batch, const struct exit_entry *exits, size_t count)
{
	const struct range *ranges = batch->ranges;
	struct stretch *stretches = batch->stretches.items;
	uint32_t last_key = ACTION_SLOW;
	uint64_t sum = 0;
	size_t found = 0;

#pragma GCC unroll 8
	for (size_t i = 0; i < count; i++) {
		const struct exit_entry *entry = &exits[ranges[i].exit];

		stretches[found].sum = sum;
		found += last_key != entry->plain_key;
		sum += entry->advance;
		last_key = entry->key;
	}
	stretches[found].sum = sum;
	batch->stretches.count = found;
	return stretch_start(&stretches[found]) == count;
}

static inline enum action action_before(const struct stretch *stretch, const struct range *ranges,
					const struct exit_entry *exits)
{
	return exits[ranges[stretch_start(stretch) - 1].exit].key & ACTION_NONE;
}

static inline __attribute__((always_inline)) void
count_stretches(struct batch *batch, struct stack *stack, const struct block_table *table,
		struct known_call *known_calls, bool is_timed, bool dates_frames)
{
	const struct exit_entry *exits = table->exits.items;
	const struct block *blocks = table->blocks;
	struct node *nodes = stack->store->tree.nodes.items;
	struct frame *top = array_last(&stack->frames);
	const struct frame *last =
		stack->frames.items + MIN(stack->frames.capacity, MAX_FRAMES) - 1;
	const struct stretch *stretch = batch->stretches.items + batch->next_stretch;
	const struct stretch *end = batch->stretches.items + batch->stretches.count;
	/* A copy, which the stores below cannot be taken to change. */
	struct batch now = *batch;

	for (enum action next = action_before(stretch, now.ranges, exits); stretch < end;
	     stretch++) {
		const struct range *to = &now.ranges[stretch_start(stretch)];
		const uint32_t area = exits[to->exit].key >> ACTION_BITS, block = range_block(*to);
		const enum action action = next;
		struct node *node;

		/* Read ahead, so that a wrong guess of the branch below is found out early. */
		next = action_before(stretch + 1, now.ranges, exits);
		if (action == ACTION_RETURN) {
			if (unlikely(top->return_place != block_start(&blocks[block]) ||
				     top[-1].area != area))
				break;
			node = &nodes[(--top)->node];
		} else {
			/* A jump to another function is a call from the frame below. */
			const uint32_t caller =
				likely(action == ACTION_CALL) ? top->node : top[-1].node;
			const struct known_call *call = known_call_slot(known_calls, caller, block);

			if (unlikely(call->caller != caller || call->block != block || top >= last))
				break;
			if (likely(action == ACTION_CALL))
				(++top)->return_place = block_end(&blocks[range_block(to[-1])]);
			else if (action == ACTION_SLOW || stack->store->functions.inlines)
				break;
			top->node = call->callee;
			top->area = area;
			node = &nodes[call->callee];
			node->calls++;
			if (dates_frames) {
				top->time = now.time_before + now.time_done;
				top->instructions = now.instructions_before + now.done;
				now.calls++;
			}
		}
		now.done += stretch_instructions(stretch);
		node->instructions += stretch_instructions(stretch);
		if (is_timed) {
			const uint64_t time_done = batch_time_at(&now, now.done);

			node->time += time_done - now.time_done;
			now.time_done = time_done;
		}
	}
	batch->next_stretch = stretch - batch->stretches.items;
	batch->done = now.done;
	batch->calls = now.calls;
	batch->time_done = now.time_done;
	stack->frames.count = top - stack->frames.items + 1;
}

void count_plain_stretches(struct batch *batch, struct stack *stack,
			   const struct block_table *table, struct known_call *known_calls)
{
	if (batch->dates_frames)
		count_stretches(batch, stack, table, known_calls, true, true);
	else if (batch->time_per_instruction > 0)
		count_stretches(batch, stack, table, known_calls, true, false);
	else
		count_stretches(batch, stack, table, known_calls, false, false);
}
