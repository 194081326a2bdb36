/*
 * The loop that sees nearly every stretch of a profile. follow.h defines what is right: this only
 * repeats what it has done before, and hands back whatever else it meets.
 */
#pragma once

#include "decode/stack/stack.h"

/* From a stack, entering a block led to `callee`. A zeroed one matches nothing. */
struct known_call {
	uint32_t caller, first; /* as in a stretch */
	uint32_t callee, area;
};

#define KNOWN_CALL_BITS 13

static inline struct known_call *known_call_slot(struct known_call *table, uint32_t caller,
						 uint32_t first)
{
	const uint32_t offset = caller * 0x9e3779b0U + first * (uint32_t)(sizeof *table / 2);

	return (void *)((char *)table + (offset & ((sizeof *table << KNOWN_CALL_BITS) - 1)));
}

/* NULL if it is not known. */
static inline const struct known_call *known_call(struct known_call *table, uint32_t caller,
						  uint32_t first)
{
	const struct known_call *call = known_call_slot(table, caller, first);

	return likely(call->caller == caller && call->first == first) ? call : NULL;
}

static inline void know_call(struct known_call *table, const struct block_table *blocks,
			     uint32_t caller, uint32_t block, uint32_t callee)
{
	*known_call_slot(table, caller, 2 * block) =
		(struct known_call){ caller, 2 * block, callee,
				     blocks->exits[2 * (size_t)block].key >> ACTION_BITS };
}

/* A batch as stretches. Each has one stack, which may change only before its first range. */
struct batch {
	const struct stretch *first, *next, *end;
	uint64_t duration;  /* without the recorder's pauses */
	uint64_t done;      /* the instructions before `next` */
	uint64_t time_done; /* of its duration, likewise */
	double time_per_instruction;
};

static inline uint64_t time_of_instructions(double time_per_instruction, uint64_t instructions)
{
	return (int64_t)((double)(int64_t)instructions * time_per_instruction);
}

static inline uint64_t batch_time_at(const struct batch *batch, uint64_t done)
{
	return time_of_instructions(batch->time_per_instruction, done);
}

/* `item` needs a thread only if it has times. */
void batch_begin(struct batch *batch, const struct item *item, const struct sideband *sideband,
		 const struct stretch *stretches, size_t count);

/* A stack and its tree, as far as the hot loop needs them. */
struct tally {
	struct frame *top;
	const struct frame *last; /* for which there is room */
	struct node *nodes;
	/* If frames are to have their entries' clocks: the thread's at the start of the batch. */
	bool dates_frames;
	uint64_t time_before, instructions_before;
	uint64_t calls; /* that were dated */
	struct known_call known_calls[1 << KNOWN_CALL_BITS];
};

/* Counts stretches from `next` while they are plain. */
void count_plain_stretches(struct batch *batch, struct tally *tally,
			   const struct block_table *table);
