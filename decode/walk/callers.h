/* Gives a task the frames from before a gap, which a stack copy tells. */
#pragma once

#include "decode/walk/visits.h"

/* Whether some were found, and are not in the stack yet. */
static inline bool callers_are_found(const struct task *task)
{
	return callers_tell_anything(&task->callers) &&
	       task->callers_base == task->stack.base_changes;
}

/*
 * The task's visit to the kernel is about to end, at `time`. If `is_sure`, the trace has had no gap
 * since the visit began.
 */
MUST_CHECK struct error *callers_look_for(const struct visits *visits, struct task *task,
					  uint64_t time, bool is_sure);

/* Without times only this can be placed: the copy at the end of the task's last visit. */
MUST_CHECK struct error *callers_look_for_last(const struct visits *visits, struct task *task,
					       bool is_sure);

/* Puts those that were found into the stack, unless that would cut a call that is being shown. */
MUST_CHECK struct error *callers_add_if_harmless(struct task *task);

/* The same for a stack that is about to end, so that nothing is cut. */
MUST_CHECK struct error *callers_add(struct task *task);
