/* Gives the hot loop the nodes of plain calls that it has not seen, without asking follow.h. */
#pragma once

#include "decode/stack/hot_loop.h"

/* The frame from which the next stretch enters a function, if all it lacks is a node; or NULL. */
const struct frame *plain_caller(const struct batch *batch, const struct tally *tally,
				 const struct block_table *table, const struct frame *base);

/* Finds or adds the node of the store's tree for entering `block`, and makes the call known. */
MUST_CHECK struct error *find_callee(struct stack_store *store, struct known_call *known_calls,
				     const struct block_table *table, uint32_t caller,
				     uint32_t block, uint32_t *callee);
