/* Coverage, as a tracefile of geninfo(1): a record for each source file of each binary. */
#include <inttypes.h>

#include "common/advice.h"
#include "common/text.h"
#include "common/units.h"
#include "decode/output/output.h"
#include "decode/profile/coverage.h"

#define MAX_INLINED_NAME 1024

struct tally {
	size_t found, hit;
};

static void count(struct tally *tally, uint64_t runs)
{
	tally->found++;
	tally->hit += runs != 0;
}

/* A reader ends a name at its first comma. */
static void write_inlined_name(FILE *out, const struct covered *function)
{
	char name[MAX_INLINED_NAME];

	snprintf(name, sizeof name, "%s", function->name);
	for (char *comma = name; (comma = strchr(comma, ','));)
		*comma = ';';
	print_safely(out, name);
	fprintf(out, ":%" PRIu32, function->place.line);
}

/*
 * The linkage name, which tells overloads apart: genhtml --demangle-cpp makes it readable. An
 * inlined function has none, so its line does that.
 */
static void write_name(FILE *out, const struct covered *function)
{
	if (function->is_inlined)
		write_inlined_name(out, function);
	else
		print_safely(out, function->function->linkage_name);
	fputc('\n', out);
}

static void write_function(FILE *out, const struct covered *function, struct tally *tally)
{
	fprintf(out, "FN:%" PRIu32 ",", function->place.line);
	write_name(out, function);
	fprintf(out, "FNDA:%" PRIu64 ",", function->count);
	write_name(out, function);
	count(tally, function->count);
}

/* Way 0 falls through and way 1 is taken. `block` numbers the branches of one line. */
static void write_branch(FILE *out, const struct covered *branch, size_t block, struct tally *tally)
{
	const uint64_t ways[] = { branch->count - branch->taken, branch->taken };

	for (size_t way = 0; way < COUNT_OF(ways); way++) {
		fprintf(out, "BRDA:%" PRIu32 ",%zu,%zu,", branch->place.line, block, way);
		if (branch->count)
			fprintf(out, "%" PRIu64 "\n", ways[way]);
		else
			fputs("-\n", out);
		count(tally, ways[way]);
	}
}

static void write_line(FILE *out, const struct covered *line, struct tally *tally)
{
	fprintf(out, "DA:%" PRIu32 ",%" PRIu64 "\n", line->place.line, line->count);
	count(tally, line->count);
}

/* Writes the source file that `first` begins, and returns what follows it. */
static const struct covered *write_record(FILE *out, const struct covered *first,
					  const struct covered *end)
{
	struct tally functions = { 0 }, branches = { 0 }, lines = { 0 };
	const struct covered *next = first, *first_of_line = NULL;

	fputs("TN:\nSF:", out);
	print_safely(out, first->place.file);
	fputc('\n', out);
	for (; next < end && strcmp(next->place.file, first->place.file) == 0; next++) {
		if (next->kind == COVERED_FUNCTION) {
			write_function(out, next, &functions);
		} else if (next->kind == COVERED_LINE) {
			write_line(out, next, &lines);
		} else {
			if (!first_of_line || first_of_line->place.line != next->place.line)
				first_of_line = next;
			write_branch(out, next, next - first_of_line, &branches);
		}
	}
	fprintf(out, "FNF:%zu\nFNH:%zu\nBRF:%zu\nBRH:%zu\nLF:%zu\nLH:%zu\nend_of_record\n",
		functions.found, functions.hit, branches.found, branches.hit, lines.found,
		lines.hit);
	return next;
}

static struct error *write_binary(struct job *job, struct execution *execution)
{
	struct coverage coverage = { 0 };
	struct error *error = execution_load(&job->series, execution)
				      ?: coverage_of(job->code, execution, &coverage);

	for (size_t done = 0; !error && done < coverage.count;)
		done = write_record(job->out, coverage.items + done,
				    coverage.items + coverage.count) -
		       coverage.items;
	array_free(&coverage);
	return error;
}

static struct error *note_incomplete(const struct summary *summary, struct notes *notes)
{
	static const char so[] = "so code that shows as not run may have run";
	const struct account *account = summary->account;

	if (account->gaps)
		return notes_add(notes, "the coverage is incomplete: the trace has %s gap%s, %s",
				 format_count(account->gaps).text, plural(account->gaps), so);
	if (summary->recording->filters.count || !summary_is_complete(summary))
		return notes_add(
			notes,
			"the coverage is incomplete: only a part of the run was recorded, %s", so);
	return NULL;
}

/* Without a chosen binary, it covers all that ran and have line information. */
static struct error *write_lcov(struct job *job)
{
	AUTO_EXECUTIONS struct executions executions = { 0 };
	const struct image *without_lines = NULL;
	size_t left_out = 0;

	TRY(executions_count(&job->series, job->options.binary, &executions));
	array_for_each (execution, &executions) {
		if (execution->has_lines)
			TRY(write_binary(job, execution));
		else if (!left_out++)
			without_lines = execution->image;
	}
	if (without_lines && left_out == executions.count)
		return error_hint(error_new("coverage needs line information, and %s has none",
					    without_lines->name),
				  ADVICE_LINES_OF_BINARY);
	if (without_lines)
		TRY(notes_add(&job->notes,
			      "the coverage leaves out %zu %s with no line information%s %s",
			      left_out, left_out == 1 ? "binary" : "binaries",
			      left_out == 1 ? ":" : ", such as", without_lines->name));
	TRY(job_summarise(job));
	return note_incomplete(&job->summary, &job->notes);
}

const struct output lcov_export = {
	.name = "lcov",
	.help = "line, function and branch coverage, for genhtml",
	.takes = TAKES_BINARY | TAKES_INPUTS,
	.needs = { STAGE_FLOW },
	.write = write_lcov,
	.usual_name = "coverage.info",
};
