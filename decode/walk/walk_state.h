/* What the parts of the walk share. Only walk*.c include it. */
#pragma once

#include "decode/kernel/event_log.h"
#include "decode/kernel/matching.h"
#include "decode/stack/follow.h"
#include "decode/stack/hot_loop.h"
#include "decode/walk/selection.h"

/* How many instructions before the C library's clone call its number is set. */
#define CLONE_REACH 16

/* The stack with which a thread called fork, for the children that start from it. */
struct fork_point {
	uint64_t time, place;
	ARRAY(struct frame) frames; /* without the root */
};

/* A thread, as far as the walk has followed it. */
struct runner {
	struct stack stack;
	const struct thread *thread;
	int source, cpu;
	uint64_t time, instructions;
	struct range last_range;

	bool passes_filters, is_switched_on;
	uint32_t switch_frames; /* for switches.by_stack: how many frames run that function */
	bool has_moved;         /* frames came or went unobserved since that was counted */
	size_t shown;           /* frames below this have had their WALK_ENTER */

	bool has_run_user_code, has_lost_trace;
	size_t execs;         /* of the thread's, that it is known to have done */
	uint64_t gaps_before; /* the walk's count at its last exception */
	struct visit visit;   /* the one that it is in, or VISIT_NONE */
	struct event_cursor events;
	const struct kernel_event *open_syscall; /* delivered, and its end has not switched yet */
	ARRAY(struct fork_point) fork_points;
};

struct walk {
	struct feed input;
	struct walk_options options;
	struct switches switches;
	struct stack_store store;
	struct block_table blocks;
	struct known_call known_calls[1 << KNOWN_CALL_BITS];
	struct event_log log; /* empty unless events are wanted */
	struct match_rules match_rules;
	struct notes notes;

	ARRAY(struct runner *) runners; /* by thread; NULL until it is seen */
	struct runner *runner;          /* whose item or events are being taken */
	ARRAY(bool) trace_turned_on;    /* by source: since its last instruction */
	uint64_t gaps;                  /* that lost trace */

	uint64_t events, unplaced_events; /* that were delivered */

	const struct item *ranges; /* that are being taken, or NULL */
	struct batch batch;
	uint64_t batch_duration, instructions_before_batch;
	bool input_ended, has_ended;
	size_t finished_threads;

	ARRAY(struct walk_event) queue;
	size_t queue_next;
};

static inline bool runner_is_on(const struct runner *runner)
{
	return runner->is_switched_on || runner->switch_frames;
}

static inline bool runner_is_selected(const struct runner *runner)
{
	return runner->passes_filters && runner_is_on(runner);
}

/* walk_moments.c: the queue, and the entries and exits of frames. */

/* Queues a moment of the current runner, with its stack. NULL when memory is short. */
struct walk_event *queue_moment(struct walk *walk, enum walk_event_kind kind);

/* Queues `item` if it is wanted, with `selected` as the switches leave it. */
MUST_CHECK struct error *queue_item(struct walk *walk, enum walk_event_kind kind,
				    const struct item *item);

/* Enters or exits frames so that the open ones are shown, if and only if the runner is selected. */
MUST_CHECK struct error *show_frames(struct walk *walk);

struct stack_observer walk_observer(struct walk *walk);

/* walk_ranges.c: batches of ranges. */

MUST_CHECK struct error *start_ranges(struct walk *walk, const struct item *item);

/* Goes on until the batch is done, or the queue is long. */
MUST_CHECK struct error *continue_ranges(struct walk *walk);

/* walk_threads.c: how threads start, fork, exec and go on. */

/* Makes `thread` the current one. */
MUST_CHECK struct error *turn_to_thread(struct walk *walk, const struct thread *thread,
					uint64_t time);

MUST_CHECK struct error *arrive(struct walk *walk, const struct spot *spot);

/* The current runner is making a system call that may be a fork. */
MUST_CHECK struct error *note_fork_point(struct walk *walk);

void forget_fork_points(struct runner *runner);
void free_runner(struct runner *runner);

/* walk_kernel.c: exceptions, gaps, and the kernel's events. */

MUST_CHECK struct error *take_exception(struct walk *walk, const struct item *item);
MUST_CHECK struct error *take_gap(struct walk *walk, const struct item *item);

/* After the gap's own moment: the events that are known to have happened during it. */
MUST_CHECK struct error *deliver_inside_gap(struct walk *walk, const struct item *item);

/* The runner is about to go on after code that the trace leaves out. It was last seen `since`. */
MUST_CHECK struct error *take_skip(struct walk *walk, uint64_t since);

/* The runner is about to run kernel code or user code: delivers what came before. */
MUST_CHECK struct error *catch_up(struct walk *walk, bool in_kernel);

/* Delivers all that is left of the current runner. */
MUST_CHECK struct error *finish_runner(struct walk *walk);

struct match_rules walk_match_rules(struct walk *walk);
