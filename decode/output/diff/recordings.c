/* The difference between two recordings. */
#include "common/text.h"
#include "decode/output/diff/changes.h"
#include "decode/output/diff/diff.h"

static const char *const labels[] = { "A", "B" };

static void print_totals(FILE *out, struct job *const jobs[SIDE_COUNT],
			 const struct difference *difference)
{
	const uint64_t *counts = difference->instructions;
	int width = count_width(MAX(counts[BEFORE], counts[AFTER]), "");

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		fprintf(out, "%s: %*s instructions in ", labels[side], width,
			format_count(counts[side]).text);
		print_safely(out, jobs[side]->recording->path);
		if (side == AFTER && counts[BEFORE] != counts[AFTER])
			fprintf(out, ", %s", format_growth(counts[BEFORE], counts[AFTER]).text);
		fputs(summary_is_complete(&jobs[side]->summary) ? "\n" : " (INCOMPLETE)\n", out);
	}
	putc('\n', out);
}

static struct error *warn_if_incomplete(struct job *job)
{
	if (summary_is_complete(&job->summary))
		return NULL;
	return notes_add(&job->account->notes,
			 "%s is incomplete, so a difference may only be trace that is missing",
			 job->recording->path);
}

struct error *diff_recordings(struct job *const jobs[SIDE_COUNT], FILE *picture)
{
	CLEANUP(difference_free) struct difference difference = { 0 };
	struct job *job = jobs[AFTER];
	struct json json = { .out = job->out };
	struct report report = { job->out, job->options.json ? &json : NULL, job->options.width,
				 job->options.limit, .has_times = true };
	bool is_complete = true;

	TRY(compare_jobs(jobs, &difference, &job->notes));
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		TRY(job_summarise(jobs[side]));
		TRY(warn_if_incomplete(jobs[side]));
		is_complete &= summary_is_complete(&jobs[side]->summary);
		report.has_times &= walk_tells_time(jobs[side]->walk);
	}
	if (picture) {
		AUTO_FREE char *title =
			text_format("%s to %s", base_name(jobs[BEFORE]->recording->path),
				    base_name(job->recording->path));

		TRY_ALLOC(title);
		TRY(draw_changes(jobs, title, is_complete, picture));
	}
	if (!report.json) {
		print_totals(job->out, jobs, &difference);
		write_changes(&report, &difference, labels);
		return NULL;
	}
	json_begin_object(&json, NULL);
	write_changes(&report, &difference, labels);
	json_bool(&json, "complete", is_complete);
	json_begin_array(&json, "accounts");
	summary_json(&jobs[BEFORE]->summary, &json, NULL);
	summary_json(&jobs[AFTER]->summary, &json, NULL);
	json_end_array(&json);
	json_end_object(&json);
	return NULL;
}
