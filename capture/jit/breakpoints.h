/*
 * Hardware breakpoints of one thread, each of which sends it a SIGSTOP for its tracer to take. They
 * are perf events, so they change no code, and end with this process.
 */
#pragma once

#include "capture/sideband/ring.h"

/* A zeroed one has none. */
struct breakpoints {
	ARRAY(int) events;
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

/* For a thread that ptrace has stopped with `signal`: whether a breakpoint sent that. */
bool is_breakpoint_signal(int tid, int signal);

void breakpoints_close(struct breakpoints *breakpoints);
