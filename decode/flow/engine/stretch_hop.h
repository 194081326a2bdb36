/* The hops of the loop that writes stretches, and how one is found. */
#pragma once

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
 * A hop's shape is 0 in the usual case, so that one test will do. From the lowest bit, it has the
 * count of its stretches, that of the packets that it had no room for, and its end.
 */
#define COUNT_BITS 2
#define UNUSED_BITS 2

static inline uint32_t shape_of(uint32_t count, uint32_t unused, uint32_t place)
{
	return ((place ^ PLACE_AWAITS_TARGET) << UNUSED_BITS | unused) << COUNT_BITS | count;
}

static inline uint32_t shape_count(uint32_t shape)
{
	return shape % (1 << COUNT_BITS);
}

static inline uint32_t shape_unused(uint32_t shape)
{
	return (shape >> COUNT_BITS) % (1 << UNUSED_BITS);
}

static inline uint32_t shape_place(uint32_t shape)
{
	return shape >> (COUNT_BITS + UNUSED_BITS) ^ PLACE_AWAITS_TARGET;
}

/* The next packets of atoms, up to four. No hop is for a row without any. */
struct row {
	uint32_t packets, hash;
	const uint8_t *end;
};

static inline struct row row_at(const uint8_t *next)
{
	uint32_t word;

	if (likely(next[1] < ETM4_FIRST_ATOM))
		return (struct row){ *next, hop_key(0, *next), next + 1 };
	memcpy(&word, next, sizeof word);
	word = le32toh(word);
	/* The top bit of each byte that is no packet of atoms, and of the one after the word. */
	const uint64_t others = (word & word << 1 & 0x80808080U) ^ 0x8080808080ULL;
	const uint32_t packets = word & (others ^ (others - 1)) >> 8;

	return (struct row){ packets, packets * 0x9e3779b1U >> 13,
			     next + (unsigned)__builtin_ctzll(others) / 8 };
}

/* A hop is in its own slot or the one beside it: two that clash would drive each other out. */
static inline struct stretch_hop *slot_of(const struct stretch_hop *hops, uint32_t place,
					  struct row row)
{
	return (void *)((char *)hops + hop_offset(hop_base(place) + row.hash, sizeof *hops));
}

static inline struct stretch_hop *slot_beside(const struct stretch_hop *slot)
{
	return (void *)((uintptr_t)slot ^ sizeof *slot);
}

static inline const struct stretch_hop *find_hop(const struct stretch_hop *hops, uint32_t place,
						 struct row row)
{
	const struct stretch_hop *hop = slot_of(hops, place, row);

	if (likely(hop->place == place) && likely(hop->packets == row.packets))
		return hop;
	hop = slot_beside(hop);
	return hop->place == place && hop->packets == row.packets ? hop : NULL;
}

/* Learns the hop for the packets that the loop is at. False if there can be none yet. */
bool stretch_hop_learn(struct stretch_hop *hops, const struct loop *loop,
		       const struct exit_entry *exits);
