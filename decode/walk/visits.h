/* Follows a task's visits to the kernel, and delivers the kernel's events where they happened. */
#pragma once

#include "decode/flow/feed.h"
#include "decode/kernel/event_log.h"
#include "decode/walk/task.h"

/* It must not move. */
struct visits {
	const struct feed *input;
	struct flow_filter filter;
	uint64_t min_duration;
	struct event_log log; /* empty unless events are needed */
	struct match_rules rules;
	struct task *task;                /* whose events are being matched */
	uint64_t events, unplaced_events; /* that were delivered */
};

/* Fills in what follows `min_duration`. */
MUST_CHECK struct error *visits_init(struct visits *visits, bool needs_events, struct notes *notes);

/* The task takes an exception in user code. `syscall` is the number that its code shows. */
void visits_enter(struct task *task, const struct exception *exception, int syscall);

/* The task is about to go on after code that the trace leaves out. It was last seen `since`. */
MUST_CHECK struct error *visits_skip(struct task *task, uint64_t since);

/* The task is about to run kernel code or user code: delivers what came before. */
MUST_CHECK struct error *visits_catch_up(struct visits *visits, struct task *task, bool in_kernel);

/* The task's trace breaks off at `time`. */
MUST_CHECK struct error *visits_cut(struct visits *visits, struct task *task, uint64_t time);

/* Delivers, without a place in the trace, the task's events that began before `time`. */
MUST_CHECK struct error *visits_deliver_before(struct visits *visits, struct task *task,
					       uint64_t time);

/* Delivers all that is left of the task. */
MUST_CHECK struct error *visits_finish(struct visits *visits, struct task *task);
