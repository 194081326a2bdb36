/*
 * The two loops that see nearly every range of a profile. follow.h defines what is right: these
 * only repeat what it has done before, and hand back whatever else they meet.
 */
#pragma once

#include "decode/stack/stack.h"

/* Ranges that have one stack: it may change only before the first. */
struct stretch {
	uint64_t sum; /* of the `advance` of the ranges before it */
};

static inline uint32_t stretch_start(const struct stretch *stretch)
{
	return stretch->sum;
}

static inline uint32_t stretch_instructions(const struct stretch *stretch)
{
	return (stretch[1].sum - stretch->sum) >> 32;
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

/* A batch of ranges, cut into stretches. */
struct batch {
	const struct range *ranges;
	ARRAY(struct stretch) stretches; /* one past the last follows, uncounted */
	size_t next_stretch;
	uint64_t done;      /* the instructions before `next_stretch` */
	uint64_t time_done; /* of its duration, likewise */
	double time_per_instruction;
	/* If frames are to have their entries' clocks: the thread's at the start of the batch. */
	bool dates_frames;
	uint64_t time_before, instructions_before;
	uint64_t calls; /* that were dated */
};

static inline uint64_t batch_time_at(const struct batch *batch, uint64_t done)
{
	return (int64_t)((double)(int64_t)done * batch->time_per_instruction);
}

/* Fills `stretches`, which has room for `count` + 1. False if some block is not learnt yet. */
bool find_stretches(struct batch *batch, const struct exit_entry *exits, size_t count);

/* Counts stretches into the tree from `next_stretch`, which is not the first, while they are plain.
 */
void count_plain_stretches(struct batch *batch, struct stack *stack,
			   const struct block_table *table, struct known_call *known_calls);
