/*
 * A batch of ranges, abridged to the places where a consumer's state may change. Most of a
 * profile's ranges stay in one function, and the fast path is much faster if it need not list them.
 */
#pragma once

#include "common/base.h"

/* What the consumer knows of one exit of a block. */
struct exit_entry {
	uint64_t advance; /* its instructions in the upper half, and one range in the lower */
	/* A stretch goes on into the next range if `key` equals that one's `plain_key`. */
	uint32_t key, plain_key; /* the latter is the same for both exits */
};

/* No `plain_key` of a learnt block is this. */
#define KEY_ENDS_STRETCH 0

/* 0 until the block is learnt. After that, any thread may read what is known of it. */
static inline uint64_t exit_advance(const struct exit_entry *entry)
{
	return __atomic_load_n(&entry->advance, __ATOMIC_ACQUIRE);
}

/* An address can scale an index by 8, but not by 16. */
static inline const struct exit_entry *exit_entry_of(const struct exit_entry *exits, size_t exit)
{
	size_t half = 2 * exit;

	__asm__("" : "+r"(half));
	return (const void *)((const uint64_t *)exits + half);
}

/* A row of ranges. After a batch's last comes one more, of which `first` means nothing. */
struct stretch {
	uint32_t before; /* the exit of the range before it, if the batch has one */
	uint32_t first;  /* the index of its first block, times two */
	uint32_t done;   /* a count of instructions, which may wrap, where it starts */
};

static inline uint32_t stretch_block(const struct stretch *stretch)
{
	return stretch->first >> 1;
}

static inline uint32_t stretch_instructions(const struct stretch *stretch)
{
	return stretch[1].done - stretch->done;
}
