/* Chooses the code of an exported snapshot, which has one address space for all time. */
#include <inttypes.h>

#include "common/units.h"
#include "decode/output/export/snapshot_parts.h"

struct use {
	const struct mapping *mapping;
	uint64_t instructions;
	bool needed;
};

/* A range may run on from one mapping into the next, where no range starts. */
static void mark_next_mapping(const struct feed *feed, const struct item *item,
			      const struct mapping *mapping, struct use *uses)
{
	bool stands_in = !thread_is_recorded(item->thread);
	uint64_t until;
	const struct space *space = code_space(feed->code, item->source,
					       stands_in ? NULL : item->thread, item->time, &until);
	const struct mapping *next = space_find(space, mapping->end);

	if (next)
		uses[next->index].needed = true;
}

static struct error *count_uses(const struct feed *feed, struct use *uses)
{
	const struct block *blocks = flow_blocks(feed->flow);

	for (;;) {
		const struct item *item;

		TRY(feed_next(feed, &item));
		if (!item)
			return NULL;
		if (item->kind != ITEM_RANGES || !item->selected)
			continue;
		for (size_t i = 0; i < item->ranges.count; i++) {
			const struct block *block = &blocks[range_block(item->ranges.items[i])];
			struct use *use = &uses[item->ranges.items[i].mapping];

			use->needed = true;
			use->instructions += block->insns;
			if ((uint64_t)block->offset + block->size > use->mapping->region->size)
				mark_next_mapping(feed, item, use->mapping, uses);
		}
	}
}

static int most_used_first(const void *left, const void *right)
{
	const struct use *a = left, *b = right;

	return a->instructions != b->instructions ? COMPARE(b->instructions, a->instructions)
						  : COMPARE(a->mapping->index, b->mapping->index);
}

static uint64_t code_end(const struct mapping *mapping)
{
	return mapping->start + mapping->region->size;
}

static const struct mapping *overlapping_dump(const struct snapshot_parts *parts,
					      const struct mapping *mapping)
{
	array_for_each (dump, &parts->dumps)
		if ((*dump)->start < code_end(mapping) && mapping->start < code_end(*dump))
			return *dump;
	return NULL;
}

static bool holds_same_code(const struct mapping *dump, const struct mapping *mapping)
{
	return dump->start <= mapping->start && code_end(mapping) <= code_end(dump) &&
	       !memcmp(dump->region->bytes + (mapping->start - dump->start), mapping->region->bytes,
		       mapping->region->size);
}

static struct error *add_dump(struct snapshot_parts *parts, const struct use *use)
{
	const struct mapping *mapping = use->mapping, *rival = overlapping_dump(parts, mapping);
	FILE *file;

	if (rival && holds_same_code(rival, mapping))
		return NULL;
	if (rival)
		return notes_add(
			parts->notes,
			"a snapshot has one address space: %s at 0x%" PRIx64
			" is left out for %s, so its %s instruction%s will decode wrongly; "
			"--pid or --time chooses whose code is kept",
			mapping->region->image->name, mapping->start, rival->region->image->name,
			format_count(use->instructions).text, plural(use->instructions));
	TRY_ALLOC(array_push(&parts->dumps, mapping));
	TRY(snapshot_create(parts, &file, DUMP_FILE, mapping->start));
	fwrite(mapping->region->bytes, 1, mapping->region->size, file);
	return snapshot_finish(&file);
}

struct error *snapshot_write_code(struct snapshot_parts *parts, const struct feed *feed)
{
	const struct code_tables tables = code_tables(feed->code);
	AUTO_FREE struct use *uses = calloc(tables.mapping_count + 1, sizeof *uses);

	TRY_ALLOC(uses);
	for (size_t i = 0; i < tables.mapping_count; i++)
		uses[i].mapping = tables.mappings[i];
	TRY(count_uses(feed, uses));
	qsort(uses, tables.mapping_count, sizeof *uses, most_used_first);
	for (const struct use *use = uses; use < uses + tables.mapping_count; use++) {
		if (!use->needed)
			continue;
		TRY(mapping_load(feed->code, use->mapping));
		if (use->mapping->region->bytes && use->mapping->region->size)
			TRY(add_dump(parts, use));
	}
	if (!parts->dumps.count)
		return notes_add(parts->notes,
				 "the snapshot has no code: only its packets can be listed");
	return NULL;
}
