/* Most stretches start with a call or a return that was seen before. */
#include "decode/stack/hot_loop.h"

void batch_begin(struct batch *batch, const struct item *item, const struct sideband *sideband,
		 const struct stretch *stretches, size_t count)
{
	batch->first = batch->next = stretches;
	batch->end = stretches + count;
	batch->done = batch->time_done = batch->duration = 0;
	if (item->time != UNKNOWN_TIME && item->end_time != UNKNOWN_TIME)
		batch->duration = unpaused(sideband, item->thread, item->time, item->end_time);
	/* Damage can give any timestamp, and a double this large still converts to an integer. */
	batch->duration = MIN(batch->duration, INT64_MAX / 2);
	batch->time_per_instruction =
		(double)(int64_t)batch->duration / (double)(int64_t)MAX(item->ranges.insns, 1);
}

static inline __attribute__((always_inline)) void count_stretches(struct batch *batch,
								  struct tally *tally,
								  const struct block_table *table,
								  bool is_timed, bool dates_frames)
{
	/* Copies, which the stores below cannot be taken to change. */
	const struct exit_entry *const exits = table->exits;
	const uint64_t *const edges = table->edges;
	struct known_call *const known_calls = tally->known_calls;
	const struct frame *const last = tally->last;
	struct node *const nodes = tally->nodes;
	const double time_per_instruction = batch->time_per_instruction;
	const struct stretch *stretch = batch->next, *const end = batch->end;
	struct frame *top = tally->top;
	uint64_t done = batch->done, time_done = batch->time_done;

	for (; stretch < end; stretch++) {
		const size_t before = stretch->before, first = stretch->first;
		const uint32_t key = exit_entry_of(exits, before)->key;
		const enum action action = key & ACTION_NONE;
		struct node *node;

		if (action == ACTION_RETURN) {
			if (unlikely(top->return_place != edges[first] ||
				     top[-1].area !=
					     exit_entry_of(exits, first)->key >> ACTION_BITS))
				break;
			node = &nodes[(--top)->node];
		} else {
			const struct known_call *call;

			if (likely(action == ACTION_CALL)) {
				call = known_call(known_calls, top->node, first);
				if (unlikely(!call || top >= last))
					break;
				(++top)->return_place = edges[before];
			} else {
				/* A jump to another function is a call from the frame below. */
				call = known_call(known_calls, top[-1].node, first);
				if (!call || top >= last || !key_jumps_plainly(key))
					break;
			}
			node = &nodes[call->callee];
			top->node = call->callee;
			top->area = call->area;
			node->calls++;
			if (dates_frames) {
				top->time = tally->time_before + time_done;
				top->instructions = tally->instructions_before + done;
				tally->calls++;
			}
		}
		const uint64_t instructions = stretch_instructions(stretch);

		done += instructions;
		node->instructions += instructions;
		if (is_timed) {
			const uint64_t time = time_of_instructions(time_per_instruction, done);

			node->time += time - time_done;
			time_done = time;
		}
	}
	batch->next = stretch;
	batch->done = done;
	batch->time_done = time_done;
	tally->top = top;
}

void count_plain_stretches(struct batch *batch, struct tally *tally,
			   const struct block_table *table)
{
	if (tally->dates_frames)
		count_stretches(batch, tally, table, true, true);
	else if (batch->duration)
		count_stretches(batch, tally, table, true, false);
	else
		count_stretches(batch, tally, table, false, false);
}
