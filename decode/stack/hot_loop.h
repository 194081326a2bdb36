/*
 * The two loops that see nearly every range of a profile. follow.h defines what is right: these
 * only repeat what it has done before, and hand back whatever else they meet.
 */
#pragma once

#include "decode/stack/stack.h"

/* A range before which the stack may change: the sum of the `advance` of those before it. */
struct turn {
	uint64_t sum;
};

static inline uint32_t turn_range(const struct turn *turn)
{
	return turn->sum;
}

/* From there to the next turn. */
static inline uint32_t turn_instructions(const struct turn *turn)
{
	return (turn[1].sum - turn->sum) >> 32;
}

/* From the stack `caller`, entering `block` led to `callee`. A zeroed one matches nothing. */
struct known_call {
	uint32_t caller, block, callee;
};

#define KNOWN_CALL_BITS 13

static inline struct known_call *known_call_slot(struct known_call *table, uint32_t caller,
						 uint32_t block)
{
	return &table[(caller * 0x9e3779b1U + block * 0x85ebca6bU) >> (32 - KNOWN_CALL_BITS)];
}

/* A batch of ranges, cut into stretches that each have one stack. */
struct batch {
	const struct range *ranges;
	ARRAY(struct turn) turns; /* the first range is one; one past the last follows, uncounted */
	size_t next_turn;
	uint64_t done;      /* the instructions before `next_turn` */
	uint64_t time_done; /* of its duration, likewise */
	double time_per_instruction;
};

static inline uint64_t batch_time_at(const struct batch *batch, uint64_t done)
{
	return (int64_t)((double)(int64_t)done * batch->time_per_instruction);
}

/* Fills `turns`, which has room for `count` + 1. False if some block is not learnt yet. */
bool find_turns(struct batch *batch, const struct exit_entry *exits, size_t count);

/* Counts stretches into the tree from `next_turn`, which is not the first, while they are plain. */
void take_plain_turns(struct batch *batch, struct stack *stack, const struct block_table *table,
		      struct known_call *known_calls);
