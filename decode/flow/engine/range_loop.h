/* The hot loop that writes every range. */
#pragma once

#include "decode/flow/engine/loop.h"

#define MOST_HOP_ATOMS 5 /* only the packets for long runs of taken branches have more */

/* Of one packet. */
struct range_hop {
	uint32_t key; /* 0 when empty */
	uint32_t place;
	uint16_t insns, count;
	uint32_t exits[MOST_HOP_ATOMS];
};

/* `*out` has room for every atom in the bytes. The hops are true for as long as the links are. */
enum loop_stop range_loop(struct loop *loop, struct range_hop *hops, struct range **out);
