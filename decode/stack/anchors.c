/*
 * The kernel makes a copy while the thread is in an exception, which the trace shows too. So a copy
 * has an exact place in the flow: the exception of its time that returns to its PC.
 */
#include "decode/stack/anchors.h"

#include "decode/isa/instruction.h"

/* The kernel steps back to a system call that is to be restarted, after the trace has shown it. */
static bool is_same_return(uint64_t shown, uint64_t unwound)
{
	return shown == unwound || (shown & INTERRUPTED && shown - A64_SIZE == unwound);
}

/* How many of the callers the trace has shown. False if it has shown others. */
static bool count_shown(const struct stack *stack, size_t depth, const struct callers *callers,
			size_t *count)
{
	*count = 0;
	if (depth < OUTERMOST_KNOWN_FRAME ||
	    stack->frames.items[OUTERMOST_KNOWN_FRAME].return_place != NOWHERE)
		return false;
	for (size_t frame = stack_host_frame(stack, depth); frame > OUTERMOST_KNOWN_FRAME;
	     frame = stack_host_frame(stack, frame - 1))
		if (*count == callers->places.count ||
		    !is_same_return(stack->frames.items[frame].return_place,
				    callers->places.items[(*count)++]))
			return false;
	return frame_function(stack, OUTERMOST_KNOWN_FRAME)->kind != FUNCTION_UNKNOWN;
}

struct error *anchor_find(const struct stack *stack, struct unwinder *unwinder,
			  const struct stack_copies *copies, const struct anchorage *anchorage,
			  struct callers *callers)
{
	const struct stack_copy *copy =
		stack_copy_from(copies, anchorage->thread->tid, anchorage->from);
	AUTO_ARRAY struct callers all = { 0 };
	size_t next;

	while (copy && copy->time <= anchorage->to && copy->pc != anchorage->address)
		copy = stack_copy_after(copies, copy);
	if (!copy || copy->time > anchorage->to)
		return NULL;
	TRY(unwinder_find_callers(unwinder, &stack->store->functions, anchorage->thread, copy,
				  &all));
	if (!count_shown(stack, anchorage->depth, &all, &next))
		return NULL;
	for (; next < all.places.count; next++)
		TRY_ALLOC(array_push(&callers->places, all.places.items[next]));
	callers->are_all = all.are_all;
	return NULL;
}

struct error *anchor_reveal(struct stack *stack, const struct callers *callers)
{
	array_for_each (place, &callers->places)
		if (stack_has_unknown_base(stack))
			TRY(stack_reveal_caller(stack, *place));
	return callers->are_all && stack_has_unknown_base(stack) ? stack_drop_base(stack) : NULL;
}
