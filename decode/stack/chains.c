/*
 * A chain has the return address of each function that keeps a frame record. One that keeps none,
 * as most leaves, hides its caller, so each link is checked against the code.
 */
#include "decode/stack/chains.h"

#include <linux/perf_event.h>

#include "decode/stack/idioms.h"

struct error *chain_read(struct functions *functions, const struct sample *sample,
			 struct chain *chain)
{
	uint32_t next = 0;

	chain->count = 0;
	while (next < sample->chain_size && sample->chain[next++] != (uint64_t)PERF_CONTEXT_USER)
		;
	for (; next < sample->chain_size && chain->count < MAX_CHAIN_LENGTH; next++) {
		uint64_t place;

		TRY(functions_place_of(functions, 0, sample->thread, sample->time,
				       sample->chain[next], &place));
		if (place == NOWHERE || (chain->count && !follows_call(functions, place)))
			break;
		chain->places[chain->count++] = place;
	}
	return NULL;
}

/* A return address stands for its call, which may be the last instruction of a function. */
static uint64_t running_place(const struct chain *chain, size_t index)
{
	return chain->places[index] - (index ? A64_SIZE : 0);
}

/* Whether the function at `place`, which has made a call or not, returns to `next`. */
static struct error *check_link(struct functions *functions, uint64_t place, bool has_called,
				uint64_t next, bool *holds)
{
	struct spot spot;

	TRY(functions_spot(functions, place, &spot, NULL));
	const struct function *function = function_host(spot.function);

	if (!function->has_bounds)
		*holds = has_called;
	else
		*holds = has_frame_record(functions, function, place) ||
			 follows_call_to(functions, next, function);
	return NULL;
}

struct error *chain_reveal(const struct chain *chain, struct stack *stack)
{
	struct functions *functions = &stack->store->functions;
	size_t outermost = OUTERMOST_FRAME + 1, next = 1;
	bool has_called = false, holds;

	if (!chain->count || stack_top(stack) < outermost)
		return NULL;
	uint64_t place = chain->places[0];

	/* Pass the return addresses that the trace has shown. */
	for (size_t frame = stack_host_top(stack); frame > outermost;
	     frame = stack_host_frame(stack, frame - 1)) {
		uint64_t return_place = stack->frames.items[frame].return_place;

		if (return_place >= NOWHERE)
			return NULL;
		next += next < chain->count && chain->places[next] == return_place;
		place = return_place - A64_SIZE;
		has_called = true;
	}
	for (; next < chain->count && stack_has_unknown_base(stack); next++) {
		TRY(check_link(functions, place, has_called, chain->places[next], &holds));
		if (!holds)
			break;
		TRY(stack_reveal_caller(stack, chain->places[next]));
		place = running_place(chain, next);
		has_called = true;
	}
	return NULL;
}

static struct error *add_nodes(struct stack *stack, const struct function *function, uint32_t *node)
{
	if (function->outer)
		TRY(add_nodes(stack, function->outer, node));
	return stack_child_node(stack, *node, function, node);
}

struct error *chain_node(const struct chain *chain, struct stack *stack, uint32_t *node)
{
	struct functions *functions = &stack->store->functions;

	*node = stack->frames.items[ROOT_FRAME].node;
	if (!chain->count)
		return add_nodes(stack, functions->unknown, node);
	for (size_t i = chain->count; i-- > 0;) {
		struct spot spot;
		bool has_caller;

		TRY(functions_spot(functions, running_place(chain, i), &spot, NULL));
		has_caller = function_host(spot.function)->role == ROLE_OUTERMOST;
		if (i + 1 < chain->count)
			TRY(check_link(functions, spot.place, i > 0, chain->places[i + 1],
				       &has_caller));
		if (!has_caller)
			TRY(add_nodes(stack, functions->unknown, node));
		TRY(add_nodes(stack, spot.function, node));
	}
	return NULL;
}
