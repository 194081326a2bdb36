/* The hot loop of the fast path: atoms over linked blocks, and the addresses of known targets. */
#pragma once

#include "common/etm4.h"
#include "decode/flow/engine/blocks.h"

/*
 * Where the flow is, as a block's index times two, or one of these. They are exits of the reserved
 * blocks, whose links are all 0, so the loop needs no test for them: an atom there simply stops it.
 */
enum place {
	PLACE_UNLINKED = 0,
	PLACE_AWAITS_TARGET = 2, /* after an indirect branch */
	PLACE_AWAITS_START = 4,  /* after an exception or a Trace On */
	PLACE_NO_CODE = 6,       /* at a known address, for which there is no code */
	PLACE_BLIND = 8,         /* somewhere in such code: atoms mean nothing */
	PLACE_UNSYNCHRONISED = 10,
	PLACE_FIRST_BLOCK = 2 * RESERVED_BLOCKS,
};

/* Recent branch targets in one view: a direct-mapped cache, so a look-up is one comparison. */
#define TARGET_BITS 13

#define NO_TARGET 2 /* no packet gives this: A64 addresses are aligned, and Thumb ones odd */

struct target {
	uint64_t address; /* NO_TARGET when empty */
	struct range range;
};

static inline size_t target_slot(uint64_t address)
{
	return (address >> 2 ^ address >> (TARGET_BITS + 2)) & ((1 << TARGET_BITS) - 1);
}

/* What one packet of atoms did from one place. These too are a direct-mapped cache. */
#define HOP_BITS 13
#define MOST_HOP_ATOMS 5 /* only the packets for long runs of taken branches have more */

struct hop {
	uint32_t key; /* 0 when empty */
	uint32_t place;
	uint16_t insns, count;
	uint32_t exits[MOST_HOP_ATOMS];
};

#define NO_ATOMS 1 /* only the leading 1 is left */

struct loop {
	struct etm4_parser parser;
	struct range at; /* `exit` is a place */
	uint64_t atoms;  /* not yet followed */
	struct range *out;
	uint64_t insns;
	const struct link *links;
	const struct target *targets;
	struct hop *hops; /* true for as long as the links are */
};

enum loop_stop {
	STOP_AT_ATOM,   /* the next atom has no link yet */
	STOP_AT_TARGET, /* the address that is newest in the history is not cached */
	STOP_AT_PACKET, /* the next packet is none of the common ones */
};

/* The bytes end with PIECE_PADDING zeros, and `out` has room for every atom in them. */
enum loop_stop fast_loop(struct loop *loop);
