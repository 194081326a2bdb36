/* Ranges may overlap, so each adds its count at its start and takes it away at its end. */
#include "decode/profile/levels.h"

#include "common/partition.h"

static int compare_levels(const void *first, const void *second)
{
	const struct level *a = first, *b = second;

	return COMPARE(a->address, b->address);
}

struct error *levels_of(const struct execution *execution, struct levels *levels)
{
	uint64_t count = 0;
	size_t kept = 0;

	array_for_each (range, &execution->ranges) {
		TRY_ALLOC(array_push(levels, (struct level){ range->start, range->count }));
		TRY_ALLOC(array_push(levels, (struct level){ range->end, -range->count }));
	}
	array_sort(levels, compare_levels);
	array_for_each (change, levels) {
		count += change->count;
		if (kept && levels->items[kept - 1].address == change->address)
			kept--;
		levels->items[kept++] = (struct level){ change->address, count };
	}
	levels->count = kept;
	return NULL;
}

uint64_t highest_count(const struct levels *levels, uint64_t start, uint64_t end)
{
	size_t next = PARTITION_POINT(i, levels->count, levels->items[i].address <= start);
	uint64_t highest = next ? levels->items[next - 1].count : 0;

	for (; next < levels->count && levels->items[next].address < end; next++)
		highest = MAX(highest, levels->items[next].count);
	return highest;
}
