/* Cuts each block where its function changes, and sums it up in a key. */
#include "decode/stack/block_table.h"

#include "decode/flow/engine/blocks.h"
#include "decode/isa/disassemble.h"
#include "decode/stack/idioms.h"

struct error *block_table_init(struct block_table *table, const struct block *blocks)
{
	*table = (struct block_table){ .blocks = blocks };
	TRY(blocks_reserve(table->exits, 2));
	TRY(blocks_reserve(table->edges, 2));
	return blocks_reserve(table->learnt, 1);
}

uint32_t block_instruction_size(const struct region *region, const struct block *block,
				uint64_t offset)
{
	if (block->isa != ISA_T32 || offset >= region->size)
		return A64_SIZE;
	return instruction_size(INSTRUCTIONS_T32, region->bytes + offset, region->size - offset);
}

static struct error *cut_parts(struct block_table *table, struct functions *functions,
			       const struct block *block)
{
	const struct region *region = functions->regions[block->region];
	size_t first = table->parts.count;
	uint64_t offset = block->offset;
	uint32_t left = block->insns;

	do {
		struct block_part part = { 0 };
		uint64_t span, start = offset;

		TRY(functions_spot(functions, place_in(block->region, offset), &part.spot, &span));
		for (; left && (offset - start < span || offset >= region->size); left--) {
			offset += block_instruction_size(region, block, offset);
			part.instructions++;
		}
		if (table->parts.count > first &&
		    array_last(&table->parts)->spot.function == part.spot.function)
			array_last(&table->parts)->instructions += part.instructions;
		else
			TRY_ALLOC(array_push(&table->parts, part));
	} while (left);
	return NULL;
}

static enum leaving leaving_when_taken(const struct functions *functions, const struct block *block)
{
	switch ((enum ending)block->ending) {
	case ENDING_JUMP:
		return LEAVING_JUMP;
	case ENDING_INDIRECT_JUMP:
		return block->isa == ISA_A64 && jumps_to_link_register(functions,
								       block_end(block) - A64_SIZE)
			       ? LEAVING_RETURN
			       : LEAVING_INDIRECT_JUMP;
	case ENDING_CALL:
	case ENDING_INDIRECT_CALL:
		return LEAVING_CALL;
	case ENDING_RETURN:
		return LEAVING_RETURN;
	case ENDING_EXCEPTION_RETURN:
		return LEAVING_EXCEPTION_RETURN;
	default:
		return LEAVING_ONWARD;
	}
}

static uint32_t key_of(const struct function *function, enum leaving leaving)
{
	uint32_t area = function_area(function) << ACTION_BITS;

	if (leaving == LEAVING_EXCEPTION_RETURN || function->role == ROLE_SWAPS_STACK ||
	    function_host(function)->runtime)
		return ACTION_SLOW;
	if (leaving == LEAVING_CALL)
		return area | ACTION_CALL;
	return area | (leaving == LEAVING_RETURN ? ACTION_RETURN : ACTION_NONE);
}

static bool starts_plainly(const struct spot *spot)
{
	return !spot->function->outer && spot->function->role != ROLE_SETJMP &&
	       (spot->starts_function || !spot->function->has_bounds);
}

struct error *block_table_learn(struct block_table *table, struct functions *functions,
				uint32_t index)
{
	const struct block *block = &table->blocks[index];
	struct learnt_block *learnt = &table->learnt[index];
	struct exit_entry *exits = &table->exits[2 * (size_t)index];

	table->edges[2 * (size_t)index] = block_start(block);
	table->edges[2 * (size_t)index + 1] = block_end(block);
	learnt->first_part = table->parts.count;
	TRY(cut_parts(table, functions, block));
	const struct spot *spot = &array_last(&table->parts)->spot;

	learnt->part_count = table->parts.count - learnt->first_part;
	learnt->taken = leaving_when_taken(functions, block);
	learnt->is_plain_entry = starts_plainly(spot);
	for (int taken = 0; taken < 2; taken++) {
		uint32_t key =
			learnt->part_count == 1
				? key_of(spot->function, taken ? learnt->taken : LEAVING_ONWARD)
				: ACTION_SLOW;

		exits[taken].key = key;
		exits[taken].plain_key = exits[0].key | ACTION_NONE;
		learnt->is_plain_entry &= key != ACTION_SLOW;
	}
	if (learnt->part_count == 1) {
		learnt->function = spot->function;
		learnt->starts_function = spot->starts_function;
		learnt->starts_program = spot->starts_program;
		table->parts.count--;
	}
	for (int taken = 0; taken < 2; taken++)
		__atomic_store_n(&exits[taken].advance, (uint64_t)block->insns << 32 | 1,
				 __ATOMIC_RELEASE);
	return NULL;
}

void block_table_free(struct block_table *table)
{
	blocks_release(table->exits, 2);
	blocks_release(table->edges, 2);
	blocks_release(table->learnt, 1);
	array_free(&table->parts);
}
