/* A plain entry does nothing to a stack but enter its function, whichever stack it is. */
#include "decode/stack/callees.h"

/* A jump replaces a frame, so it must be one above `base`. */
const struct frame *plain_caller(const struct batch *batch, const struct tally *tally,
				 const struct block_table *table, const struct frame *base)
{
	if (batch->next == batch->end || tally->top >= tally->last)
		return NULL;
	const uint32_t key = table->exits[batch->next->before].key;

	if (!table->learnt[stretch_block(batch->next)].is_plain_entry)
		return NULL;
	if ((key & ACTION_NONE) == ACTION_CALL)
		return tally->top;
	return key_jumps_plainly(key) && tally->top > base ? tally->top - 1 : NULL;
}

struct error *find_callee(struct stack_store *store, struct known_call *known_calls,
			  const struct block_table *table, uint32_t caller, uint32_t block,
			  uint32_t *callee)
{
	const struct known_call *call = known_call(known_calls, caller, 2 * block);

	if (call) {
		*callee = call->callee;
		return NULL;
	}
	const struct spot spot = block_part(table, block, 0).spot;
	const struct function *function;

	TRY(functions_entered_at(&store->functions, &spot, &function));
	TRY(call_tree_child(&store->tree, caller, function, callee));
	know_call(known_calls, table, caller, block, *callee);
	return NULL;
}
