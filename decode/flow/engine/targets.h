/* Where addresses lead: a cache for each of the views that a decoding thread has met lately. */
#pragma once

#include "decode/flow/engine/binder.h"

/* A cache is direct-mapped, so a look-up is one comparison. */
#define TARGET_BITS 13
#define NO_CODE_SLOTS 1024
#define TARGET_CACHES 8

#define NO_TARGET 2 /* no packet gives this: A64 addresses are aligned, and Thumb ones odd */

struct target {
	uint64_t address; /* NO_TARGET when empty */
	struct range range;
};

static inline size_t target_slot(uint64_t address)
{
	return address >> 2 & ((1 << TARGET_BITS) - 1);
}

static inline size_t no_code_slot(uint64_t address)
{
	return address >> 2 & (NO_CODE_SLOTS - 1);
}

struct target_cache {
	struct view view;
	bool waits_have_atoms;
	uint64_t last_use;
	struct target targets[1 << TARGET_BITS];
	uint64_t no_code[NO_CODE_SLOTS]; /* recent addresses without code, or NO_TARGET */
};

/* Zeroed at first. */
struct target_caches {
	struct target_cache items[TARGET_CACHES];
	uint64_t uses;
};

struct target_cache *target_cache_of(struct target_caches *caches, struct view view,
				     bool waits_have_atoms);

/* Sets `target` if there is code at `address`, and else notes that in the cache. */
MUST_CHECK struct error *target_find(struct decoding *decoding, struct target_cache *cache,
				     uint64_t address, struct target *target);
