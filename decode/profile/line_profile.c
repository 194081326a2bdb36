/* Counts blocks, and only then looks up the lines of their instructions. */
#include "decode/profile/line_profile.h"

#include "decode/stack/block_table.h"

static int compare_texts(const char *a, const char *b)
{
	return strcmp(a ? a : "", b ? b : "");
}

static int by_line(const void *one, const void *other)
{
	const struct line_sum *a = one, *b = other;
	int order = COMPARE(a->image->index, b->image->index);

	order = order ? order
		      : COMPARE(a->symbol ? a->symbol->start + 1 : 0,
				b->symbol ? b->symbol->start + 1 : 0);
	order = order ? order : compare_texts(a->line.file, b->line.file);
	return order ? order : COMPARE(a->line.line, b->line.line);
}

static int by_instructions(const void *one, const void *other)
{
	const struct line_sum *a = one, *b = other;

	return a->instructions != b->instructions ? COMPARE(b->instructions, a->instructions)
						  : by_line(a, b);
}

static struct error *add_instruction(const struct series *series, const struct image *image,
				     uint64_t address, uint64_t count, struct line_profile *profile)
{
	struct code *code = series->feed->code;
	struct line_sum sum = { image, .instructions = count };
	struct source_place place;
	uint64_t until;

	TRY(image_symbol_at(code, image, address, &sum.symbol, &until));
	TRY(image_source_at(code, image, address, &place));
	if (place.at.file)
		sum.line = place.at;
	TRY(pool_image(series->pool, &sum.image));
	TRY(pool_symbol(series->pool, &sum.symbol));
	TRY(pool_text(series->pool, &sum.line.file));
	profile->has_lines |= place.at.file != NULL;
	profile->instructions += count;
	if (profile->lines.count && by_line(array_last(&profile->lines), &sum) == 0)
		array_last(&profile->lines)->instructions += count;
	else
		TRY_ALLOC(array_push(&profile->lines, sum));
	return NULL;
}

/* How often each block ran, by its index. */
struct block_counts {
	ARRAY(uint64_t);
};

static struct error *count_blocks(const struct feed *feed, struct block_counts *counts)
{
	for (;;) {
		const struct item *item;

		TRY(feed_next(feed, &item));
		if (!item)
			return NULL;
		if (item->kind != ITEM_RANGES || !item->selected)
			continue;
		TRY_ALLOC(array_extend(counts, flow_block_count(feed->flow)) && counts->items);
		for (size_t i = 0; i < item->ranges.count; i++)
			counts->items[range_block(item->ranges.items[i])]++;
	}
}

static struct error *add_block(const struct series *series, const struct block *block,
			       uint64_t count, struct line_profile *profile)
{
	const struct region *region = code_tables(series->feed->code).regions[block->region];
	uint64_t offset = block->offset;

	for (uint32_t i = 0; i < block->insns; i++) {
		TRY(add_instruction(series, region->image, region->file_address + offset, count,
				    profile));
		offset += block_instruction_size(region, block, offset);
	}
	return NULL;
}

static struct error *add_input(const struct series *series, struct line_profile *profile)
{
	const struct feed *feed = series->feed;
	AUTO_ARRAY struct block_counts counts = { 0 };
	size_t kept = 0;

	TRY(count_blocks(feed, &counts));
	for (size_t i = 0; i < counts.count; i++)
		if (counts.items[i])
			TRY(add_block(series, &flow_blocks(feed->flow)[i], counts.items[i],
				      profile));
	array_sort(&profile->lines, by_line);
	array_for_each (sum, &profile->lines) {
		if (kept && by_line(&profile->lines.items[kept - 1], sum) == 0)
			profile->lines.items[kept - 1].instructions += sum->instructions;
		else
			profile->lines.items[kept++] = *sum;
	}
	profile->lines.count = kept;
	return NULL;
}

struct error *profile_lines(struct series *series, struct line_profile *profile)
{
	do {
		TRY(add_input(series, profile));
		TRY(series->next(series));
	} while (!series->is_over);
	array_sort(&profile->lines, by_instructions);
	return NULL;
}
