/* The copy of a trace unit's return stack, by which it leaves out the addresses of returns. */
#pragma once

#include "decode/flow/stream/source.h"
#include "decode/isa/branches.h"

struct return_stack {
	bool enabled;
	bool pop_is_due; /* unless an address comes */
	bool is_shut;    /* a unit pushes nothing between a Trace Info and the next address */
	unsigned top, count;
	uint64_t addresses[RETURN_STACK_SIZE];
};

static inline void return_stack_empty(struct return_stack *returns)
{
	returns->count = 0;
	returns->pop_is_due = false;
}

/* An indirect call that no address follows goes to the return address that it has just pushed. */
static inline void return_stack_branch(struct return_stack *returns, enum ending ending,
				       uint64_t after)
{
	if ((ending == ENDING_CALL || ending == ENDING_INDIRECT_CALL) && !returns->is_shut) {
		returns->addresses[++returns->top % RETURN_STACK_SIZE] = after;
		returns->count = MIN(returns->count + 1, RETURN_STACK_SIZE);
	}
	returns->pop_is_due = !ending_is_direct(ending);
}

/* False if none is due, or there is none. */
static inline bool return_stack_pop(struct return_stack *returns, uint64_t *address)
{
	if (!returns->pop_is_due || !returns->count)
		return false;
	returns->pop_is_due = false;
	returns->count--;
	*address = returns->addresses[returns->top-- % RETURN_STACK_SIZE];
	return true;
}
