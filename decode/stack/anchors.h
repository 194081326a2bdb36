/* Joins the stack that the trace shows to a copy of the real one, for the frames from before a gap.
 */
#pragma once

#include "decode/stack/unwinder.h"

/* Above an unknown base. */
#define OUTERMOST_KNOWN_FRAME (OUTERMOST_FRAME + 1)

/* A thread's stay in the kernel, in which a copy may have been made. */
struct anchorage {
	const struct thread *thread;
	uint64_t address;  /* where its user code goes on */
	uint64_t from, to; /* on the sideband's clock, with room for that of the trace to be off */
	size_t depth;      /* the innermost frame of that code */
};

/*
 * For a stack with an unknown base, and empty `callers`. Fills those with what the base stands
 * for, if a copy was made there and agrees with each known frame.
 */
MUST_CHECK struct error *anchor_find(const struct stack *stack, struct unwinder *unwinder,
				     const struct stack_copies *copies,
				     const struct anchorage *anchorage, struct callers *callers);

/* Puts them below the known frames. */
MUST_CHECK struct error *anchor_reveal(struct stack *stack, const struct callers *callers);
