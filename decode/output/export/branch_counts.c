/*
 * Range and branch counts of one binary, in the text forms that create_gcov, llvm-profgen and BOLT
 * read. Addresses are in hex.
 *
 * The first two have lists, each after its length: ranges as "FIRST-LAST:COUNT", and branches as
 * "FROM->TO:COUNT". create_gcov has a third between them, of single addresses, which only sampling
 * gives.
 */
#include <inttypes.h>

#include "decode/output/export/subject.h"
#include "decode/output/output.h"

#define PROFGEN_PAGE_SIZE 0x1000

/* What an address becomes in a list. False leaves it out. */
typedef bool address_form(const struct elf_file *elf, uint64_t address, uint64_t *number);

struct listing_of_counts {
	const struct subject *subject;
	address_form *form;
	FILE *out; /* NULL only counts the lines */
};

/* llvm-profgen counts from the page at which the first executable segment begins. */
static bool offset_in_text(const struct elf_file *elf, uint64_t address, uint64_t *offset)
{
	array_for_each (segment, &elf->segments) {
		if (segment->executable) {
			*offset =
				address - segment->address / PROFGEN_PAGE_SIZE * PROFGEN_PAGE_SIZE;
			return address >= segment->address;
		}
	}
	return false;
}

static size_t list_pair(const struct listing_of_counts *listing, uint64_t first,
			const char *between, uint64_t second, uint64_t count)
{
	const struct elf_file *elf = &listing->subject->elf;

	if (!listing->form(elf, first, &first) || !listing->form(elf, second, &second))
		return 0;
	if (listing->out)
		fprintf(listing->out, "%" PRIx64 "%s%" PRIx64 ":%" PRIu64 "\n", first, between,
			second, count);
	return 1;
}

static size_t list_ranges(const struct listing_of_counts *listing)
{
	size_t lines = 0;

	array_for_each (range, &listing->subject->execution->ranges)
		lines += list_pair(listing, range->start, "-", range->last, range->count);
	return lines;
}

static size_t list_branches(const struct listing_of_counts *listing)
{
	size_t lines = 0;

	array_for_each (branch, &listing->subject->execution->branches)
		lines += list_pair(listing, branch->from, "->", branch->to, branch->count);
	return lines;
}

static void write_lists(const struct subject *subject, address_form *form, const char *between)
{
	FILE *out = subject->job->out;
	const struct listing_of_counts counted = { subject, form, NULL },
				       shown = { subject, form, out };

	fprintf(out, "%zu\n", list_ranges(&counted));
	list_ranges(&shown);
	fprintf(out, "%s%zu\n", between, list_branches(&counted));
	list_branches(&shown);
}

/* From an unfit binary, create_gcov makes an empty profile and reports success. */
static struct error *describe_for_create_gcov(const struct subject *subject)
{
	write_lists(subject, elf_file_offset_of, "0\n");
	if (!subject->execution->has_lines || !elf_file_section(&subject->elf, ".debug_line_str"))
		return subject_expect_lines(subject, "create_gcov");
	return notes_add(
		&subject->job->notes,
		"%s has DWARF 5, which create_gcov 0.19 cannot read; for that version, build with -gdwarf-4",
		subject->execution->image->name);
}

static struct error *describe_for_profgen(const struct subject *subject)
{
	write_lists(subject, offset_in_text, "");
	return subject_expect_lines(subject, "llvm-profgen");
}

static void put_straight_run(FILE *out, uint64_t first, uint64_t last, uint64_t count)
{
	if (count)
		fprintf(out, "F %" PRIx64 " %" PRIx64 " %" PRIu64 "\n", first, last, count);
}

/* BOLT counts the edges inside a range, so one that falls through takes in the next instruction. */
static struct error *describe_for_bolt(const struct subject *subject)
{
	const struct execution *execution = subject->execution;
	FILE *out = subject->job->out;

	array_for_each (branch, &execution->branches)
		fprintf(out, "B %" PRIx64 " %" PRIx64 " %" PRIu64 " 0\n", branch->from, branch->to,
			branch->count);
	array_for_each (range, &execution->ranges) {
		put_straight_run(out, range->start, range->last, range->taken);
		put_straight_run(out, range->start, range->end, range->count - range->taken);
	}
	if (elf_file_section(&subject->elf, ".rela.text"))
		return NULL;
	return notes_add(
		&subject->job->notes,
		"%s has no relocations, so BOLT cannot move its functions; link it with -Wl,-q",
		execution->image->name);
}

static struct error *write_autofdo(struct job *job)
{
	return write_subject(job, describe_for_create_gcov);
}

static struct error *write_profgen(struct job *job)
{
	return write_subject(job, describe_for_profgen);
}

static struct error *write_bolt(struct job *job)
{
	return write_subject(job, describe_for_bolt);
}

const struct output autofdo_export = {
	.name = "autofdo",
	.help = "range and branch counts, for create_gcov",
	.takes = TAKES_BINARY | TAKES_INPUTS,
	.needs = { STAGE_FLOW },
	.write = write_autofdo,
	.usual_name = "profile.txt",
};

const struct output profgen_export = {
	.name = "llvm-profgen",
	.help = "the same for llvm-profgen, and so for Clang",
	.takes = TAKES_BINARY | TAKES_INPUTS,
	.needs = { STAGE_FLOW },
	.write = write_profgen,
	.usual_name = "profgen.txt",
};

const struct output bolt_export = {
	.name = "bolt",
	.help = "the same for BOLT's perf2bolt --pa",
	.takes = TAKES_BINARY | TAKES_INPUTS,
	.needs = { STAGE_FLOW },
	.write = write_bolt,
	.usual_name = "bolt.txt",
};
