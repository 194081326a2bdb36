/* What a walk holds. walk.c moves it on, and position.c saves and restores it. */
#pragma once

#include "decode/walk/ranges.h"

struct walk {
	struct feed input;
	struct task_context tasks;
	struct visits visits;
	struct threads threads;
	struct ranges ranges;
	struct notes notes;
	ARRAY(bool) trace_is_on; /* by source: it came on since its last instruction */
	uint64_t horizon;
	uint64_t steps; /* see position.h */
	bool input_ended, has_ended;
	size_t finished_threads, queue_next;
};
