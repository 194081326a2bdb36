/* Each thread's events in the kernel, made from the sideband's samples and switch records. */
#pragma once

#include "decode/kernel/kernel_event.h"
#include "decode/kernel/tracepoints.h"

struct event_log {
	const struct recording *recording;
	struct spill *spill; /* holds the events */
	struct tracepoints tracepoints;
	bool has[KERNEL_EVENT_KIND_COUNT]; /* such events were recorded, even if none happened */
	bool has_exits;                    /* of system calls */
	ARRAY(struct thread_log) threads;  /* by index, and then the idle task's */
	struct thread idle; /* stands for every CPU's, which the sideband does not list */
};

/* It must not move. */
MUST_CHECK struct error *event_log_build(struct event_log *log, const struct recording *recording,
					 struct notes *notes);

/* NULL for a placeholder, or if the log was not built. */
const struct thread_log *event_log_of(const struct event_log *log, const struct thread *thread);

void event_log_free(struct event_log *log);
