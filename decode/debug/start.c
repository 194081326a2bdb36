/* The index tells which checkpoint to search from, and a scan finds the step. */
#include "decode/debug/start.h"

#include <inttypes.h>

#include "common/advice.h"
#include "common/partition.h"
#include "common/units.h"

/* A handler may have run for this many steps before the recording stopped. */
#define CRASH_REACH (16 * PAGE_STEPS)

/* What the user asked for. */
struct request {
	uint64_t time;               /* or 0 */
	const struct thread *thread; /* or NULL */
	struct call_id call;
};

static const struct thread *thread_at(const struct replay *replay, size_t index)
{
	return flow_thread(replay->job->feed.flow, index);
}

/* The job's filter is left to choose whole processes, so that the other threads are there too. */
static struct error *take_request(struct job *job, struct request *request)
{
	struct flow_filter *filter = &job->options.filter;

	TRY(job_find_call(job));
	*request = (struct request){ filter->start_time ?: filter->end_time, .call = job->call };
	if (filter->by_tid)
		request->thread = sideband_thread(job->recording->sideband, filter->tid,
					       job->call.function ? job->call_time : request->time ?: UNKNOWN_TIME);
	if (request->thread && !filter->by_pid && !request->thread->is_target) {
		filter->by_pid = true;
		filter->pid = request->thread->pid;
	}
	filter->by_tid &= !request->thread;
	filter->start_time = filter->end_time = 0;
	job->options.call.function = job->call.function = NULL;
	return NULL;
}

static struct error *find_crash(struct replay *replay, const struct thread *wanted)
{
	const struct recording *recording = replay->job->recording;
	struct crash crash;

	array_for_each (signal, &recording->stacks.signals) {
		TRY(crash_describe(recording, replay->job->code, signal, &crash));
		if (crash.thread && flow_selects_thread(replay->job->feed.flow, crash.thread) &&
		    (!wanted || is_of_same_process(crash.thread, wanted)))
			replay->crash = crash;
	}
	return NULL;
}

static const struct thread *last_to_run(const struct replay *replay, const struct thread *process)
{
	const struct thread *last = NULL;
	uint64_t end = 0;

	for (size_t i = 0; i < steps_index(replay->steps)->threads.count; i++) {
		struct thread_counts counts = steps_of_thread(replay->steps, i);

		if (counts.ranges && counts.end_step > end &&
		    (!process || is_of_same_process(thread_at(replay, i), process))) {
			end = counts.end_step;
			last = thread_at(replay, i);
		}
	}
	return last;
}

static struct error *list_threads(struct replay *replay, const struct thread *member)
{
	for (size_t i = 0; i < steps_index(replay->steps)->threads.count; i++) {
		struct thread_counts counts = steps_of_thread(replay->steps, i);
		const struct thread *thread = thread_at(replay, i);

		if (counts.ranges && is_of_same_process(thread, member))
			TRY_ALLOC(array_push(&replay->threads, thread));
		if (counts.end_step && thread->pid == UNKNOWN_ID && thread->tid == UNKNOWN_ID)
			TRY_ALLOC(array_push(&replay->unknown_threads, thread));
	}
	return NULL;
}

static bool is_fault(const struct step *step)
{
	return step->exception != EXCEPTION_CALL && step->exception != EXCEPTION_IRQ &&
	       step->exception != EXCEPTION_FIQ;
}

/* Without registers, only a fault after which its thread did nothing is known to be the crash. */
static bool is_crash(const struct replay *replay, uint64_t number, const struct step *step)
{
	const struct crash *crash = &replay->crash;
	uint64_t error = flow_clock(replay->job->feed.flow)->error;

	if (step->kind != ITEM_EXCEPTION || step->address == UNKNOWN_ADDRESS ||
	    !is_of_same_process(step->thread, *replay->threads.items))
		return false;
	if (crash->signal && crash->copy)
		return step->thread == crash->thread && step->address == crash->copy->pc &&
		       (step->time == UNKNOWN_TIME || step->time <= crash->signal->time + error);
	return is_fault(step) &&
	       steps_of_thread(replay->steps, step->thread->index).end_step == number + 1 &&
	       (!crash->signal || crash->signal->tid == UNKNOWN_ID ||
		step->thread == crash->thread);
}

static struct error *find_crash_step(struct replay *replay)
{
	const struct crash *crash = &replay->crash;
	const struct thread *last =
		crash->copy ? crash->thread : last_to_run(replay, *replay->threads.items);
	uint64_t end = steps_of_thread(replay->steps, last->index).end_step;
	uint64_t reach = crash->signal ? CRASH_REACH : 1;

	for (uint64_t number = end; number-- > end - MIN(end, reach);) {
		const struct step *step;

		TRY(steps_get(replay->steps, number, &step));
		if (is_crash(replay, number, step)) {
			replay->crash_step = number;
			break;
		}
	}
	return NULL;
}

static bool comes_before(const struct request *request, uint64_t time, uint64_t instructions)
{
	return request->call.function ? instructions <= request->call.position
				      : time < request->time;
}

/* The thread's first instruction that is not before the request, or NO_STEP. */
static struct error *search_thread(const struct replay *replay, const struct request *request,
				   const struct thread *thread, struct point *found)
{
	const struct index *index = steps_index(replay->steps);
	/* NOLINTNEXTLINE(*.NullDereference): the list holds no NULL. */
	const struct thread_marks *marks = &index->threads.items[thread->index];
	size_t passed =
		PARTITION_POINT(i, marks->count,
				!marks->items[i].milestone.instructions ||
					comes_before(request, marks->items[i].milestone.time,
						     marks->items[i].milestone.instructions));
	const struct step *step;

	for (uint64_t from = passed ? marks->items[passed - 1].milestone.counts.end_step : 0;;
	     from = found->step + 1) {
		TRY(replay_find(replay, thread, from, false, found));
		if (found->step == NO_STEP)
			return NULL;
		TRY(steps_get(replay->steps, found->step, &step));
		if (step->kind != ITEM_RANGES)
			return NULL;
		if (request->call.function)
			found->nth = request->call.position -
				     MIN(step->instructions, request->call.position);
		if (!comes_before(request, step->time, step->instructions + step->length))
			return NULL;
	}
}

static struct error *search(const struct replay *replay, const struct request *request,
			    struct point *first)
{
	if (!request->call.function)
		TRY(walk_require_times(replay->job->walk));
	*first = (struct point){ .step = NO_STEP };
	for (size_t i = 0; i < replay->threads.count; i++) {
		const struct thread *thread = replay->threads.items[i];
		struct point own;

		if (request->thread && thread != request->thread)
			continue;
		TRY(search_thread(replay, request, thread, &own));
		*first = own.step < first->step ? own : *first;
	}
	if (first->step != NO_STEP)
		return NULL;
	return error_hint(error_new("the process ran nothing from that time on"),
			  "'cstrace info' lists the threads and the recording's times");
}

static struct error *go_to_start(struct replay *replay, const struct request *request)
{
	bool is_at_end = !request->time && !request->call.function;
	bool shows_crash =
		is_at_end && (!request->thread || request->thread == replay->crash.thread);
	struct point start = { .step = replay->crash_step };
	const struct step *step;

	if (!is_at_end)
		TRY(search(replay, request, &start));
	else if (!shows_crash || start.step == NO_STEP)
		TRY(replay_find(replay, request->thread, steps_count(replay->steps) - 1, true,
				&start));
	if (start.step == NO_STEP)
		return error_new("no instruction of that thread was decoded");
	TRY(steps_get(replay->steps, start.step, &step));
	if (step->kind == ITEM_RANGES && !step->is_a64)
		return error_new("only 64-bit code can be debugged, and this is 32-bit");
	return replay_stop_at(replay, start,
			      shows_crash && replay->crash.signal ? STOP_CRASH : STOP_ARRIVED);
}

struct error *replay_open(struct job *job, struct replay *replay)
{
	struct request request;

	*replay = (struct replay){ job, .program.code = job->code, .crash_step = NO_STEP,
				   .swept.step = NO_STEP };
	TRY(take_request(job, &request));
	TRY(steps_open(job, &replay->steps));
	job->observer.decoded(job->observer.context);
	if (request.call.function)
		request.thread = thread_at(replay, request.call.thread);
	TRY(find_crash(replay, request.thread));
	const struct thread *member = last_to_run(replay, request.thread ?: replay->crash.thread);

	if (!member)
		return error_hint(
			error_new("no instruction of %s was decoded",
				  job->options.filter.by_pid || request.thread
					  ? "that process"
					  : job->recording->path),
			"'cstrace info' lists the processes, and the binaries that are missing");
	TRY(list_threads(replay, member));
	TRY(find_crash_step(replay));
	return go_to_start(replay, &request);
}
