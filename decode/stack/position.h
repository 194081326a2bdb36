/* Saves a stack, and restores it in another walk of the same recording, with that walk's tree. */
#pragma once

#include "common/archive.h"
#include "decode/stack/stack.h"

/* False once a runtime keeps stacks of its own, which are not saved. */
static inline bool stacks_can_save(const struct stack_store *store)
{
	return !store->runtime_states.count;
}

/* The store's functions must be those that were there when it was saved. */
MUST_CHECK struct error *stack_archive(struct stack *stack, struct archive archive);

/* For a node of the store's tree, after the stack that it is likely to be near. */
MUST_CHECK struct error *stack_archive_node(struct stack *stack, struct archive archive,
					    uint32_t *node);

/* For a frame that is in no stack, whose node only tells its function. */
MUST_CHECK struct error *stack_archive_loose_frame(struct stack_store *store,
						   struct archive archive, struct frame *frame);
