/* Decides what each transfer of control does to a thread's stack. */
#pragma once

#include "decode/stack/stack.h"

/* The thread ran a block to its end. What that means is mostly known only when it arrives. */
MUST_CHECK struct error *follow_leave(struct stack *stack, const struct block *block,
				      enum leaving leaving);

/* The thread went on in code that is filtered out or missing. */
MUST_CHECK struct error *follow_skip(struct stack *stack);

/* The thread is about to run the instruction at `spot`. */
MUST_CHECK struct error *follow_arrive(struct stack *stack, const struct spot *spot);

/* Whether arriving at `spot` is the start of a new program. */
bool follow_starts_program(const struct stack *stack, const struct spot *spot);
