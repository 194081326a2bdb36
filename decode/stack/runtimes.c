/* The list of runtimes. Functions and stacks name one by its place in it, counted from 1. */
#include "decode/stack/runtimes.h"

#include "decode/stack/runtime.h"

static const struct runtime *const runtimes[] = { &go_runtime };

void runtimes_recognise(struct function *function)
{
	for (size_t i = 0; i < COUNT_OF(runtimes) && !function->runtime; i++)
		if ((function->runtime_role = runtimes[i]->role_of(function->symbol->name)))
			function->runtime = i + 1;
}

struct error *runtimes_follow(struct stack *stack, const struct spot *spot)
{
	struct stack_store *store = stack->store;

	stack->runtime = function_host(spot->function)->runtime ?: stack->runtime;
	TRY_ALLOC(array_extend(&store->runtime_states, COUNT_OF(runtimes)));
	return runtimes[stack->runtime - 1]->follow(
		&store->runtime_states.items[stack->runtime - 1], stack, spot);
}

void runtimes_lose_track(struct stack_store *store, const struct thread *process)
{
	for (size_t i = 0; i < COUNT_OF(runtimes) && store->runtime_states.count; i++)
		if (store->runtime_states.items[i])
			runtimes[i]->lose_track(store->runtime_states.items[i], process);
}

void runtimes_free(struct stack_store *store)
{
	for (size_t i = 0; i < COUNT_OF(runtimes) && store->runtime_states.count; i++)
		if (store->runtime_states.items[i])
			runtimes[i]->free(store->runtime_states.items[i]);
	array_free(&store->runtime_states);
}
