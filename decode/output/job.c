/* Opens the stages of the pipeline that an output needs, and gathers their account. */
#include "decode/output/job.h"

#include "common/advice.h"

struct error *job_start(struct job *job, struct needs needs)
{
	const struct job_options *options = &job->options;
	bool is_walk = needs.stage == STAGE_WALK;
	bool needs_stacks = is_walk || options->switch_on || options->switch_off;
	const struct flow_options flow_options = {
		.engine = options->engine,
		.jobs = options->jobs,
		.filter = options->filter,
		.whole_threads = needs.whole_threads || needs_stacks,
		.progress = job->observer.progress,
		.progress_context = job->observer.context,
	};
	const struct walk_options walk_options = {
		.wants = is_walk ? needs.wants : WANT_FEED,
		.inlines = needs.inlines && !options->no_inline,
		.switch_on = options->switch_on,
		.switch_off = options->switch_off,
		.min_duration = options->min_duration,
		.filter = options->filter,
	};
	struct flow *flow;

	job->needs = needs;
	if (needs.stage == STAGE_RECORDING)
		return NULL;
	TRY(flow_open(job->recording, job->code, &flow_options, &flow));
	job->feed = feed_of_flow(job->recording, job->code, flow);
	if (needs_stacks)
		TRY(walk_open(&job->feed, &walk_options, &job->walk));
	if (needs_stacks && !is_walk)
		job->feed = walk_as_feed(job->walk);
	return NULL;
}

static struct error *explain_no_instructions(const struct job *job)
{
	const struct account *account = job->summary.account;
	const struct gap_sum *no_code = NULL;
	struct error *error;

	if (account->filtered)
		return error_hint(error_new("no instruction passed the filters"),
				  "'cstrace info' lists the threads, CPUs and times%s",
				  job->recording->hides_others && !job->options.filter.all_processes
					  ? "; " ADVICE_ALL_PROCESSES
					  : "");
	error = error_new("no instruction was decoded");
	array_for_each (sum, &account->gap_sums)
		if (sum->reason == GAP_NO_IMAGE || sum->reason == GAP_WRONG_IMAGE)
			no_code = sum;
	if (no_code)
		return error_hint(
			error,
			"the trace needs the code that ran: see the gaps above\n  without code, " ADVICE_EVENTS_VIEW);
	if (account->software_messages)
		return error_hint(error, "for its software messages, " ADVICE_EVENTS_VIEW);
	return error_hint(error, "to see what the trace holds, " ADVICE_PACKETS_VIEW);
}

struct error *job_summarise(struct job *job)
{
	struct account *account;

	if (!job->feed.flow || job->summary.account)
		return NULL;
	job->observer.decoded(job->observer.context);
	TRY(flow_account(job->feed.flow, &account));
	TRY(code_take_notes(job->code, &account->notes));
	if (job->walk)
		TRY(walk_take_notes(job->walk, &account->notes));
	array_for_each (line, &job->notes.lines)
		TRY(notes_add(&account->notes, "%s", *line));
	account->notes.omitted += job->notes.omitted;
	job->summary = (struct summary){ job->recording, account, flow_clock(job->feed.flow) };
	return account->instructions || job->needs.no_code ? NULL : explain_no_instructions(job);
}

void job_close(struct job *job)
{
	notes_free(&job->notes);
	walk_close(job->walk);
	flow_close(job->feed.flow);
	code_close(job->code);
	recording_close(job->recording);
}
