/* The frames of handlers, of signals and of exceptions: when one is entered, and when left. */
#pragma once

#include "decode/stack/stack.h"

/* How a thread goes on after an exception. */
enum resumption {
	RESUMES_IN_PLACE,         /* in the frame that was interrupted */
	RESUMES_IN_HANDLER,       /* in a new frame, which returns to `next_place` */
	RESUMES_BY_JUMP,          /* in another function of the kernel, in place of the innermost */
	RESUMES_FROM_UNSEEN_CODE, /* it was interrupted in code that is filtered out or missing */
	RESUMES_ANYWHERE,         /* its frames no longer tell where it is */
};

static inline bool frame_is_handler(const struct stack *stack, size_t frame)
{
	return stack->frames.items[frame].return_place & INTERRUPTED;
}

/* An interrupted thread is about to run `spot`. If that is by sigreturn, pops the handler. */
MUST_CHECK struct error *signals_resume(struct stack *stack, const struct spot *spot,
					enum resumption *resumption);

/* The thread ran an exception return: pops the innermost handler, or else all frames. */
MUST_CHECK struct error *signals_return(struct stack *stack);
