/* Opens the stages of the pipeline that an output needs, and gathers their account. */
#include "decode/output/job.h"

#include <inttypes.h>
#include <math.h>

#include "common/advice.h"
#include "decode/profile/near_names.h"

struct job job_pass(const struct job *job)
{
	return (struct job){ job->options, job->observer,     job->recording,
			     job->code,    .call = job->call, .call_time = job->call_time };
}

static void choose_call(struct job *job, const char *function, const struct call *call)
{
	job->call = (struct call_id){ function, call->thread->index, call->position };
	job->call_time = call->time;
	if (call->thread->tid != UNKNOWN_ID) {
		job->options.filter.by_tid = true;
		job->options.filter.tid = call->thread->tid;
	}
}

struct job job_pass_of_call(const struct job *job, const struct call *call)
{
	struct job pass = job_pass(job);

	choose_call(&pass, call->function->name, call);
	return pass;
}

static struct error *end_only_input(struct series *series)
{
	series->is_over = true;
	return NULL;
}

static struct goal goal_of(const struct job *job)
{
	const struct job_options *options = &job->options;
	bool hides_lines = options->min_duration || options->max_depth ||
			   options->collapsed_count || cpu_list_count(&options->filter.cpus);

	/* What these select depends on all that came before. */
	if (options->switch_on || options->switch_off || job->call.function)
		return (struct goal){ .kind = WHOLE_TRACE };
	if (options->filter.start_time || options->filter.end_time)
		return (struct goal){ .kind = SOME_TIME };
	if (!options->last || hides_lines)
		return (struct goal){ .kind = WHOLE_TRACE };
	return (struct goal){ job->needs.wants & WANT_RANGES ? LAST_RANGES : LAST_CALLS,
			      options->last };
}

static struct error *open_stages(struct job *job, struct needs needs)
{
	const struct job_options *options = &job->options;
	bool is_walk = needs.stage == STAGE_WALK;
	bool needs_stacks =
		is_walk || options->switch_on || options->switch_off || job->call.function;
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
		.call = job->call,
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
	job->indexing = (struct index_options){ flow_options, walk_options.inlines,
						walk_options.wants & WANT_WHOLE_CALLS };
	TRY(route_open(&job->feed, job->walk, &job->indexing, goal_of(job), &job->route));
	if (needs_stacks && !is_walk)
		job->feed = walk_as_feed(job->walk);
	job->series.feed = &job->feed;
	job->series.walk = job->walk;
	job->series.next = job->series.next ?: end_only_input;
	return NULL;
}

bool job_numbers_all_processes(const struct job *job)
{
	const struct flow_filter *filter = &job->options.filter;

	if (!job->recording->hides_others)
		return false;
	for_each_nth (thread, sideband_nth_thread, job->recording->sideband)
		if (!thread->is_target && ((filter->by_pid && thread->pid == filter->pid) ||
					   (filter->by_tid && thread->tid == filter->tid)))
			return true;
	return filter->all_processes;
}

static struct error *start_numbering(const struct job *job, struct job *pass)
{
	*pass = (struct job){ .observer = job->observer,
			      .recording = job->recording,
			      .code = job->code };
	pass->options.engine = job->options.engine;
	pass->options.jobs = job->options.jobs;
	pass->options.filter.all_processes = job_numbers_all_processes(job);
	return open_stages(pass, (struct needs){ STAGE_WALK, .wants = CALLS_WANTS });
}

struct unnumbered {
	struct call *calls;
	size_t count, left;
};

static bool give_number(void *context, const struct call *call)
{
	struct unnumbered *unnumbered = context;

	for (struct call *own = unnumbered->calls; own < unnumbered->calls + unnumbered->count;
	     own++) {
		if (!own->number && own->position == call->position &&
		    own->thread->index == call->thread->index) {
			own->number = call->number;
			unnumbered->left--;
		}
	}
	return unnumbered->left;
}

struct error *job_number_calls(const struct job *job, const char *function, struct call *calls,
			       size_t count)
{
	CLEANUP(job_stop) struct job pass = { 0 };
	struct unnumbered unnumbered = { calls, count, count };

	TRY(start_numbering(job, &pass));
	TRY(number_calls(pass.walk, function, give_number, &unnumbered));
	if (unnumbered.left)
		return error_new(
			"a call of '%s' shows only with these filters, so it has no number",
			function);
	return NULL;
}

struct call_search {
	uint64_t number;
	struct call last;
};

static bool look_for_call(void *context, const struct call *call)
{
	struct call_search *search = context;

	search->last = *call;
	return call->number < search->number;
}

static bool has_function(const struct call_tree *tree, const char *name)
{
	array_for_each (node, &tree->nodes)
		if (node->function && node->function->image &&
		    function_is_named(node->function, name, strlen(name)))
			return true;
	return false;
}

struct error *job_find_call(struct job *job)
{
	const struct call_choice choice = job->options.call;
	const struct flow_filter *filter = &job->options.filter;
	CLEANUP(job_stop) struct job pass = { 0 };
	struct call_search search = { .number = choice.number };
	const struct call *call = &search.last;

	if (!choice.function || job->call.function)
		return NULL;
	TRY(start_numbering(job, &pass));
	TRY(number_calls(pass.walk, choice.function, look_for_call, &search));
	if (!call->number && !has_function(walk_tree(pass.walk), choice.function))
		return error_no_function(walk_tree(pass.walk), choice.function);
	if (!call->number)
		return error_new("'%s' ran, but no call of it was seen to begin", choice.function);
	if (call->number != choice.number)
		return error_hint(error_new("'%s' has no call %" PRIu64
					    ": its calls are numbered from 1 to %" PRIu64,
					    choice.function, choice.number, call->number),
				  ADVICE_LIST_CALLS);
	if ((filter->by_pid && filter->pid != call->thread->pid) ||
	    (filter->by_tid && filter->tid != call->thread->tid))
		return error_new(
			"call %" PRIu64
			" of '%s' is in thread %d of process %d, which the filters leave out",
			choice.number, choice.function, call->thread->tid, call->thread->pid);
	choose_call(job, choice.function, call);
	return NULL;
}

struct error *job_start(struct job *job, struct needs needs)
{
	TRY(job_find_call(job));
	return open_stages(job, needs);
}

uint64_t job_instructions(const struct job *job)
{
	uint64_t instructions = 0;

	for (size_t i = 0; i < walk_thread_count(job->walk); i++)
		instructions += walk_thread_sums(job->walk, i).instructions;
	return instructions;
}

bool job_weighs_time(const struct job *job)
{
	return job->options.has_weight ? job->options.weight == WEIGHT_TIME
				       : walk_tells_time(job->walk);
}

/* The flow knows nothing of calls, and has counted all that the thread ran until this one's end. */
static struct error *narrow_account(const struct job *job, struct account *account)
{
	account->instructions = job_instructions(job);
	account->filtered = true;
	account->completeness = walk_call_is_whole(job->walk) ? 1 : NAN;
	if (!walk_call_is_whole(job->walk))
		return notes_add(&account->notes,
				 "call %" PRIu64
				 " of %s is not whole: a gap or the end of the trace cuts it",
				 job->options.call.number, job->call.function);
	account->gaps = account->gap_sums.count = 0;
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

static struct error *pass_notes_on(struct job *job)
{
	array_for_each (line, &job->notes.lines)
		TRY(notes_add(&job->account->notes, "%s", *line));
	job->account->notes.omitted += job->notes.omitted;
	notes_free(&job->notes);
	return NULL;
}

struct error *job_summarise(struct job *job)
{
	struct account *account;

	if (job->account)
		return pass_notes_on(job);
	if (!job->feed.flow)
		return NULL;
	job->observer.decoded(job->observer.context);
	TRY(flow_account(job->feed.flow, &account));
	TRY(route_mend_account(job->route, account));
	if (job->call.function)
		TRY(narrow_account(job, account));
	TRY(code_take_notes(job->code, &account->notes));
	if (job->walk)
		TRY(walk_take_notes(job->walk, &account->notes));
	job->account = account;
	job->summary =
		(struct summary){ job->recording, account, .clock = flow_clock(job->feed.flow) };
	TRY(pass_notes_on(job));
	return account->instructions || job->needs.no_code ? NULL : explain_no_instructions(job);
}

static void close_stages(struct job *job)
{
	walk_close(TAKE(job->walk));
	flow_close(TAKE(job->feed.flow));
	route_close(TAKE(job->route));
}

void job_stop(struct job *job)
{
	notes_free(&job->notes);
	close_stages(job);
}

void job_close_input(struct job *job)
{
	close_stages(job);
	code_close(TAKE(job->code));
	recording_close(TAKE(job->recording));
}

void job_close(struct job *job)
{
	job_stop(job);
	job_close_input(job);
	if (job->total)
		total_free(job->total);
	free(job->total);
}
