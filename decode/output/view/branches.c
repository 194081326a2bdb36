/*
 * The branches view: each taken branch, with its target.
 *
 * A branch leads to the start of its thread's next range. So each block has two ready fragments:
 * the first half of the line for a branch out of it, and the second half for a branch into it.
 */
#include <inttypes.h>

#include "decode/output/view/listing.h"

#define NAME_WIDTH 28

/* The parts of a block's text. Its tag is the index of its image. */
enum {
	PART_FROM,
	PART_TO,
	PART_TO_OTHER_FILE,
};

/* A taken branch at the end of a batch, whose target the thread's next item tells. */
struct open_branch {
	bool is_open;
	struct range range;
	struct origin origin;
};

struct branches {
	struct listing listing;
	ARRAY(struct open_branch) open; /* by thread index */
};

static const struct {
	const char *json, *text;
} kinds[] = {
	[ENDING_JUMP] = { "jump", "jump" },
	[ENDING_INDIRECT_JUMP] = { "indirect-jump", "jump*" },
	[ENDING_CALL] = { "call", "call" },
	[ENDING_INDIRECT_CALL] = { "indirect-call", "call*" },
	[ENDING_RETURN] = { "return", "return" },
	[ENDING_EXCEPTION_RETURN] = { "exception-return", "eret" },
};

static void describe_from(const struct listing *listing, const struct block *block,
			  const struct place *from, FILE *out)
{
	if (block->ending == ENDING_NONE)
		return;
	if (listing->json) {
		struct json json = json_members(out);

		json_string(&json, "kind", kinds[block->ending].json);
		json_bool(&json, "conditional", block->conditional);
		json_address(&json, "from", from->address);
		place_json(from, &json, "from_");
		return;
	}
	bool plain_condition = block->conditional && block->ending == ENDING_JUMP;

	fprintf(out, "%-6s  %*" PRIx64 " ", plain_condition ? "cond" : kinds[block->ending].text,
		listing->address_width, from->address);
	pad_to(out, place_print_name(from, out), NAME_WIDTH);
	fputs(" -> ", out);
}

static void describe_to(const struct listing *listing, const struct place *to, bool other_file,
			FILE *out)
{
	if (listing->json) {
		struct json json = json_members(out);

		json_known_address(&json, "to", to->address);
		place_json(to, &json, "to_");
		json_end_object(&json);
		return;
	}
	if (to->address == UNKNOWN_ADDRESS)
		fprintf(out, "%*s", listing->address_width, "?");
	else
		fprintf(out, "%*" PRIx64 "%s", listing->address_width, to->address,
			to->image ? " " : "");
	place_print_name(to, out);
	if (other_file)
		place_print_file(to, out);
	fputc('\n', out);
}

static struct error *make_text(struct listing *listing, struct range range,
			       const struct cached_text **text)
{
	const struct block *block = &listing->blocks[range_block(range)];
	const struct mapping *mapping = listing->tables.mappings[range.mapping];
	uint64_t start = listing_range_address(listing, range);
	struct text_cache *cache = &listing->cache;
	struct place from, to;

	TRY(place_find(listing->feed->code, mapping, start + block->size - block->last_size,
		       &from));
	TRY(place_find(listing->feed->code, mapping, start, &to));
	describe_from(listing, block, &from, cache->draft);
	text_cache_end_part(cache);
	describe_to(listing, &to, false, cache->draft);
	text_cache_end_part(cache);
	describe_to(listing, &to, true, cache->draft);
	return text_cache_keep(cache, range_block(range), range.mapping,
			       mapping->region->image->index, text);
}

static struct error *find_text(struct listing *listing, struct range range,
			       const struct cached_text **text)
{
	*text = listing_range_text(listing, range);
	return *text ? NULL : make_text(listing, range, text);
}

/* Writes the first half of a line, and gives the image that the branch leaves. */
static struct error *put_from(struct listing *listing, struct fragment head, struct range range,
			      uint32_t *image)
{
	const struct cached_text *text;

	TRY(find_text(listing, range, &text));
	*image = text->tag;
	return line_buffer_add_line(&listing->buffer, head, text_part(text, PART_FROM));
}

static inline struct fragment second_half(const struct cached_text *to, uint32_t from_image)
{
	return likely(to->tag == from_image) ? text_part(to, PART_TO)
					     : text_part(to, PART_TO_OTHER_FILE);
}

static struct error *put_branch(struct listing *listing, struct fragment head, struct range from,
				struct range to)
{
	const struct cached_text *text;
	uint32_t image;

	TRY(put_from(listing, head, from, &image));
	TRY(find_text(listing, to, &text));
	return line_buffer_add(&listing->buffer, second_half(text, image));
}

static struct fragment close_branch(struct listing *listing, struct open_branch *open)
{
	open->is_open = false;
	return listing_head(listing, "branch", &open->origin);
}

static struct error *close_at_place(struct listing *listing, struct open_branch *open,
				    const struct place *to)
{
	uint32_t image;

	TRY(put_from(listing, close_branch(listing, open), open->range, &image));
	TRY(line_buffer_flush(&listing->buffer));
	describe_to(listing, to, to->image && to->image->index != image, listing->out);
	return check_written(listing->out);
}

/* Lists the branches out of those `ranges` whose bits are set in `taken`. */
static struct error *list_taken(struct listing *listing, struct fragment head,
				const struct range *ranges, uint64_t taken)
{
	for (;;) {
		struct fragment fragments[2 * LINES_AT_ONCE], *next = fragments;
		const struct range *range = NULL;
		size_t size = 0;

		for (; taken; taken &= taken - 1) {
			range = ranges + __builtin_ctzll(taken);
			const struct cached_text *from = listing_range_text(listing, range[0]);
			const struct cached_text *to = listing_range_text(listing, range[1]);

			if (unlikely(!from || !to))
				break;
			const struct fragment first = text_part(from, PART_FROM);
			const struct fragment second = second_half(to, from->tag);

			*next++ = first;
			*next++ = second;
			size += first.size + second.size;
		}
		TRY(line_buffer_add_lines(&listing->buffer, head, fragments, next - fragments, 2,
					  size));
		if (!taken)
			return NULL;
		TRY(put_branch(listing, head, range[0], range[1]));
		taken &= taken - 1;
	}
}

/*
 * Whether a branch is taken is as good as random, so a loop that asked would mispredict at every
 * third range. The taken ones are first sifted out by arithmetic alone.
 */
static struct error *list_inner_branches(struct listing *listing, const struct item *item)
{
	const struct origin origin = origin_of(item);
	const struct fragment head = listing_head(listing, "branch", &origin);
	size_t inner = item->ranges.count - 1;

	for (size_t done = 0; done < inner; done += LINES_AT_ONCE) {
		const struct range *ranges = item->ranges.items + done;
		uint64_t taken = 0;

		for (size_t i = 0; i < MIN(inner - done, LINES_AT_ONCE); i++)
			taken |= (uint64_t)range_taken(ranges[i]) << i;
		TRY(list_taken(listing, head, ranges, taken));
	}
	return NULL;
}

static struct error *list_ranges(struct listing *listing, const struct item *item,
				 struct open_branch *open)
{
	struct range last = item->ranges.items[item->ranges.count - 1];

	if (open->is_open)
		TRY(put_branch(listing, close_branch(listing, open), open->range,
			       item->ranges.items[0]));
	if (!item->selected)
		return NULL;
	*open = (struct open_branch){ range_taken(last), last, origin_of(item) };
	open->origin.time = item->end_time;
	return list_inner_branches(listing, item);
}

/* Where the thread was when the event came, if the event tells. */
static struct error *place_of_event(const struct listing *listing, const struct item *item,
				    struct place *place)
{
	if (item->kind == ITEM_EXCEPTION)
		return listing_place(listing, item, item->exception.address, place);
	if (item->kind == ITEM_ADDRESS)
		return listing_place(listing, item, item->address, place);
	if (item->kind == ITEM_GAP &&
	    (item->gap.reason == GAP_NO_IMAGE || item->gap.reason == GAP_WRONG_IMAGE)) {
		TRY(listing_place(listing, item, item->gap.address, place));
		/* Where the trace contradicts the code, the address is not a target. */
		if (item->gap.reason == GAP_NO_IMAGE ||
		    (place->image && place->image->state == IMAGE_WRONG))
			return NULL;
	}
	*place = (struct place){ .address = UNKNOWN_ADDRESS };
	return NULL;
}

static struct error *list_event(struct listing *listing, const struct item *item,
				struct open_branch *open)
{
	bool shown = item_breaks_flow(item) || item->kind == ITEM_ADDRESS;
	struct place place;

	if (open->is_open && (shown || item->kind == ITEM_TRACE_ON)) {
		TRY(place_of_event(listing, item, &place));
		TRY(close_at_place(listing, open, &place));
	}
	return shown && item->selected ? listing_event(listing, item) : NULL;
}

static struct error *list_items(struct branches *view)
{
	const struct place nowhere = { .address = UNKNOWN_ADDRESS };
	const struct item *item;

	for (;;) {
		TRY(listing_next(&view->listing, &item));
		if (!item)
			break;
		TRY_ALLOC(array_extend(&view->open, (size_t)item->thread->index + 1));
		struct open_branch *open = &view->open.items[item->thread->index];

		TRY(item->kind == ITEM_RANGES ? list_ranges(&view->listing, item, open)
					      : list_event(&view->listing, item, open));
	}
	array_for_each (open, &view->open)
		if (open->is_open)
			TRY(close_at_place(&view->listing, open, &nowhere));
	return NULL;
}

static struct error *write_branches(struct job *job)
{
	struct branches view = { 0 };
	struct error *error = listing_open(&view.listing, job);

	if (!error)
		error = list_items(&view);
	array_free(&view.open);
	return listing_close(&view.listing, error);
}

/* Whole threads give the targets of the branches at the edges of a filter. */
const struct output branches_view = {
	.name = "branches",
	.help = "each taken branch, with its target",
	.takes = TAKES_LAST,
	.needs = { STAGE_FLOW, .whole_threads = true },
	.write = write_branches,
};
