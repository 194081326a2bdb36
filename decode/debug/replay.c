/* Goes through the steps one by one, and skips the pages that have none of the threads in question.
 */
#include "decode/debug/replay.h"

#include <stdarg.h>

#include "common/advice.h"
#include "decode/isa/instruction.h"

/* A pass over the steps. */
struct scan {
	const struct replay *replay;
	const struct thread *only; /* or NULL */
	bool goes_back;
	uint64_t number; /* NO_STEP past either end */
	const struct step *step;
};

static bool is_unknown(const struct thread *thread)
{
	return thread->pid == UNKNOWN_ID && thread->tid == UNKNOWN_ID;
}

static bool is_scanned(const struct scan *scan, const struct thread *thread)
{
	const struct thread *first = *scan->replay->threads.items;

	return scan->only ? thread == scan->only : is_of_same_process(thread, first);
}

/* How many instructions a thread can be at in the step. */
static uint32_t length_of(const struct scan *scan)
{
	if (!is_scanned(scan, scan->step->thread))
		return 0;
	return scan->step->kind == ITEM_RANGES ? scan->step->length
					       : scan->number == scan->replay->crash_step;
}

static bool is_at_gap(const struct scan *scan)
{
	return scan->step->kind == ITEM_GAP &&
	       (is_scanned(scan, scan->step->thread) || is_unknown(scan->step->thread));
}

static uint64_t nearer(const struct scan *scan, uint64_t best, const struct thread *thread)
{
	uint64_t own =
		steps_skip(scan->replay->steps, thread->index, scan->number, scan->goes_back);

	return best == NO_STEP || (own != NO_STEP && (own > best) == scan->goes_back) ? own : best;
}

static struct error *scan_to(struct scan *scan, uint64_t number, bool may_skip)
{
	const struct replay *replay = scan->replay;

	scan->number = number < steps_count(replay->steps) ? number : NO_STEP;
	if (may_skip && scan->number != NO_STEP) {
		number = NO_STEP;
		array_for_each (thread, &replay->threads)
			if (is_scanned(scan, *thread))
				number = nearer(scan, number, *thread);
		array_for_each (thread, &replay->unknown_threads)
			number = nearer(scan, number, *thread);
		scan->number = number;
	}
	return scan->number == NO_STEP ? NULL : steps_get(replay->steps, scan->number, &scan->step);
}

static bool leaves_page(const struct scan *scan)
{
	return (scan->number + !scan->goes_back) % PAGE_STEPS == 0;
}

static struct error *scan_on(struct scan *scan)
{
	return scan_to(scan, scan->goes_back ? scan->number - 1 : scan->number + 1,
		       leaves_page(scan));
}

struct error *replay_find(const struct replay *replay, const struct thread *thread, uint64_t from,
			  bool goes_back, struct point *found)
{
	struct scan scan = { replay, thread, .goes_back = goes_back };

	TRY(scan_to(&scan, from, true));
	while (scan.number != NO_STEP && !length_of(&scan))
		TRY(scan_on(&scan));
	*found = (struct point){ scan.number,
				 goes_back && scan.number != NO_STEP ? length_of(&scan) - 1 : 0 };
	return NULL;
}

struct error *replay_point_of(const struct replay *replay, const struct thread *thread,
			      struct point *point)
{
	TRY(replay_find(replay, thread, replay->now.step, true, point));
	if (point->step == replay->now.step)
		*point = replay->now;
	return NULL;
}

/* All threads end with their process, so one is dropped only if it ended by itself. */
bool replay_has_thread(const struct replay *replay, const struct thread *thread)
{
	struct thread_counts counts = steps_of_thread(replay->steps, thread->index);

	return thread == replay->stop.thread ||
	       (counts.first_step <= replay->now.step &&
		(counts.end_step > replay->now.step || thread->end == UNKNOWN_TIME ||
		 replay->time == UNKNOWN_TIME || thread->end > replay->time));
}

struct error *replay_stop_at(struct replay *replay, struct point point, enum stop_reason reason)
{
	const struct step *step;

	TRY(steps_get(replay->steps, point.step, &step));
	replay->now = point;
	replay->time = step->time;
	replay->stop.reason = reason;
	replay->stop.thread = step->thread;
	return program_follow(&replay->program, step);
}

/* A move under way. */
struct progress {
	struct replay *replay;
	const struct move *move;
	struct scan scan;
	struct point last; /* the instruction that it has come to */
	bool passes_gaps;  /* those at which the last move stopped */
	/* For a run that makes up for a step: the thread that took it, and where that ended. */
	const struct thread *stepped;
	struct point stepped_to;
	uint64_t lowest, highest;      /* of the breakpoints */
	const struct mapping *checked; /* one that the program has */
	bool is_over;
};

static PRINTF_LIKE(3, 4) struct error *stop_short(struct progress *progress,
						  enum stop_reason reason, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(progress->replay->stop.line, STOP_LINE_SIZE, format, arguments);
	va_end(arguments);
	progress->is_over = true;
	return replay_stop_at(progress->replay, progress->last, reason);
}

static struct error *stop_at_gap(struct progress *progress)
{
	const struct step *gap = progress->scan.step;

	return stop_short(progress, STOP_GAP, "a gap (%s) comes %s this: %s; go on to pass it",
			  gap_reason_name(gap->reason),
			  progress->move->goes_back ? "before" : "after", gap->cause);
}

static struct error *stop_at_end(struct progress *progress)
{
	bool is_of_thread = progress->scan.only && progress->replay->threads.count > 1;

	return stop_short(progress, STOP_END, "this is the %s of %s",
			  progress->move->goes_back ? "start" : "end",
			  is_of_thread ? "the thread's trace" : "the recording of this process");
}

static struct error *check_code(struct progress *progress)
{
	const struct step range = *progress->scan.step;
	struct program *program = &progress->replay->program;
	enum code_change change;

	if (!range.is_a64)
		return stop_short(progress, STOP_END, "32-bit code follows, which cannot be shown");
	if (range.mapping == progress->checked)
		return NULL;
	TRY(program_compare(program, &range, &change));
	if (change == CODE_OTHER_PROGRAM)
		return stop_short(
			progress, STOP_END,
			"the process ran another program %s this exec; " ADVICE_START_AT_TIME,
			progress->move->goes_back ? "before" : "after");
	if (change == CODE_SAME) {
		progress->checked = range.mapping;
		return NULL;
	}
	TRY(stop_short(progress, STOP_LIBRARIES, "%s", ""));
	return program_follow(program, &range);
}

/* Of the instructions from `first` up to `end`, the first or last that has a breakpoint; else
 * `end`. */
static uint32_t find_breakpoint(const struct progress *progress, uint32_t first, uint32_t end)
{
	const struct map *breakpoints = &progress->replay->breakpoints;
	uint64_t start = progress->scan.step->address;

	if (start > progress->highest || start + (uint64_t)end * A64_SIZE <= progress->lowest)
		return end;
	for (uint32_t i = first; i < end; i++) {
		uint32_t nth = progress->move->goes_back ? first + end - 1 - i : i;

		if (map_find(breakpoints, start + (uint64_t)nth * A64_SIZE))
			return nth;
	}
	return end;
}

/* Takes those instructions of the scan's step. */
static struct error *pass_instructions(struct progress *progress, uint32_t first, uint32_t end)
{
	const struct scan *scan = &progress->scan;
	bool goes_back = scan->goes_back, is_crash = scan->number == progress->replay->crash_step;

	if (first >= end)
		return NULL;
	if (scan->step->kind == ITEM_RANGES)
		TRY(check_code(progress));
	if (progress->is_over)
		return NULL;
	uint32_t nth = progress->move->is_step || is_crash ? goes_back ? end - 1 : first
							   : find_breakpoint(progress, first, end);

	progress->passes_gaps = false;
	progress->last = (struct point){ scan->number, nth < end   ? nth
						       : goes_back ? first
								   : end - 1 };
	progress->is_over = nth < end;
	return nth < end ? replay_stop_at(progress->replay, progress->last,
					  is_crash ? STOP_CRASH : STOP_ARRIVED)
			 : NULL;
}

/* Takes what lies beyond `from` of the scan's step, which is all of it for another step. */
static struct error *pass_step(struct progress *progress, struct point from)
{
	const struct scan *scan = &progress->scan;
	uint32_t length = length_of(scan);

	if (scan->step->thread == progress->stepped)
		from = progress->stepped_to;
	if (scan->number == from.step)
		return scan->goes_back ? pass_instructions(progress, 0, MIN(from.nth, length))
				       : pass_instructions(progress, from.nth + 1, length);
	if ((scan->number > from.step) == scan->goes_back)
		return NULL;
	if (is_at_gap(scan) && !progress->passes_gaps)
		return stop_at_gap(progress);
	return pass_instructions(progress, 0, length);
}

static struct error *travel(struct progress *progress, struct point from)
{
	const struct move *move = progress->move;
	struct scan *scan = &progress->scan;

	TRY(scan_to(scan, from.step, false));
	while (scan->number != NO_STEP) {
		TRY(pass_step(progress, from));
		if (progress->is_over)
			return NULL;
		if (leaves_page(scan) && move->is_interrupted(move->context))
			return stop_short(progress, STOP_INTERRUPTED, "%s", "");
		TRY(scan_on(scan));
	}
	return stop_at_end(progress);
}

/*
 * gdb leaves a breakpoint by a step of its thread alone, which may take it past what others ran
 * meanwhile. So a run that follows one step starts where that did.
 */
struct error *replay_move(struct replay *replay, const struct move *move)
{
	const struct stop last = replay->stop;
	bool carries_on = last.went_back == move->goes_back;
	struct progress progress = { replay,
				     move,
				     { replay, move->thread, .goes_back = move->goes_back },
				     replay->now,
				     .passes_gaps = carries_on && last.reason == STOP_GAP,
				     .lowest = UINT64_MAX };
	struct point from = replay->now, before = replay->now;

	map_for_each (breakpoint, &replay->breakpoints) {
		progress.lowest = MIN(progress.lowest, breakpoint->key);
		progress.highest = MAX(progress.highest, breakpoint->key);
	}
	if (move->thread) {
		TRY(replay_point_of(replay, move->thread, &from));
		if (from.step == NO_STEP)
			from = replay->now;
		else
			progress.last = from;
	} else if (carries_on && replay->swept.step != NO_STEP) {
		from = replay->swept;
		progress.stepped = last.thread;
		progress.stepped_to = replay->now;
	}
	replay->stop = (struct stop){ .went_back = move->goes_back };
	TRY(travel(&progress, from));
	bool is_first_step = move->is_step && move->thread == last.thread && !replay->has_stepped &&
			     replay->stop.reason == STOP_ARRIVED;

	replay->swept = is_first_step ? before : (struct point){ .step = NO_STEP };
	replay->has_stepped = move->is_step;
	return NULL;
}

void replay_close(struct replay *replay)
{
	program_free(&replay->program);
	steps_close(replay->steps);
	array_free(&replay->threads);
	array_free(&replay->unknown_threads);
	map_free(&replay->breakpoints);
}
