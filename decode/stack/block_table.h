/* What the stacks need to know of each block of the flow, learnt when it first runs. */
#pragma once

#include "decode/flow/item.h"
#include "decode/stack/functions.h"

/* How the last instruction that a thread ran was left. */
enum leaving {
	LEAVING_UNSEEN, /* it has run none since the start or a gap */
	LEAVING_ONWARD, /* to the next instruction */
	LEAVING_JUMP,
	LEAVING_INDIRECT_JUMP,
	LEAVING_CALL,
	LEAVING_RETURN,
	LEAVING_EXCEPTION,
	LEAVING_EXCEPTION_RETURN,
};

/* A key is a function's area times four, plus one of these. */
enum action {
	ACTION_SLOW =
		KEY_ENDS_STRETCH, /* with no area: it spans functions, or leaves in a rare way */
	ACTION_RETURN,
	ACTION_CALL,
	ACTION_NONE,
};

#define ACTION_BITS 2

/* In an area. A jump from there may leave more than one frame. */
#define AREA_INLINED 1

static inline uint32_t function_area(const struct function *function)
{
	return (function->index + 1) << 1 | (function->outer ? AREA_INLINED : 0);
}

/* Whether a change of function after an exit with this key would replace just the top frame. */
static inline bool key_jumps_plainly(uint32_t key)
{
	return (key & (AREA_INLINED << ACTION_BITS | ACTION_NONE)) == ACTION_NONE;
}

/* The part of a block that lies in one function. */
struct block_part {
	struct spot spot;
	uint32_t instructions; /* if the block has other parts */
};

/* Nearly every block is one part, which is then kept in here. */
struct learnt_block {
	union {
		const struct function *function;
		size_t first_part; /* if there are more */
	};
	uint32_t part_count;
	uint8_t taken; /* enum leaving: how it is left when its branch is taken */
	bool starts_function, starts_program;
	/* A call or a jump to it from another function does nothing but enter its function. */
	bool is_plain_entry;
};

struct block_table {
	const struct block *blocks;
	struct exit_entry *exits; /* by range.exit; these three never move */
	uint64_t *edges; /* likewise: where the block starts, and if taken, where it ends */
	struct learnt_block *learnt; /* by block */
	ARRAY(struct block_part) parts;
};

static inline uint64_t block_start(const struct block *block)
{
	return place_in(block->region, block->offset);
}

static inline uint64_t block_end(const struct block *block)
{
	return block_start(block) + block->size;
}

static inline struct block_part block_part(const struct block_table *table, size_t block,
					   uint32_t index)
{
	const struct learnt_block *learnt = &table->learnt[block];

	if (learnt->part_count > 1)
		return table->parts.items[learnt->first_part + index];
	return (struct block_part){ .spot = { table->edges[2 * block], learnt->function,
					      learnt->starts_function, learnt->starts_program } };
}

/* The size of the instruction at `offset` in the region of `block`. */
uint32_t block_instruction_size(const struct region *region, const struct block *block,
				uint64_t offset);

MUST_CHECK struct error *block_table_init(struct block_table *table, const struct block *blocks);

MUST_CHECK struct error *block_table_learn(struct block_table *table, struct functions *functions,
					   uint32_t block);

void block_table_free(struct block_table *table);
