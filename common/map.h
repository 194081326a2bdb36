/* A hash table from 64-bit keys to 64-bit values or pointers. A zeroed one is empty. */
#pragma once

#include "common/base.h"

struct map_entry {
	uint64_t key;
	union {
		uint64_t value;
		void *pointer;
	};
	bool used;
};

struct map {
	struct map_entry *entries;
	size_t count, capacity;
};

/* An entry stays where it is until the next map_add() or map_remove(). NULL if absent. */
struct map_entry *map_find(const struct map *map, uint64_t key);

/* Finds the entry, or adds one with the value 0. NULL when memory is short. */
MUST_CHECK struct map_entry *map_add(struct map *map, uint64_t key);

void map_remove(struct map *map, uint64_t key);
void map_free(struct map *map);

/* The entry after `entry` (NULL for the first), in no useful order. */
struct map_entry *map_next(const struct map *map, const struct map_entry *entry);

/* NOLINTBEGIN(bugprone-macro-parentheses): a declared name takes no parentheses. */
#define map_for_each(entry, map)                                                                   \
	for (struct map_entry *entry = map_next(map, NULL); entry; entry = map_next(map, entry))
/* NOLINTEND(bugprone-macro-parentheses) */

/* The pointer stored under `key`, or NULL. */
static inline void *map_pointer(const struct map *map, uint64_t key)
{
	struct map_entry *entry = map_find(map, key);

	return entry ? entry->pointer : NULL;
}

static inline uint64_t map_key(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

/* Adds a number to a hash of those before it. */
static inline uint64_t mix(uint64_t hash, uint64_t number)
{
	hash = (hash ^ number) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}
