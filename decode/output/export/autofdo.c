/*
 * Range and branch counts of one binary, in the text form that AutoFDO's tools read.
 *
 * The format has three lists, each after its length: ranges as "FIRST-LAST:COUNT", single addresses
 * (which only sampling gives), and branches as "FROM->TO:COUNT". Addresses are file offsets, in
 * hex.
 */
#include <inttypes.h>

#include "common/advice.h"
#include "common/units.h"
#include "decode/image/symbols.h"
#include "decode/output/output.h"
#include "decode/profile/execution.h"
#include "elf/file.h"

/* The tools need line information, so the user's own program is likely the one that has it. */
static struct execution *choose(const struct executions *executions)
{
	struct execution *first_elf = NULL;

	array_for_each (execution, executions) {
		if (execution->has_lines)
			return execution;
		if (!first_elf && execution->is_elf)
			first_elf = execution;
	}
	return first_elf;
}

/* Returns the number of lines that it gives, and with no stream only counts. */
static size_t list_pair(FILE *out, const struct elf_file *elf, uint64_t first, const char *between,
			uint64_t second, uint64_t count)
{
	if (!elf_file_offset_of(elf, first, &first) || !elf_file_offset_of(elf, second, &second))
		return 0;
	if (out)
		fprintf(out, "%" PRIx64 "%s%" PRIx64 ":%" PRIu64 "\n", first, between, second,
			count);
	return 1;
}

static size_t list_ranges(FILE *out, const struct elf_file *elf, const struct execution *execution)
{
	size_t lines = 0;

	array_for_each (range, &execution->ranges)
		lines += list_pair(out, elf, range->start, "-", range->last, range->count);
	return lines;
}

static size_t list_branches(FILE *out, const struct elf_file *elf,
			    const struct execution *execution)
{
	size_t lines = 0;

	array_for_each (branch, &execution->branches)
		lines += list_pair(out, elf, branch->from, "->", branch->to, branch->count);
	return lines;
}

/* From either kind of binary, create_gcov makes an empty profile and reports success. */
static struct error *note_unfit(struct code *code, const struct image *image,
				const struct elf_file *elf, struct notes *notes)
{
	if (!image_has_lines(code, image))
		return notes_add(notes,
				 "%s has no line information; give create_gcov a build with -g",
				 image->name);
	if (elf_file_section(elf, ".debug_line_str"))
		return notes_add(
			notes,
			"%s has DWARF 5, which create_gcov 0.19 cannot read; for that version, build with -gdwarf-4",
			image->name);
	return NULL;
}

/* Without a chosen binary, it takes the busiest that has line information, and says so. */
static struct error *write_autofdo(struct job *job)
{
	AUTO_EXECUTIONS struct executions executions = { 0 };
	AUTO_CLOSE_ELF struct elf_file elf = { 0 };
	FILE *out = job->out;

	TRY(executions_count(&job->series, job->options.binary, &executions));
	if (!executions.count)
		return NULL;

	struct execution *execution = choose(&executions);

	if (!execution)
		return error_hint(
			error_new("a profile is of an ELF file, and the code of %s is raw",
				  executions.items[0].image->name),
			ADVICE_PASS_PROGRAM);

	TRY(execution_load(&job->series, execution));
	struct image_file file = image_file(job->code, execution->image);

	TRY(elf_file_open_memory(file.bytes, file.size, execution->image->name, &elf));
	fprintf(out, "%zu\n", list_ranges(NULL, &elf, execution));
	list_ranges(out, &elf, execution);
	fprintf(out, "0\n%zu\n", list_branches(NULL, &elf, execution));
	list_branches(out, &elf, execution);
	TRY(note_unfit(job->code, execution->image, &elf, &job->notes));
	if (executions.count == 1)
		return NULL;
	return notes_add(
		&job->notes,
		"the profile is of %s (%s instructions), one of %zu binaries that ran; " ADVICE_CHOOSE_BINARY,
		execution->image->name, format_count(execution->instructions).text,
		executions.count);
}

const struct output autofdo_export = {
	.name = "autofdo",
	.help = "range and branch counts, for create_gcov",
	.takes = TAKES_BINARY | TAKES_INPUTS,
	.needs = { STAGE_FLOW },
	.write = write_autofdo,
	.usual_name = "profile.txt",
};
