/* Uses a sample's frame-pointer call chain for the frames that the trace does not show. */
#pragma once

#include "decode/stack/stack.h"

#define MAX_CHAIN_LENGTH 256

/* Where the user code was, then its return addresses, as far as each follows a call. */
struct chain {
	uint64_t places[MAX_CHAIN_LENGTH];
	size_t count;
};

MUST_CHECK struct error *chain_read(struct functions *functions, const struct sample *sample,
				    struct chain *chain);

/* For a stack with an unknown base, which the thread had when the chain was sampled. */
MUST_CHECK struct error *chain_reveal(const struct chain *chain, struct stack *stack);

/* The node that the chain alone spells, below the root of `stack`. */
MUST_CHECK struct error *chain_node(const struct chain *chain, struct stack *stack, uint32_t *node);
