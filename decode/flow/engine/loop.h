/*
 * What the fast path's hot loops share. They follow atoms over linked blocks, and the addresses of
 * known targets: one writes ranges, and another stretches.
 */
#pragma once

#include "common/etm4.h"
#include "decode/flow/engine/targets.h"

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

/* A hop is what packets of atoms did from one place. Hops are kept in a direct-mapped cache. */
#define HOP_BITS 13
#define HEADER_BITS 8

/* A place as a part of a key. */
static inline uint32_t hop_base(uint32_t place)
{
	return place << (HEADER_BITS - 1);
}

/* The multiplier is odd, so the low bits tell the header, and then the rest tells the place. */
static inline uint32_t hop_key(uint32_t base, uint32_t header)
{
	return base + header * 0x4f1bbU;
}

/* Where a key's hop is, in bytes. `size` is a power of two. */
static inline size_t hop_offset(uint32_t key, uint32_t size)
{
	return key & ((size << HOP_BITS) - size);
}

#define NO_ATOMS 1 /* only the leading 1 is left */

/* The bytes end with PIECE_PADDING zeros, which are no atom and no address. */
struct loop {
	struct etm4_parser parser;
	struct range at; /* `exit` is a place */
	uint64_t atoms;  /* not yet followed */
	uint64_t insns;
	const struct link *links;
	const struct target *targets;
};

enum loop_stop {
	STOP_AT_ATOM,   /* the next atom has no link yet */
	STOP_AT_TARGET, /* the address that is newest in the history is not cached */
	STOP_AT_PACKET, /* the next packet is none of the common ones */
};

static inline uint64_t long_address(uint64_t payload)
{
	return payload >> 16 << 16 | (payload & 0x7f00) << 1 | (payload & 0x7f) << 2;
}

static inline uint64_t load_payload(const uint8_t *packet)
{
	uint64_t word;

	memcpy(&word, packet + 1, sizeof word);
	return le64toh(word);
}

/* The packet after a common address packet, or NULL if this is none. */
static inline __attribute__((always_inline)) const uint8_t *
read_address(const uint8_t *packet, const uint64_t history[ETM4_HISTORY_SIZE], uint64_t *address)
{
	const uint64_t header = *packet;

	if (likely(header == ETM4_ADDRESS_SHORT)) {
		const uint64_t low = packet[1];

		if (low < ETM4_CONTINUES) {
			*address = (history[0] & ~0x1ffULL) + (low << 2);
			return packet + 2;
		}
		*address = (history[0] & ~0x1ffffULL) + ((uint64_t)packet[2] << 9) +
			   ((low - ETM4_CONTINUES) << 2);
		return packet + 3;
	}
	if (header - ETM4_ADDRESS_MATCH < ETM4_HISTORY_SIZE) {
		*address = history[header - ETM4_ADDRESS_MATCH];
		return packet + 1;
	}
	if (header == ETM4_ADDRESS_32) {
		*address = history[0] >> 32 << 32 | long_address((uint32_t)load_payload(packet));
		return packet + 1 + sizeof(uint32_t);
	}
	*address = long_address(load_payload(packet));
	return header == ETM4_ADDRESS_64 ? packet + 1 + sizeof(uint64_t) : NULL;
}

static inline void push_address(uint64_t history[ETM4_HISTORY_SIZE], uint64_t address)
{
	history[2] = history[1];
	history[1] = history[0];
	history[0] = address;
}
