/* The insns view: each instruction, disassembled, and on request the source lines among them. */
#include <inttypes.h>

#include "common/advice.h"
#include "common/map.h"
#include "common/text.h"
#include "decode/isa/disassemble.h"
#include "decode/output/source_text.h"
#include "decode/output/view/listing.h"

#define NAME_WIDTH 28
#define WORD_SIZE 4
#define HALFWORD_SIZE 2

/* The parts of an instruction's text. */
enum {
	PART_INSTRUCTION,
	PART_SOURCE,
};

/* The tag of an instruction's text. */
union insn_tag {
	uint32_t all;
	struct {
		uint32_t line : 26; /* a number for its file and line; 0 if it has none */
		uint32_t size : 3;
		uint32_t set : 3; /* the same bytes may run as Arm and as Thumb */
	};
};

struct insns {
	struct listing listing;
	struct job *job;
	struct disassembler *disassembler;
	struct source_text sources;
	struct map line_numbers; /* by file and line */
	bool found_lines;
	/* The source line that was shown last, and in which thread. */
	uint32_t shown;
	const struct thread *thread;
};

static enum instruction_set set_of(const struct insns *view, const struct item *item, enum isa isa)
{
	const struct source *source = &view->listing.feed->recording->sources.items[item->source];

	if (isa == ISA_T32)
		return source->profile == PROFILE_M ? INSTRUCTIONS_T32_M : INSTRUCTIONS_T32;
	return isa == ISA_A64 ? INSTRUCTIONS_A64 : INSTRUCTIONS_A32;
}

static void describe(const struct insns *view, const struct place *place,
		     const struct instruction *insn, struct source_line line, FILE *out)
{
	if (view->listing.json) {
		struct json json = json_members(out);

		json_address(&json, "address", place->address);
		json_string(&json, "text", insn->size ? insn->text : NULL);
		place_json(place, &json, "");
		if (view->job->options.source) {
			json_string(&json, "source_file", line.file);
			json_count_if(&json, "line", line.file, line.line);
		}
		json_end_object(&json);
		return;
	}
	fprintf(out, "%*" PRIx64 " ", view->listing.address_width, place->address);
	pad_to(out, place_print_name(place, out), NAME_WIDTH);
	fprintf(out, "  %s\n", insn->size ? insn->text : "?");
}

static struct error *describe_line(struct insns *view, struct source_line line, union insn_tag *tag,
				   FILE *out)
{
	const char *text;
	uint32_t file;

	TRY(source_text_line(&view->sources, line.file, line.line, &file, &text));
	struct map_entry *number = map_add(&view->line_numbers, map_key(file, line.line));

	TRY_ALLOC(number);
	if (!number->value)
		number->value = view->line_numbers.count;
	tag->line = number->value;
	size_t columns = print_safely(out, basename(line.file));

	columns += fprintf(out, ":%" PRIu32, line.line);
	if (text && *text) {
		pad_to(out, columns, view->listing.address_width + 1 + NAME_WIDTH);
		fputs("  // ", out);
		print_safely(out, text);
	}
	fputc('\n', out);
	return NULL;
}

static struct error *make_text(struct insns *view, const struct mapping *mapping, uint32_t offset,
			       enum instruction_set set, const struct cached_text **text)
{
	struct text_cache *cache = &view->listing.cache;
	struct code *code = view->listing.feed->code;
	const struct region *region = mapping->region;
	struct instruction insn = { 0 };
	struct source_place source;
	struct place place;

	source.at = (struct source_line){ 0 };
	TRY(place_find(code, mapping, mapping->start + offset, &place));
	if (region->bytes && offset < region->size) {
		TRY(disassemble(view->disassembler, set, region->bytes + offset,
				region->size - offset, place.address, &insn));
		if (view->job->options.source)
			TRY(image_source_at(code, place.image, place.file_address, &source));
	}
	union insn_tag tag = { .size = insn.size ? insn.size : WORD_SIZE, .set = set };

	describe(view, &place, &insn, source.at, cache->draft);
	text_cache_end_part(cache);
	if (source.at.file && !view->listing.json)
		TRY(describe_line(view, source.at, &tag, cache->draft));
	view->found_lines |= source.at.file != NULL;
	return text_cache_keep(cache, offset / HALFWORD_SIZE, mapping->index, tag.all, text);
}

static struct error *list_instruction(struct insns *view, struct fragment head,
				      const struct mapping *mapping, enum instruction_set set,
				      uint64_t *address)
{
	struct listing *listing = &view->listing;
	uint32_t offset = *address - mapping->start;
	const struct cached_text *text =
		text_cache_find(&listing->cache, offset / HALFWORD_SIZE, mapping->index);

	if (unlikely(!text || (union insn_tag){ text->tag }.set != set))
		TRY(make_text(view, mapping, offset, set, &text));
	const union insn_tag tag = { text->tag };

	if (tag.line && tag.line != view->shown)
		TRY(line_buffer_add_line(&listing->buffer, head, text_part(text, PART_SOURCE)));
	view->shown = tag.line;
	*address += tag.size;
	return line_buffer_add_line(&listing->buffer, head, text_part(text, PART_INSTRUCTION));
}

static struct error *list_range(struct insns *view, const struct item *item, struct fragment head,
				struct range range)
{
	const struct listing *listing = &view->listing;
	const struct block *block = &listing->blocks[range_block(range)];
	const struct mapping *mapping = listing->tables.mappings[range.mapping];
	enum instruction_set set = set_of(view, item, block->isa);
	uint64_t address = listing_range_address(listing, range);

	for (uint32_t i = 0; i < block->insns; i++) {
		if (unlikely(address >= mapping->end)) {
			const struct mapping *next = listing_mapping(listing, item, address);

			mapping = next ? next : mapping;
		}
		TRY(list_instruction(view, head, mapping, set, &address));
	}
	return NULL;
}

static struct error *list_ranges(void *context, const struct item *item)
{
	struct insns *view = context;
	const struct origin origin = origin_of(item);
	const struct fragment head = listing_head(&view->listing, "insn", &origin);

	if (item->thread != view->thread)
		view->shown = 0;
	view->thread = item->thread;
	for (size_t i = 0; i < item->ranges.count; i++)
		TRY(list_range(view, item, head, item->ranges.items[i]));
	return NULL;
}

static struct error *list_all(struct insns *view)
{
	TRY(disassembler_open(&view->disassembler));
	TRY(listing_each_batch(&view->listing, list_ranges, view));
	if (!view->job->options.source || view->found_lines || !view->thread)
		return NULL;
	return notes_add(&view->job->notes, "no source lines were found: " ADVICE_LINES_OF_LISTING);
}

static struct error *write_insns(struct job *job)
{
	struct insns view = { .job = job };
	struct error *error = listing_open(&view.listing, job);

	if (!error)
		error = list_all(&view);
	disassembler_close(view.disassembler);
	map_free(&view.line_numbers);
	source_text_free(&view.sources);
	return listing_close(&view.listing, error);
}

const struct output insns_view = {
	.name = "insns",
	.help = "each instruction, disassembled",
	.takes = TAKES_SOURCE | TAKES_LAST,
	.needs = { STAGE_FLOW },
	.write = write_insns,
};
