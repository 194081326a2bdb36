/*
 * Hardware breakpoints of one thread, each of which sends it a SIGSTOP for its tracer to take. They
 * are perf events, so they change no code, and end with this process.
 */
#pragma once

#include "capture/sideband/ring.h"
#include "capture/target/tracer.h"

/* A zeroed one has none. */
struct breakpoints {
	ARRAY(int) events;
	ARRAY(uint64_t) addresses;
	struct ring ring;
};

struct hit {
	uint64_t address;
	uint64_t arguments[2];
};

/* The error's `number` is ESRCH if the thread has ended, and ENOSPC if it has no more. */
MUST_CHECK struct error *breakpoints_add(struct breakpoints *breakpoints, int tid,
					 uint64_t address);

/* False if there is no more. */
bool breakpoints_take_hit(struct breakpoints *breakpoints, union record_buffer *buffer,
			  struct hit *hit);

/* Takes away a signal that the breakpoints caused, and says how the thread must go on. */
void breakpoints_see_stop(const struct breakpoints *breakpoints, struct tracer_stop *stop);

void breakpoints_close(struct breakpoints *breakpoints);
