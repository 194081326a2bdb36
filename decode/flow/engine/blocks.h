/*
 * The table of blocks, shared by all decoding threads, and the links between them.
 * Blocks are keyed by region and offset, never by address, so a change of mappings leaves them
 * valid.
 */
#pragma once

#include <pthread.h>

#include "common/map.h"
#include "common/pages.h"
#include "decode/flow/item.h"

/* The first indexes are no blocks: the fast path uses them for its states. */
#define RESERVED_BLOCKS 8

/* A kernel with all its modules has about 2 million. */
#define MAX_BLOCKS (16U << 20)

/* What follows one exit of a block. */
struct link {
	uint32_t next;  /* the next block's index times two; 0 until learnt. Use atomics. */
	uint32_t insns; /* of the block itself, here so that the hot loop reads one table */
};

/* What a look at an A64 block's instructions showed. */
enum block_flag {
	BLOCK_UNFINISHED = 1 << 0,         /* a walk met bad code or the region's end first */
	BLOCK_HAS_NO_CODE = 1 << 1,        /* zeros */
	BLOCK_PASSES_JUMP = 1 << 2,        /* an unconditional branch before its end */
	BLOCK_PASSES_CONDITIONAL = 1 << 3, /* a conditional one */
};

struct blocks {
	struct block *blocks;
	struct link *links; /* by exit */
	uint8_t *flags;
	pthread_mutex_t lock;
	uint32_t count;
	/*
	 * By whether waits have atoms: from an area of code to its table. That leads to a table for
	 * each span in it, and those to the block that starts at each instruction, or 0.
	 */
	struct map walked[2];
	ARRAY(uint32_t) tables;
	struct map given;
};

/* For a table with `count` items for each block. The pointer is set, or left NULL. */
#define SMALL_BLOCK_TABLE (256 * KIB)
#define blocks_reserve(table, count)                                                               \
	pages_reserve(sizeof *(table)*MAX_BLOCKS *(count), SMALL_BLOCK_TABLE, &(table))
#define blocks_release(table, count) pages_free(table, sizeof *(table)*MAX_BLOCKS *(count))

MUST_CHECK struct error *blocks_init(struct blocks *blocks);
void blocks_free(struct blocks *blocks);
size_t blocks_count(const struct blocks *blocks);

/* The A64 block from `offset` up to and including the next instruction that has an atom. */
MUST_CHECK struct error *blocks_walk(struct blocks *blocks, const struct region *region,
				     uint32_t offset, bool waits_have_atoms, uint32_t *index);

/* The index of a block that the caller has worked out. */
MUST_CHECK struct error *blocks_intern(struct blocks *blocks, const struct region *region,
				       const struct block *block, uint32_t *index);
