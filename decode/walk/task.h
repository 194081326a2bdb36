/*
 * A thread as far as the walk has followed it: its stack, its clocks, and whether it is selected.
 * It tells of itself by queueing events, and keeps its entries and exits in balance.
 */
#pragma once

#include "decode/kernel/matching.h"
#include "decode/stack/unwinder.h"
#include "decode/walk/event.h"
#include "decode/walk/selection.h"

/* The one call that is selected, if there is an `id`. It goes on through its tail calls. */
struct selected_call {
	struct call_id id;
	const struct task *task; /* that is in it, or NULL */
	size_t frame;
	bool is_over, is_cut;
	uint64_t end_time;
};

/* What all tasks of a walk share. */
struct task_context {
	const struct sideband *sideband;
	unsigned wants;
	struct selection selection;
	struct selected_call call;
	struct stack_store store; /* with task_observer */
	struct unwinder unwinder;
	/* Spilled: a gap can bring all of a thread's events at once. */
	ARRAY(struct walk_event) queue;
};

struct task {
	struct stack stack;
	struct task_context *context;
	const struct thread *thread;
	int source, cpu;
	uint64_t time, instructions;
	struct range last_range;
	struct thread_sums sums;
	struct thread_counts counts;
	struct time_span reach; /* see walk_take_reach() */

	struct visit visit;                      /* the one that it is in, or VISIT_NONE */
	struct event_cursor events;              /* the kernel's, that are yet to be delivered */
	const struct kernel_event *open_syscall; /* delivered, but the selection lacks its end */

	struct callers callers; /* that a stack copy tells, and that are not in the stack yet */
	uint32_t callers_base;  /* stack.base_changes when they were found */

	bool passes_filters, is_started;
	uint32_t selecting_frames; /* for selection.by_stack: how many frames run that function */
	bool has_moved;            /* frames came or went unobserved since that was counted */
	size_t shown;              /* frames below this have had their WALK_ENTER */
};

extern const struct stack_observer task_observer;

static inline bool task_is_on(const struct task *task)
{
	const struct selected_call *call = &task->context->call;

	return (task->is_started || task->selecting_frames) &&
	       (!call->id.function || call->task == task);
}

/* Whether a frame that comes or goes can change what is selected. */
static inline bool frames_select(const struct task_context *context)
{
	return selection_is_given(&context->selection) || context->call.id.function;
}

static inline bool task_is_selected(const struct task *task)
{
	return task->passes_filters && task_is_on(task);
}

/* Queues an event with the task's clocks and stack. */
MUST_CHECK struct error *task_queue(struct task *task, enum walk_event_kind kind,
				    struct walk_event **queued);

/* Queues `item` if it is wanted, with `selected` as the selection leaves it. */
MUST_CHECK struct error *task_queue_item(struct task *task, enum walk_event_kind kind,
					 const struct item *item);

/* Enters or exits frames so that the open ones are shown, if and only if the task is selected. */
MUST_CHECK struct error *task_show_frames(struct task *task);

/* Enters the first `count` frames, none of which is shown, and leaves their clocks as they are. */
MUST_CHECK struct error *task_show_again(struct task *task, size_t count);
