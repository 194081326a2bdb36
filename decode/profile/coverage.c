/* Lays the counts of a binary's ranges over its line tables. */
#include "decode/profile/coverage.h"

#include "common/partition.h"
#include "decode/isa/instruction.h"
#include "decode/profile/covered_functions.h"
#include "decode/profile/levels.h"
#include "elf/file.h"

/* B.cond and BC.cond; CBZ, CBNZ, TBZ and TBNZ. */
#define A64_CONDITIONAL_MASK 0xff000000U
#define A64_CONDITIONAL 0x54000000U
#define A64_TEST_MASK 0x7c000000U
#define A64_TEST 0x34000000U

struct coverer {
	struct code *code;
	const struct execution *execution;
	struct image_file file;
	struct elf_file elf;
	struct levels levels;
	ARRAY(struct executed_range) conditionals; /* by their last instruction */
	struct coverage *coverage;
};

static void close_coverer(struct coverer *coverer)
{
	elf_file_close(&coverer->elf);
	array_free(&coverer->levels);
	array_free(&coverer->conditionals);
}

static int compare_conditionals(const void *first, const void *second)
{
	const struct executed_range *a = first, *b = second;

	return COMPARE(a->last, b->last);
}

static struct error *read_ranges(struct coverer *coverer)
{
	array_for_each (range, &coverer->execution->ranges)
		if (range->conditional)
			TRY_ALLOC(array_push(&coverer->conditionals, *range));
	array_sort(&coverer->conditionals, compare_conditionals);
	return levels_of(coverer->execution, &coverer->levels);
}

/* The branches that ran, once for each range that ends in one. */
static struct error *add_run_branches(struct coverer *coverer, struct covered branch, uint64_t end)
{
	const struct executed_range *ranges = coverer->conditionals.items;
	size_t count = coverer->conditionals.count;

	for (size_t next = PARTITION_POINT(i, count, ranges[i].last < branch.address);
	     next < count && ranges[next].last < end; next++) {
		branch.address = ranges[next].last;
		branch.count = ranges[next].count;
		branch.taken = ranges[next].taken;
		TRY_ALLOC(array_push(coverer->coverage, branch));
	}
	return NULL;
}

/* In 32-bit code, nothing but the trace tells Arm from Thumb, so only A64 is searched. */
static struct error *add_all_branches(struct coverer *coverer, struct covered branch, uint64_t end)
{
	uint64_t offset;

	if (coverer->elf.machine != EM_AARCH64 ||
	    !elf_file_offset_of(&coverer->elf, branch.address, &offset))
		return NULL;
	for (; branch.address < end && offset <= coverer->file.size - A64_SIZE;
	     branch.address += A64_SIZE, offset += A64_SIZE) {
		uint32_t instruction = instruction_at(coverer->file.bytes + offset);

		if ((instruction & A64_CONDITIONAL_MASK) == A64_CONDITIONAL ||
		    (instruction & A64_TEST_MASK) == A64_TEST)
			TRY_ALLOC(array_push(coverer->coverage, branch));
	}
	return NULL;
}

static struct error *add_line(void *context, uint64_t start, uint64_t end, struct source_line place)
{
	struct coverer *coverer = context;
	struct covered branch = { .kind = COVERED_BRANCH, .place = place, .address = start };
	struct covered line = { COVERED_LINE, place, start,
				.count = highest_count(&coverer->levels, start, end) };
	struct source_place source;
	uint64_t until;

	TRY(image_source_at(coverer->code, coverer->execution->image, start, &source));
	TRY(image_symbol_at(coverer->code, coverer->execution->image, start, &line.function,
			    &until));
	line.name = line.function ? line.function->name : NULL;
	if (source.inline_count)
		line.name = source.inlined[source.inline_count - 1].name;
	line.is_inlined = source.inline_count && line.name;
	TRY_ALLOC(array_push(coverer->coverage, line));
	TRY(add_run_branches(coverer, branch, end));
	return add_all_branches(coverer, branch, end);
}

/* A loop may lead back to a function's first instruction without entering the function. */
static uint64_t entries_of(const struct coverer *coverer, const struct symbol *function)
{
	const struct executed_branch *branches = coverer->execution->branches.items;
	size_t count = coverer->execution->branches.count;
	uint64_t entries = highest_count(&coverer->levels, function->start, function->start + 1);

	for (size_t next = PARTITION_POINT(i, count, branches[i].from < function->start);
	     next < count && branches[next].from < function->end; next++)
		if (branches[next].to == function->start && !branches[next].is_call)
			entries -= MIN(entries, branches[next].count);
	/* It may have been entered before the trace began. */
	return entries ?: highest_count(&coverer->levels, function->start, function->end) != 0;
}

static struct error *add_functions(struct coverer *coverer)
{
	const struct image *image = coverer->execution->image;
	const struct symbol *symbols;
	size_t count;

	TRY(image_symbols(coverer->code, image, &symbols, &count));
	for (size_t i = 0; i < count; i++) {
		struct source_place place;

		TRY(image_source_at(coverer->code, image, symbols[i].start, &place));

		struct covered function = {
			.kind = COVERED_FUNCTION,
			.place = place.inline_count ? place.inlined[0].called_from : place.at,
			.address = symbols[i].start,
			.count = entries_of(coverer, &symbols[i]),
			.function = &symbols[i],
			.name = symbols[i].name,
		};

		if (function.place.file)
			TRY_ALLOC(array_push(coverer->coverage, function));
	}
	return NULL;
}

static int compare_places(const struct covered *a, const struct covered *b)
{
	int by_file = a->place.file == b->place.file ? 0 : strcmp(a->place.file, b->place.file);

	return by_file ?: COMPARE(a->kind, b->kind) ?: COMPARE(a->place.line, b->place.line);
}

static int compare_covered(const void *first, const void *second)
{
	const struct covered *a = first, *b = second;

	return compare_places(a, b) ?: COMPARE(a->address, b->address);
}

/*
 * The parts of a line in one function run together, so the busiest tells how often the line ran
 * there. Its copies in other functions add to that.
 */
static void join_parts(struct coverage *coverage)
{
	struct covered *last = NULL;
	uint64_t in_function = 0;

	array_for_each (part, coverage) {
		bool same_line = last && compare_places(last, part) == 0;

		if (same_line && part->kind == COVERED_LINE) {
			if (part->function != last->function)
				in_function = 0;
			last->function = part->function;
			last->name = last->is_inlined ? part->name : last->name;
			last->is_inlined &= part->is_inlined;
			last->count += part->count - MIN(part->count, in_function);
			in_function = MAX(in_function, part->count);
		} else if (same_line && part->address == last->address) {
			last->count += part->count;
			last->taken += part->taken;
		} else {
			last = last ? last + 1 : coverage->items;
			*last = *part;
			in_function = part->count;
		}
	}
	coverage->count = last ? last - coverage->items + 1 : 0;
}

struct error *coverage_of(struct code *code, const struct execution *execution,
			  struct coverage *coverage)
{
	CLEANUP(close_coverer)
	struct coverer coverer = { .code = code,
				   .execution = execution,
				   .file = image_file(code, execution->image),
				   .coverage = coverage };

	TRY(elf_file_open_memory(coverer.file.bytes, coverer.file.size, execution->image->name,
				 &coverer.elf));
	TRY(read_ranges(&coverer));
	TRY(image_each_line(code, execution->image, add_line, &coverer));
	TRY(add_functions(&coverer));
	array_sort(coverage, compare_covered);
	join_parts(coverage);
	TRY(reconcile_coverage(coverage));
	array_sort(coverage, compare_covered);
	return NULL;
}
