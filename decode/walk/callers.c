/* Frames that are shown must be left and entered again when others go below them, so that waits. */
#include "decode/walk/callers.h"

#include "decode/stack/anchors.h"

/* The kernel makes most copies at once. Past a gap, a later one may be of another visit. */
#define USUAL_DELAY NS_PER_MS

static bool needs_callers(const struct visits *visits, const struct task *task)
{
	return visits->input->recording->stacks.copies.count && task->visit.kind != VISIT_NONE &&
	       task->visit.kind != VISIT_UNSEEN && task->visit.depth <= stack_top(&task->stack) &&
	       stack_has_unknown_base(&task->stack) && !callers_are_found(task);
}

static struct error *look_between(const struct visits *visits, struct task *task, uint64_t from,
				  uint64_t to)
{
	const struct anchorage anchorage = { task->thread, task->visit.address, from, to,
					     task->visit.depth };

	task->callers.places.count = 0;
	task->callers.are_all = false;
	task->callers_base = task->stack.base_changes;
	return anchor_find(&task->stack, &task->context->unwinder,
			   &visits->input->recording->stacks, &anchorage, &task->callers);
}

/* A snapshot keeps the trace up to a crash, so a gap that comes later hides none of it. */
static bool has_crashed_between(const struct recording *recording, const struct task *task,
				uint64_t from, uint64_t to)
{
	if (!recording->is_snapshot_mode || !recording->stacks.signals.count)
		return false;
	const struct fatal_signal *last = array_last(&recording->stacks.signals);

	return last->tid == task->thread->tid && last->time >= from && last->time <= to;
}

struct error *callers_look_for(const struct visits *visits, struct task *task, uint64_t time,
			       bool is_sure)
{
	uint64_t start = task->visit.start, error = visits->rules.error;

	if (!needs_callers(visits, task) || !visits->rules.timed || start == UNKNOWN_TIME)
		return NULL;
	is_sure = is_sure || has_crashed_between(visits->input->recording, task, start, time);
	if (!is_sure || time == UNKNOWN_TIME)
		time = MIN(time, start + USUAL_DELAY);
	TRY(look_between(visits, task, start - MIN(start, error), MAX(time, start) + error));
	return callers_add_if_harmless(task);
}

struct error *callers_look_for_last(const struct visits *visits, struct task *task, bool is_sure)
{
	const struct recording *recording = visits->input->recording;

	if (visits->rules.timed)
		return callers_look_for(visits, task, UNKNOWN_TIME - 1 - visits->rules.error,
					is_sure);
	if (!needs_callers(visits, task))
		return NULL;
	const struct stack_copy *last = stack_copy_last(&recording->stacks, task->thread->tid);

	return last ? look_between(visits, task, last->time, last->time) : NULL;
}

struct error *callers_add(struct task *task)
{
	struct stack *stack = &task->stack;
	struct visit *visit = &task->visit;
	size_t before = stack->frames.count;

	if (likely(!callers_are_found(task)))
		return NULL;
	TRY(anchor_reveal(stack, &task->callers));
	if (visit->kind != VISIT_NONE && visit->depth >= OUTERMOST_KNOWN_FRAME &&
	    visit->depth < before) {
		visit->depth += stack->frames.count - before;
		visit->stack = stack->frames.items[visit->depth].node;
	}
	return task_show_frames(task);
}

struct error *callers_add_if_harmless(struct task *task)
{
	const struct task_context *context = task->context;

	if (likely(!callers_are_found(task)) ||
	    ((context->wants & WANT_WHOLE_CALLS || frames_select(context)) &&
	     stack_host_top(&task->stack) > OUTERMOST_KNOWN_FRAME))
		return NULL;
	return callers_add(task);
}
