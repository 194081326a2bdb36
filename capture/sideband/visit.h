/*
 * A thread that never leaves its CPU has no switch record, so nothing would tell that it runs.
 * A visit is a thread of ours that runs there for a moment, and so makes one.
 */
#pragma once

#include <pthread.h>

#include "common/base.h"

/* A zeroed one has not begun. */
struct visit {
	pthread_t thread;
	bool begun;
};

/* Does not wait, since a real-time thread may keep the CPU. A CPU that we may not use is left. */
void visit_begin(struct visit *visit, int cpu);

bool visit_is_over(struct visit *visit);
void visit_end(struct visit *visit);

/*
 * Calls `work` on that CPU, ahead of its other threads if we may, and waits. If the CPU is not to
 * be had within `patience` nanoseconds, the work is done on ours and the result is false.
 */
bool visit_and_work(int cpu, uint64_t patience, void *(*work)(void *), void *context);
