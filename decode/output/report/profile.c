/* The functions and tree reports. */
#include "decode/profile/profile.h"
#include "decode/output/report/report.h"
#include "decode/profile/near_names.h"

#define TREE_LEVELS 16

static void json_functions(const struct report *report, const struct function_profile *profile)
{
	struct json *json = report->json;

	json_uint(json, "instructions", profile->instructions);
	json_count_if(json, "time", report->has_times, profile->time);
	json_begin_array(json, "functions");
	for (size_t i = 0; i < rows_shown(report, profile->functions.count); i++) {
		const struct function_sums *sums = &profile->functions.items[i];

		json_begin_object(json, NULL);
		json_function(json, "name", sums->function);
		json_uint(json, "self", sums->self);
		json_uint(json, "total", sums->total);
		json_uint(json, "calls", sums->calls);
		json_count_if(json, "self_time", report->has_times, sums->self_time);
		json_count_if(json, "time", report->has_times, sums->time);
		json_end_object(json);
	}
	json_end_array(json);
}

static bool has_several_files(const struct function_profile *profile)
{
	const struct image *first = NULL;

	array_for_each (sums, &profile->functions) {
		first = first ? first : sums->function->image;
		if (sums->function->image && sums->function->image != first)
			return true;
	}
	return false;
}

static size_t print_calls_and_time(const struct report *report, int calls_width, const char *calls,
				   const char *time)
{
	size_t used = fprintf(report->out, "%*s  ", calls_width, calls);

	return report->has_times ? used + fprintf(report->out, "%*s  ", DURATION_WIDTH, time)
				 : used;
}

static size_t print_share(FILE *out, int width, uint64_t part, uint64_t whole)
{
	return fprintf(out, "%*s %*s  ", width, format_count(part).text, PERCENT_WIDTH,
		       format_percent(part, whole).text);
}

static void report_functions(const struct report *report, const struct function_profile *profile)
{
	const struct function_sums *rows = profile->functions.items;
	size_t count = rows_shown(report, profile->functions.count);
	bool with_files = has_several_files(profile);
	int width = count_width(profile->instructions, "total"), calls = 0;
	FILE *out = report->out;

	if (report->json) {
		json_functions(report, profile);
		return;
	}
	for (size_t i = 0; i < count; i++)
		calls = MAX(calls, count_width(rows[i].calls, "calls"));
	fprintf(out, "%*s %*s  %*s %*s  ", width, "self", PERCENT_WIDTH, "", width, "total",
		PERCENT_WIDTH, "");
	print_calls_and_time(report, calls, "calls", "time");

	fputs("function\n", out);
	for (const struct function_sums *row = rows; count && row < rows + count; row++) {
		size_t used = print_share(out, width, row->self, profile->instructions);

		used += print_share(out, width, row->total, profile->instructions);
		used += print_calls_and_time(report, calls, format_count(row->calls).text,
					     format_duration(row->time).text);
		print_function(report, row->function, with_files, used);
	}
	print_left_out(report, profile->functions.count - count, "function");
}

static struct error *write_functions(struct job *job)
{
	CLEANUP(function_profile_free) struct function_profile profile = { 0 };
	struct report report;

	TRY(profile_functions(&job->series, &profile));
	TRY(report_begin(job, &report));
	report_functions(&report, &profile);
	return report_end(&report, NULL);
}

static int descending(const void *one, const void *other)
{
	return COMPARE(*(const uint64_t *)other, *(const uint64_t *)one);
}

/* Which frames are among the heaviest. No callee outweighs its caller, so those form a tree. */
struct cut {
	uint64_t least;
	size_t ties; /* how many more of just that weight */
};

static struct error *find_cut(const struct report *report, const struct weighted_stacks *tree,
			      struct cut *cut)
{
	size_t count = tree->frames.count, shown = rows_shown(report, count);

	*cut = (struct cut){ 0, count };
	if (shown == count)
		return NULL;
	AUTO_FREE uint64_t *totals = calloc(count, sizeof *totals);

	TRY_ALLOC(totals);
	for (size_t i = 0; i < count; i++)
		totals[i] = tree->frames.items[i].total;
	qsort(totals, count, sizeof *totals, descending);
	*cut = (struct cut){ totals[shown - 1], 0 };
	for (size_t i = 0; i < shown; i++)
		cut->ties += totals[i] == cut->least;
	return NULL;
}

static bool passes_cut(struct cut *cut, const struct weighted_frame *frame)
{
	if (frame->total != cut->least || !cut->ties)
		return frame->total > cut->least;
	cut->ties--;
	return true;
}

static struct error *json_tree(const struct report *report, const char *key,
			       const struct weighted_stacks *tree, bool has_self)
{
	struct json *json = report->json;
	struct cut cut;

	TRY(find_cut(report, tree, &cut));
	json_begin_array(json, key);
	array_for_each (frame, &tree->frames) {
		if (!passes_cut(&cut, frame))
			continue;
		json_begin_object(json, NULL);
		json_uint(json, "depth", frame->depth);
		json_string(json, "name", frame->function->name);
		if (has_self)
			json_uint(json, "self", frame->self);
		json_uint(json, "total", frame->total);
		json_uint(json, "calls", frame->calls);
		json_count_if(json, "time", report->has_times, frame->time);
		json_end_object(json);
	}
	json_end_array(json);
	return NULL;
}

static struct error *print_tree(const struct report *report, const struct weighted_stacks *tree,
				uint64_t instructions, bool has_self, const char *heading)
{
	int width = count_width(instructions, "total"), calls = 0;
	FILE *out = report->out;
	struct cut cut;

	TRY(find_cut(report, tree, &cut));
	array_for_each (frame, &tree->frames)
		calls = MAX(calls, count_width(frame->calls, "calls"));
	fprintf(out, "%*s %*s  %*s  ", width, "total", PERCENT_WIDTH, "", width,
		has_self ? "self" : "");
	print_calls_and_time(report, calls, "calls", "time");
	fprintf(out, "%s\n", heading);
	array_for_each (frame, &tree->frames) {
		if (!passes_cut(&cut, frame))
			continue;
		size_t used = print_share(out, width, frame->total, instructions);

		used += fprintf(out, "%*s  ", width,
				has_self ? format_count(frame->self).text : "");
		used += print_calls_and_time(report, calls, format_count(frame->calls).text,
					     format_duration(frame->time).text);
		used += print_indent(out, frame->depth, TREE_LEVELS);
		print_cut(out, frame->function->name, room_after(report, used));
		putc('\n', out);
	}
	print_left_out(report, tree->frames.count - rows_shown(report, tree->frames.count),
		       "frame");
	return NULL;
}

static struct error *report_trees(const struct report *report, const struct profile_trees *trees,
				  const char *function)
{
	if (report->json) {
		json_uint(report->json, "instructions", trees->instructions);
		TRY(json_tree(report, "callers", &trees->callers, false));
		return json_tree(report, "callees", &trees->callees, true);
	}
	if (function) {
		TRY(print_tree(report, &trees->callers, trees->instructions, false,
			       "function, over its callers"));
		putc('\n', report->out);
	}
	return print_tree(report, &trees->callees, trees->instructions, true,
			  function ? "function, over its callees" : "function, under its caller");
}

static struct error *write_trees(struct job *job)
{
	CLEANUP(profile_trees_free) struct profile_trees trees = { 0 };
	const char *function = job->options.function;
	struct report report;

	TRY(profile_trees(&job->series, function, &trees));
	TRY(job_summarise(job));
	if (function && !trees.callees.frames.count)
		return error_no_function(walk_tree(job->walk), function);
	TRY(report_begin(job, &report));
	return report_end(&report, report_trees(&report, &trees, function));
}

const struct output functions_report = {
	.name = "functions",
	.help = "instructions, calls and time by function (the default)",
	.takes = TAKES_INPUTS,
	.needs = { STAGE_WALK },
	.write = write_functions,
};

const struct output tree_report = {
	.name = "tree",
	.help = "the same by call stack; or one function's callers and callees",
	.takes = TAKES_FUNCTION | TAKES_INPUTS,
	.needs = { STAGE_WALK },
	.write = write_trees,
};
