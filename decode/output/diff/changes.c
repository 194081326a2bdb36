/* Profiles two jobs, and writes how their functions and stacks differ. */
#include "decode/output/diff/changes.h"

#include "decode/output/export/flamegraph.h"

struct profiles {
	struct function_profile sides[SIDE_COUNT];
};

static void free_profiles(struct profiles *profiles)
{
	function_profile_free(&profiles->sides[BEFORE]);
	function_profile_free(&profiles->sides[AFTER]);
}

struct error *compare_jobs(struct job *const jobs[SIDE_COUNT], struct difference *difference,
			   struct notes *notes)
{
	CLEANUP(free_profiles) struct profiles profiles = { 0 };

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		TRY(job_start(jobs[side], (struct needs){ .stage = STAGE_WALK }));
		TRY(profile_functions(&jobs[side]->series, &profiles.sides[side]));
	}
	return compare_profiles(profiles.sides, difference, notes);
}

static void json_pair(struct json *json, const char *key, bool is_known, uint64_t before,
		      uint64_t after)
{
	if (!is_known) {
		json_null(json, key);
		return;
	}
	json_begin_array(json, key);
	json_uint(json, NULL, before);
	json_uint(json, NULL, after);
	json_end_array(json);
}

static void json_changes(const struct report *report, const struct difference *difference)
{
	struct json *json = report->json;

	json_pair(json, "instructions", true, difference->instructions[BEFORE],
		  difference->instructions[AFTER]);
	json_pair(json, "time", report->has_times, difference->time[BEFORE],
		  difference->time[AFTER]);
	json_begin_array(json, "functions");
	for (size_t i = 0; i < rows_shown(report, difference->functions.count); i++) {
		const struct function_change *row = &difference->functions.items[i];
		const struct function_sums *a = &row->sums[BEFORE], *b = &row->sums[AFTER];

		json_begin_object(json, NULL);
		json_string(json, "name", row->name);
		json_string(json, "file", row->file);
		json_pair(json, "self", true, a->self, b->self);
		json_pair(json, "total", true, a->total, b->total);
		json_pair(json, "calls", true, a->calls, b->calls);
		json_pair(json, "self_time", report->has_times, a->self_time, b->self_time);
		json_pair(json, "time", report->has_times, a->time, b->time);
		json_end_object(json);
	}
	json_end_array(json);
}

static bool has_changed(const struct function_change *row)
{
	const struct function_sums *a = &row->sums[BEFORE], *b = &row->sums[AFTER];

	return a->self != b->self || a->total != b->total || a->calls != b->calls;
}

enum column {
	COLUMN_SELF_CHANGE,
	COLUMN_GROWTH,
	COLUMN_SELF_BEFORE,
	COLUMN_SELF_AFTER,
	COLUMN_TOTAL_CHANGE,
	COLUMN_CALLS_BEFORE,
	COLUMN_CALLS_AFTER,
	COLUMN_COUNT,
};

struct cells {
	struct unit_text columns[COLUMN_COUNT];
};

static struct unit_text format_change(uint64_t before, uint64_t after)
{
	struct unit_text change;

	snprintf(change.text, sizeof change.text, "%s%.30s",
		 after > before   ? "+"
		 : after < before ? "-"
				  : "",
		 format_count(distance(before, after)).text);
	return change;
}

static struct cells cells_of(const struct function_change *row)
{
	const struct function_sums *a = &row->sums[BEFORE], *b = &row->sums[AFTER];

	return (struct cells){ { format_change(a->self, b->self), format_growth(a->self, b->self),
				 format_count(a->self), format_count(b->self),
				 format_change(a->total, b->total), format_count(a->calls),
				 format_count(b->calls) } };
}

static void print_headings(FILE *out, const int *widths, const char *const *headings,
			   const char *last)
{
	for (enum column column = 0; column < COLUMN_COUNT; column++)
		fprintf(out, "%s%*s", column ? "  " : "", widths[column], headings[column]);
	fprintf(out, "%s\n", last);
}

static void print_changes(const struct report *report, const struct difference *difference,
			  const char *const labels[SIDE_COUNT])
{
	static const char *const upper[] = {
		"self", "", "self", "self", "total", "calls", "calls"
	};
	const char *const lower[] = { "change",      "",       labels[BEFORE],
				      labels[AFTER], "change", labels[BEFORE],
				      labels[AFTER] };
	int widths[COLUMN_COUNT];
	size_t changed = 0, shown = 0;
	const char *file = NULL;
	bool with_files = false;

	for (enum column column = 0; column < COLUMN_COUNT; column++)
		widths[column] = MAX(strlen(upper[column]), strlen(lower[column]));
	array_for_each (row, &difference->functions) {
		if (!has_changed(row) || rows_shown(report, ++changed) == shown)
			continue;
		shown++;
		for (enum column column = 0; column < COLUMN_COUNT; column++)
			widths[column] = MAX(widths[column],
					     (int)strlen(cells_of(row).columns[column].text));
		file = file ?: row->file;
		with_files |= row->file && strcmp(row->file, file) != 0;
	}
	if (!changed) {
		fputs("each function ran the same number of instructions in both\n", report->out);
		return;
	}
	print_headings(report->out, widths, upper, "");
	print_headings(report->out, widths, lower, "  function");
	for (size_t i = 0, left = shown; left; i++) {
		const struct function_change *row = &difference->functions.items[i];
		const struct cells cells = cells_of(row);
		size_t used = 0;

		if (!has_changed(row))
			continue;
		left--;
		for (enum column column = 0; column < COLUMN_COUNT; column++)
			used += fprintf(report->out, "%*s  ", widths[column],
					cells.columns[column].text);
		print_function(report, row->sums[AFTER].function ?: row->sums[BEFORE].function,
			       with_files, used);
	}
	print_left_out(report, changed - shown, "function");
}

void write_changes(const struct report *report, const struct difference *difference,
		   const char *const labels[SIDE_COUNT])
{
	if (report->json)
		json_changes(report, difference);
	else
		print_changes(report, difference, labels);
}

struct drawing {
	struct job passes[SIDE_COUNT];
	struct weighted_stacks sides[SIDE_COUNT];
	struct stack_difference difference;
};

static void free_drawing(struct drawing *drawing)
{
	stack_difference_free(&drawing->difference);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		weighted_stacks_free(&drawing->sides[side]);
		job_stop(&drawing->passes[side]);
	}
}

struct error *draw_changes(struct job *const jobs[SIDE_COUNT], const char *title, bool is_complete,
			   FILE *picture)
{
	CLEANUP(free_drawing)
	struct drawing drawing = { .passes = { job_pass(jobs[BEFORE]), job_pass(jobs[AFTER]) } };

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		struct job *pass = &drawing.passes[side];

		TRY(job_start(pass, (struct needs){ STAGE_WALK, .inlines = true }));
		TRY(weigh_stacks(&pass->series, WEIGHT_INSTRUCTIONS, &drawing.sides[side]));
	}
	TRY(compare_stacks(drawing.sides, &drawing.difference));
	jobs[AFTER]->observer.decoded(jobs[AFTER]->observer.context);
	return write_differential_flamegraph(picture, jobs[AFTER]->options.path,
					     &drawing.difference, title, is_complete);
}
