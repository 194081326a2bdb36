/* Cuts ranges where their keys differ, and joins stretches that were cut for want of keys. */
#include "decode/stack/stretches.h"

#define GROUP_SIZE 16

/* Where the cutting has got to. */
struct cutting {
	uint64_t sum; /* its lower half is the next range */
	size_t found;
	uint32_t last_key;
};

/*
 * Whether a range changes the stack is as hard to predict as the traced program, so there is no
 * branch: every range is written down as the start of a stretch, and kept only if it is one.
 */
static inline void cut_at(struct cutting *cutting, uint64_t *sums, const struct exit_entry *exits,
			  struct range range)
{
	const struct exit_entry *entry = exit_entry_of(exits, range.exit);

	sums[cutting->found] = cutting->sum;
	cutting->sum += entry->advance;
	uint32_t difference = cutting->last_key ^ entry->plain_key;

	/* Compared with 0, it is added by the carry flag alone. */
	__asm__("" : "+r"(difference));
	cutting->found += difference != 0;
	cutting->last_key = entry->key;
}

/* Cuts on, up to the end or the first range whose block is not learnt yet. */
static struct cutting cut_on(struct cutting cutting, uint64_t *sums, const struct item *item,
			     const struct exit_entry *exits)
{
	const struct range *ranges = item->ranges.items;
	size_t next = (uint32_t)cutting.sum, end = item->ranges.count;

	/* A block that is not learnt adds no range to the sum, so one test serves a whole group. */
	for (; next + GROUP_SIZE <= end; next += GROUP_SIZE) {
		struct cutting tried = cutting;

#pragma GCC unroll 16
		for (size_t i = 0; i < GROUP_SIZE; i++)
			cut_at(&tried, sums, exits, ranges[next + i]);
		if (unlikely((uint32_t)tried.sum != next + GROUP_SIZE))
			break;
		cutting = tried;
	}
	for (; next < end && exits[ranges[next].exit].advance; next++)
		cut_at(&cutting, sums, exits, ranges[next]);
	return cutting;
}

static struct error *cut_ranges(struct stretches *stretches, const struct item *item,
				struct block_table *table, struct functions *functions)
{
	const struct range *ranges = item->ranges.items;
	struct cutting cutting = { .last_key = KEY_ENDS_STRETCH };

	TRY_ALLOC(array_reserve(&stretches->sums, item->ranges.count + 1));
	uint64_t *sums = stretches->sums.items;

	for (;;) {
		cutting = cut_on(cutting, sums, item, table->exits);
		if (likely((uint32_t)cutting.sum == item->ranges.count))
			break;
		TRY(block_table_learn(table, functions,
				      range_block(ranges[(uint32_t)cutting.sum])));
	}
	sums[cutting.found] = cutting.sum;
	TRY_ALLOC(array_reserve(&stretches->made, cutting.found + 1));
	struct stretch *made = stretches->made.items;

	made[0] = (struct stretch){ 0 };
	for (size_t i = 0; i < cutting.found; i++) {
		made[i].first = ranges[(uint32_t)sums[i]].exit & ~1U;
		made[i + 1].before = ranges[(uint32_t)sums[i + 1] - 1].exit;
		made[i + 1].done = sums[i + 1] >> 32;
	}
	stretches->items = made;
	stretches->count = cutting.found;
	return NULL;
}

static struct error *join_stretches(struct stretches *stretches, const struct item *item,
				    struct block_table *table, struct functions *functions)
{
	const struct stretch *given = item->ranges.stretches;
	const struct exit_entry *exits = table->exits;
	size_t count = 0;

	TRY_ALLOC(array_reserve(&stretches->made, item->ranges.count + 1));
	for (size_t i = 0; i < item->ranges.count; i++) {
		if (!exits[given[i].first].advance)
			TRY(block_table_learn(table, functions, stretch_block(&given[i])));
		stretches->made.items[count] = given[i];
		count += !i || exits[given[i].before].key != exits[given[i].first].plain_key;
	}
	stretches->made.items[count] = given[item->ranges.count];
	stretches->items = stretches->made.items;
	stretches->count = count;
	return NULL;
}

struct error *stretches_find(struct stretches *stretches, const struct item *item,
			     struct block_table *table, struct functions *functions)
{
	if (!item->ranges.stretches)
		return cut_ranges(stretches, item, table, functions);
	if (item->has_unlearnt)
		return join_stretches(stretches, item, table, functions);
	stretches->items = item->ranges.stretches;
	stretches->count = item->ranges.count;
	return NULL;
}

void stretches_free(struct stretches *stretches)
{
	array_free(&stretches->made);
	array_free(&stretches->sums);
}
