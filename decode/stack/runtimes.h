/* Hands each thread to the rules of the runtime that it runs, if any. See runtime.h. */
#pragma once

#include "decode/stack/stack.h"

/* Sets the `runtime` and `runtime_role` of a function that has a symbol. */
void runtimes_recognise(struct function *function);

/* For a `stack` or a `spot` that has a runtime. */
MUST_CHECK struct error *runtimes_follow(struct stack *stack, const struct spot *spot);

/* Something ran that the trace does not show: in `process`, or in any if that is NULL. */
void runtimes_lose_track(struct stack_store *store, const struct thread *process);

void runtimes_free(struct stack_store *store);
