/*
 * The rules of a language runtime that switches stacks by itself. They know its functions by name,
 * and may change a thread's stack before the common rules of follow.h do. To add a runtime, write
 * one file with a `struct runtime`, and list that in runtimes.c.
 */
#pragma once

#include "decode/stack/stack.h"

struct runtime {
	/* A number of the runtime's own for a function that it has rules for; else 0. */
	uint8_t (*role_of)(const char *name);
	/*
	 * The thread is about to run `spot`. Once it has met a role, this is called at every block
	 * of a function with a role, just after each, and at each return to an unknown caller. If
	 * it makes the innermost frame that of `spot`, it sets `stack->leaving` to LEAVING_ONWARD.
	 * `*state` is at first NULL, and is shared by all threads.
	 */
	struct error *(*follow)(void **state, struct stack *stack, const struct spot *spot);
	/* Something ran that the trace does not show: in `process`, or in any if that is NULL. */
	void (*lose_track)(void *state, const struct thread *process);
	void (*free)(void *state);
};

extern const struct runtime go_runtime;
