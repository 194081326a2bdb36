/* Most ranges leave the stack alone, and most of the rest are calls and returns seen before. */
#include "decode/stack/hot_loop.h"

#define GROUP_SIZE 16

void batch_begin(struct batch *batch, const struct item *item, const struct sideband *sideband)
{
	batch->ranges = item->ranges.items;
	batch->done = batch->time_done = batch->duration = 0;
	/* Damage can give any timestamp, and a double this large still converts to an integer. */
	if (item->time != UNKNOWN_TIME && item->end_time != UNKNOWN_TIME)
		batch->duration = MIN(unpaused(sideband, item->thread, item->time, item->end_time),
				      INT64_MAX / 2);
	batch->time_per_instruction =
		(double)(int64_t)batch->duration / (double)(int64_t)MAX(item->ranges.insns, 1);
}

struct error *start_stretches(struct batch *batch, size_t first, size_t end)
{
	TRY_ALLOC(array_reserve(&batch->stretches, end - first + 1));
	batch->stretches.items->sum = first;
	batch->stretches.count = batch->next_stretch = 0;
	return NULL;
}

/* Where the cutting has got to. */
struct cutting {
	uint64_t sum;
	size_t found;
	uint32_t last_key;
};

/* An address can scale an index by 8, but not by 16. */
static inline const struct exit_entry *entry_of(const struct exit_entry *exits, struct range range)
{
	size_t half = 2 * (size_t)range.exit;

	__asm__("" : "+r"(half));
	return (const void *)((const uint64_t *)exits + half);
}

/*
 * Whether a range changes the stack is as hard to predict as the traced program, so there is no
 * branch: every range is written down as the start of a stretch, and kept only if it is one.
 */
static inline void cut_at(struct cutting *cutting, struct stretch *stretches,
			  const struct exit_entry *exits, struct range range)
{
	const struct exit_entry *entry = entry_of(exits, range);

	stretches[cutting->found].sum = cutting->sum;
	cutting->sum += exit_advance(entry);
	uint32_t difference = cutting->last_key ^ entry->plain_key;

	/* Compared with 0, it is added by the carry flag alone. */
	__asm__("" : "+r"(difference));
	cutting->found += difference != 0;
	cutting->last_key = entry->key;
}

void find_stretches(struct batch *batch, const struct exit_entry *exits, size_t end)
{
	const struct range *ranges = batch->ranges;
	struct stretch *stretches = batch->stretches.items;
	size_t next = batch_cut_end(batch), found = batch->stretches.count;
	struct cutting cutting = { stretches[found].sum, found,
				   found ? exits[ranges[next - 1].exit].key : ACTION_SLOW };

	/*
	 * A block that is not learnt adds no range to the sum, so one test serves a whole group.
	 * Whatever was read of such a block, which may be being learnt just then, is thrown away.
	 */
	for (; next + GROUP_SIZE <= end; next += GROUP_SIZE) {
		struct cutting tried = cutting;

#pragma GCC unroll 16
		for (size_t i = 0; i < GROUP_SIZE; i++)
			cut_at(&tried, stretches, exits, ranges[next + i]);
		if (unlikely((uint32_t)tried.sum != next + GROUP_SIZE))
			break;
		cutting = tried;
	}
	for (; next < end && exit_advance(&exits[ranges[next].exit]); next++)
		cut_at(&cutting, stretches, exits, ranges[next]);
	stretches[cutting.found].sum = cutting.sum;
	batch->stretches.count = cutting.found;
}

static inline enum action action_before(const struct stretch *stretch, const struct range *ranges,
					const struct exit_entry *exits)
{
	return entry_of(exits, (ranges - 1)[stretch_start(stretch)])->key & ACTION_NONE;
}

static inline __attribute__((always_inline)) void count_stretches(struct batch *batch,
								  struct tally *tally,
								  const struct block_table *table,
								  bool is_timed, bool dates_frames)
{
	/* Copies, which the stores below cannot be taken to change. */
	const struct range *const ranges = batch->ranges;
	const struct exit_entry *const exits = table->exits;
	const struct block *const blocks = table->blocks;
	struct node *const nodes = tally->nodes;
	const double time_per_instruction = batch->time_per_instruction;
	const struct stretch *stretch = batch->stretches.items + batch->next_stretch;
	const struct stretch *const end = batch->stretches.items + batch->stretches.count;
	struct frame *top = tally->top;
	uint64_t done = batch->done, time_done = batch->time_done;

	for (enum action next = action_before(stretch, ranges, exits); stretch < end; stretch++) {
		const struct range *to = &ranges[stretch_start(stretch)];
		const enum action action = next;
		struct node *node;

		/* Read ahead, so that a wrong guess of the branch below is found out early. */
		next = action_before(stretch + 1, ranges, exits);
		if (action == ACTION_RETURN) {
			if (unlikely(top->return_place != block_start(&blocks[range_block(*to)]) ||
				     top[-1].area != entry_of(exits, *to)->key >> ACTION_BITS))
				break;
			node = &nodes[(--top)->node];
		} else {
			/* A jump to another function is a call from the frame below. */
			const uint64_t key = known_call_key(
				likely(action == ACTION_CALL) ? top->node : top[-1].node,
				range_block(*to));
			const struct known_call *call = known_call_slot(tally->known_calls, key);

			if (unlikely(call->key != key || top >= tally->last))
				break;
			if (likely(action == ACTION_CALL))
				(++top)->return_place = block_end(&blocks[range_block(to[-1])]);
			else if (action == ACTION_SLOW || !tally->takes_jumps)
				break;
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

			/* Else the two sums are moved into a vector and back. */
			__asm__("" : "+r"(node));
			node->time += time - time_done;
			time_done = time;
		}
	}
	batch->next_stretch = stretch - batch->stretches.items;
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
