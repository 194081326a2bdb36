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

/* From a stack, entering a block led to `callee`. A zeroed one matches nothing. */
struct known_call {
	uint64_t key;
	uint32_t callee, area;
};

#define KNOWN_CALL_BITS 14

static inline uint64_t known_call_key(uint32_t caller, uint32_t block)
{
	return map_key(caller, block);
}

static inline struct known_call *known_call_slot(struct known_call *table, uint64_t key)
{
	return &table[key * 0x9e3779b97f4a7c15ULL >> (64 - KNOWN_CALL_BITS)];
}

static inline void know_call(struct known_call *table, const struct block_table *blocks,
			     uint32_t caller, uint32_t block, uint32_t callee)
{
	const uint64_t key = known_call_key(caller, block);

	*known_call_slot(table, key) =
		(struct known_call){ key, callee,
				     blocks->exits[2 * (size_t)block].key >> ACTION_BITS };
}

/* A batch of ranges, a part of which is cut into stretches. */
struct batch {
	const struct range *ranges;
	ARRAY(struct stretch) stretches; /* one past the last follows, uncounted */
	size_t next_stretch;
	uint64_t duration;  /* without the recorder's pauses */
	uint64_t done;      /* the instructions before `next_stretch` */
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

/* Where the stretches end. */
static inline size_t batch_cut_end(const struct batch *batch)
{
	return stretch_start(&batch->stretches.items[batch->stretches.count]);
}

/* `item` needs a thread only if it has times. */
void batch_begin(struct batch *batch, const struct item *item, const struct sideband *sideband);

/* Drops the stretches, and makes room for those of the ranges from `first` up to `end`. */
MUST_CHECK struct error *start_stretches(struct batch *batch, size_t first, size_t end);

/* Cuts on, up to the range `end` or the first whose block is not learnt yet. */
void find_stretches(struct batch *batch, const struct exit_entry *exits, size_t end);

/* A stack and its tree, as far as the hot loop needs them. */
struct tally {
	struct frame *top;
	const struct frame *last; /* for which there is room */
	struct node *nodes;
	bool takes_jumps;
	/* If frames are to have their entries' clocks: the thread's at the start of the batch. */
	bool dates_frames;
	uint64_t time_before, instructions_before;
	uint64_t calls; /* that were dated */
	struct known_call known_calls[1 << KNOWN_CALL_BITS];
};

/* Counts stretches from `next_stretch`, which is not the first, while they are plain. */
void count_plain_stretches(struct batch *batch, struct tally *tally,
			   const struct block_table *table);
