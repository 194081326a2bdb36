/* The difference between a function's median call and its slowest. */
#include <inttypes.h>

#include "common/text.h"
#include "decode/output/diff/changes.h"
#include "decode/output/diff/diff.h"
#include "decode/output/place.h"
#include "decode/output/report/call_table.h"
#include "decode/output/source_text.h"
#include "decode/profile/divergence.h"
#include "decode/profile/event_sums.h"
#include "decode/profile/latency.h"
#include "decode/profile/near_names.h"

#define MOST_SLEEPS 5

static const char *const labels[] = { "median", "slowest" };

struct comparison {
	struct job *job;
	struct latency latency;
	struct call calls[SIDE_COUNT];
	struct job search; /* that found the median call */
	struct job profiled[SIDE_COUNT], stepped[SIDE_COUNT], slept;
	struct difference difference;
	struct divergence divergence;
	struct event_sums sleeps; /* of the slowest call */
	struct source_text sources;
	struct stack_path path;
};

static void free_comparison(struct comparison *comparison)
{
	array_free(&comparison->path);
	source_text_free(&comparison->sources);
	event_sums_free(&comparison->sleeps);
	difference_free(&comparison->difference);
	latency_free(&comparison->latency);
	job_stop(&comparison->search);
	job_stop(&comparison->slept);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		job_stop(&comparison->profiled[side]);
		job_stop(&comparison->stepped[side]);
	}
}

static struct error *choose_calls(struct comparison *comparison)
{
	const struct needs needs = { STAGE_WALK, .wants = CALLS_WANTS | WANT_KERNEL };
	struct job *job = comparison->job;
	struct latency *latency = &comparison->latency;
	const char *function = job->options.function;

	TRY(job_start(job, needs));
	latency->by_time = job_weighs_time(job);
	TRY(measure_latency(job->walk, function, latency));
	const struct function_latency *row = latency->functions.items;

	if (!latency->functions.count || row->instructions.count < 2)
		TRY(job_summarise(job));
	if (!latency->functions.count)
		return error_no_function(walk_tree(job->walk), function);
	if (row->instructions.count < 2)
		return error_new("two whole calls of '%s' are needed, and the trace has %" PRIu64,
				 function, row->instructions.count);
	comparison->calls[AFTER] = row->slowest;
	comparison->search = job_pass(job);
	TRY(job_start(&comparison->search, needs));
	TRY(find_median_call(comparison->search.walk, latency, row, &comparison->calls[BEFORE]));
	return job_number_calls(job, function, comparison->calls, SIDE_COUNT);
}

/* The frames that both calls were made from ran nothing of their own. */
static void drop_callers(struct difference *difference)
{
	size_t kept = 0;

	array_for_each (row, &difference->functions) {
		const struct function_sums *a = &row->sums[BEFORE], *b = &row->sums[AFTER];

		if (a->self || b->self || a->calls || b->calls || a->self_time || b->self_time)
			difference->functions.items[kept++] = *row;
	}
	difference->functions.count = kept;
}

static struct error *compare(struct comparison *comparison)
{
	struct job *job = comparison->job, *profiled = comparison->profiled,
		   *stepped = comparison->stepped;

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		profiled[side] = stepped[side] = job_pass_of_call(job, &comparison->calls[side]);
		TRY(job_start(&stepped[side], (struct needs){ STAGE_WALK, .wants = DIVERGENCE_WANTS,
							      .inlines = true }));
	}
	TRY(compare_jobs((struct job *[]){ &profiled[BEFORE], &profiled[AFTER] },
			 &comparison->difference, &job->notes));
	drop_callers(&comparison->difference);
	TRY(find_divergence((struct walk *[]){ stepped[BEFORE].walk, stepped[AFTER].walk },
			    &comparison->divergence));
	if (!walk_has(job->walk, KERNEL_EVENT_SLEEP))
		return NULL;
	comparison->slept = job_pass_of_call(job, &comparison->calls[AFTER]);
	TRY(job_start(&comparison->slept,
		      (struct needs){ STAGE_WALK, .wants = WANT_KERNEL, .inlines = true }));
	return sum_events(&comparison->slept.series, KERNEL_EVENT_SLEEP, &comparison->sleeps);
}

struct location {
	struct place place;
	struct source_line line;
};

static struct error *locate(struct code *code, struct code_address at, struct location *location)
{
	struct source_place source;

	TRY(place_find(code, at.mapping, at.address, &location->place));
	TRY(image_source_at(code, location->place.image, location->place.file_address, &source));
	location->line = source.at;
	return NULL;
}

static struct error *json_location(struct json *json, struct code *code, struct code_address at)
{
	struct location location;

	TRY(locate(code, at, &location));
	json_address(json, "address", at.address);
	place_json(&location.place, json, "");
	json_string(json, "source_file", location.line.file);
	json_count_if(json, "line", location.line.file, location.line.line);
	return NULL;
}

static struct error *json_divergence(struct json *json, const struct comparison *comparison)
{
	const struct divergence *divergence = &comparison->divergence;
	struct code *code = comparison->job->code;

	if (!divergence->branch.mapping) {
		json_null(json, "divergence");
		return NULL;
	}
	json_begin_object(json, "divergence");
	json_uint(json, "after", divergence->shared);
	TRY(json_location(json, code, divergence->branch));
	TRY(json_stack(json, "stack", walk_tree(comparison->stepped[AFTER].walk),
		       divergence->stack));
	json_begin_array(json, "next");
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		if (!divergence->next[side].mapping) {
			json_null(json, NULL);
			continue;
		}
		json_begin_object(json, NULL);
		TRY(json_location(json, code, divergence->next[side]));
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
	return NULL;
}

static struct error *print_location(const struct report *report, struct comparison *comparison,
				    const char *label, struct code_address at)
{
	FILE *out = report->out;
	struct location location;
	const char *text = NULL;
	uint32_t file_number;
	size_t used = fprintf(out, "  %-*s  ", (int)strlen(labels[AFTER]), label);

	if (!at.mapping) {
		fputs("had ended\n", out);
		return NULL;
	}
	TRY(locate(comparison->job->code, at, &location));
	used += place_print_name(&location.place, out);
	if (location.line.file) {
		used += fprintf(out, " at ");
		used += print_safely(out, base_name(location.line.file));
		used += fprintf(out, ":%" PRIu32, location.line.line);
		TRY(source_text_line(&comparison->sources, location.line.file, location.line.line,
				     &file_number, &text));
	} else {
		place_print_file(&location.place, out);
	}
	if (text && *text)
		print_cut(out, text, room_after(report, used + fprintf(out, "  // ")));
	putc('\n', out);
	return NULL;
}

static struct error *print_divergence(const struct report *report, struct comparison *comparison)
{
	const struct divergence *divergence = &comparison->divergence;

	if (!divergence->branch.mapping) {
		fputs("\nboth ran the same instructions, in the same order\n", report->out);
		return NULL;
	}
	fprintf(report->out, "\nthey first part after %s instruction%s, in\n  ",
		format_count(divergence->shared).text, plural(divergence->shared));
	TRY(call_tree_path(walk_tree(comparison->stepped[AFTER].walk), divergence->stack,
			   &comparison->path));
	print_stack(report, &comparison->path, 2);
	TRY(print_location(report, comparison, "branch", divergence->branch));
	for (enum side side = 0; side < SIDE_COUNT; side++)
		TRY(print_location(report, comparison, labels[side], divergence->next[side]));
	return NULL;
}

/* A call that is slow for a sleep may run just the instructions that the others do. */
static struct error *write_sleeps(const struct report *report, struct comparison *comparison)
{
	struct event_sums *sums = &comparison->sleeps;
	struct json *json = report->json;

	event_sums_keep(sums, MOST_SLEEPS);
	if (json)
		json_begin_array(json, "sleeps");
	else if (sums->rows.count)
		fputs("\nthe slowest was off the CPU for\n", report->out);
	array_for_each (row, &sums->rows) {
		if (json) {
			json_begin_object(json, NULL);
			json_string(json, "name", row->name);
			json_uint(json, "total", row->stats.time);
			TRY(json_stack(json, "stack", &sums->stacks.merged, row->stack));
			json_end_object(json);
		} else {
			TRY(call_tree_path(&sums->stacks.merged, row->stack, &comparison->path));
			print_stack(report, &comparison->path,
				    fprintf(report->out, "  %*s, %s in ", DURATION_WIDTH,
					    format_duration(row->stats.time).text, row->name));
		}
	}
	if (json)
		json_end_array(json);
	return NULL;
}

static struct error *write_comparison(const struct report *report, struct comparison *comparison)
{
	const struct walk *walk = comparison->job->walk;

	if (report->json) {
		json_call_table(report, walk, comparison->calls, SIDE_COUNT, "calls");
	} else {
		print_call_table(report, walk, comparison->calls, SIDE_COUNT, labels);
		putc('\n', report->out);
	}
	write_changes(report, &comparison->difference, labels);
	TRY(write_sleeps(report, comparison));
	return report->json ? json_divergence(report->json, comparison)
			    : print_divergence(report, comparison);
}

struct error *diff_calls(struct job *job, FILE *picture)
{
	CLEANUP(free_comparison) struct comparison comparison = { .job = job };
	const struct call *calls = comparison.calls;
	struct report report;

	TRY(choose_calls(&comparison));
	TRY(compare(&comparison));
	if (picture) {
		AUTO_FREE char *title = text_format(
			"call %" PRIu64 " (the median) to call %" PRIu64 " (the slowest) of %s",
			calls[BEFORE].number, calls[AFTER].number, job->options.function);

		TRY_ALLOC(title);
		TRY(draw_changes((struct job *[]){ &comparison.profiled[BEFORE],
						   &comparison.profiled[AFTER] },
				 title, true, picture));
	}
	TRY(report_begin(job, &report));
	return report_end(&report, write_comparison(&report, &comparison));
}
