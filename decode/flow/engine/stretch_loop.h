/* The hot loop that writes only stretches. */
#pragma once

#include "decode/flow/engine/abridger.h"
#include "decode/flow/engine/loop.h"

#define MOST_HOP_STRETCHES 3

/* Of up to four packets. All its blocks are learnt. It fills a cache line. */
struct stretch_hop {
	uint32_t place, packets; /* 0 when empty */
	uint32_t insns;
	uint32_t shape;
	uint32_t plain_key;           /* of its first block */
	uint32_t last_exit, last_key; /* of its last range */
	/* Those that start after one of its atoms. `done` counts from the hop's start. */
	struct stretch stretches[MOST_HOP_STRETCHES];
};

_Static_assert(sizeof(struct stretch_hop) == 64, "hop_offset() needs a power of two");

/*
 * It stops soon after the abridger's limit, past which there must be room for a packet's atoms, and
 * for one hop's stretches and one more for each byte.
 */
enum loop_stop stretch_loop(struct loop *loop, struct stretch_hop *hops, struct abridger *abridger);
