/* Finds which unit, or which inlined call, an address belongs to. */
#include "common/partition.h"
#include "decode/image/symbols/lines.h"

bool line_table_is_code(const struct line_table *table, uint64_t address)
{
	const struct elf_function *sections = table->code.items;
	size_t index = PARTITION_POINT(i, table->code.count, sections[i].end <= address);

	return index < table->code.count && sections[index].start <= address;
}

struct error *ranges_add(struct line_table *table, struct owned_ranges *ranges, Dwarf_Die *die,
			 uint32_t owner)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t next = 0;
	     table->ranges_left && (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
		table->ranges_left--;
		if (start < end && line_table_is_code(table, start))
			TRY_ALLOC(array_push(ranges, (struct owned_range){ start, end, owner, 0 }));
	}
	return NULL;
}

static int compare_ranges(const void *first, const void *second)
{
	const struct owned_range *a = first, *b = second;

	return COMPARE(a->start, b->start) ?: COMPARE(a->owner, b->owner);
}

/* From the range before `next` outwards, the first that reaches `address`; plus one, or 0. */
static uint32_t innermost(const struct owned_ranges *ranges, uint32_t next, uint64_t address)
{
	while (next && ranges->items[next - 1].end <= address)
		next = ranges->items[next - 1].outer;
	return next;
}

void ranges_finish(struct owned_ranges *ranges)
{
	array_sort(ranges, compare_ranges);
	for (size_t i = 0; i < ranges->count; i++)
		ranges->items[i].outer = innermost(ranges, i, ranges->items[i].start);
}

const struct owned_range *ranges_find(const struct owned_ranges *ranges, uint64_t address)
{
	size_t next = PARTITION_POINT(i, ranges->count, ranges->items[i].start <= address);
	uint32_t found = innermost(ranges, next, address);

	return found ? &ranges->items[found - 1] : NULL;
}
