/* The ranges view: each run of instructions, with the exceptions and gaps between them. */
#include <inttypes.h>

#include "decode/output/view/listing.h"

static void describe(const struct listing *listing, const struct block *block,
		     const struct place *start, FILE *out)
{
	static const char *const isas[] = {
		[ISA_A64] = "A64", [ISA_A32] = "A32", [ISA_T32] = "T32", [ISA_OTHER] = NULL
	};
	uint64_t end = start->address + block->size;
	int width = listing->address_width;

	if (listing->json) {
		struct json json = json_members(out);

		json_address(&json, "start", start->address);
		json_address(&json, "end", end);
		json_uint(&json, "insns", block->insns);
		json_string(&json, "isa", isas[block->isa]);
		place_json(start, &json, "");
		json_end_object(&json);
		return;
	}
	fprintf(out, "%*" PRIx64 "..%-*" PRIx64 " %4" PRIu32 "  ", width, start->address, width,
		end, block->insns);
	place_print_name(start, out);
	place_print_file(start, out);
	fputc('\n', out);
}

static struct error *make_text(struct listing *listing, struct range range,
			       const struct cached_text **text)
{
	struct place start;

	TRY(place_find(listing->feed->code, listing->tables.mappings[range.mapping],
		       listing_range_address(listing, range), &start));
	describe(listing, &listing->blocks[range_block(range)], &start, listing->cache.draft);
	return text_cache_keep(&listing->cache, range_block(range), range.mapping, 0, text);
}

static struct error *list_ranges(void *context, const struct item *item)
{
	struct listing *listing = context;
	const struct origin origin = origin_of(item);
	const struct fragment head = listing_head(listing, "range", &origin);
	const struct range *range = item->ranges.items, *end = range + item->ranges.count;

	while (range < end) {
		const struct range *stop = range + MIN(end - range, LINES_AT_ONCE);
		const struct cached_text *text = NULL;
		struct fragment fragments[LINES_AT_ONCE];
		size_t count = 0, size = 0;

		for (; range < stop && (text = listing_range_text(listing, *range)); range++) {
			fragments[count] = text_part(text, 0);
			size += fragments[count++].size;
		}
		TRY(line_buffer_add_lines(&listing->buffer, head, fragments, count, 1, size));
		if (!text)
			TRY(make_text(listing, *range, &text));
	}
	return NULL;
}

static struct error *write_ranges(struct job *job)
{
	struct listing listing;
	struct error *error = listing_open(&listing, job);

	return listing_close(&listing,
			     error ? error : listing_each_batch(&listing, list_ranges, &listing));
}

const struct output ranges_view = {
	.name = "ranges",
	.help = "each run of instructions up to a branch",
	.takes = TAKES_LAST,
	.needs = { STAGE_FLOW },
	.write = write_ranges,
};
