/*
 * The text that a view has made for a block or an instruction in one mapping, so that it is looked
 * up and formatted once. The cache is bounded: what it forgets is made again.
 */
#pragma once

#include "decode/output/view/line_buffer.h"

#define TEXT_CACHE_SLOTS (1u << 17)
#define MAX_TEXT_PARTS 3

/* A slot. All that a look-up needs is here, in half a cache line. */
struct cached_text {
	uint64_t key; /* inverted, so that a zeroed slot matches nothing */
	char *text;   /* parts that follow each other, with the slack that fragments need */
	uint32_t sizes[MAX_TEXT_PARTS];
	uint32_t tag; /* the view's own */
};

struct text_cache {
	struct cached_text *slots;
	size_t held_bytes;
	FILE *draft; /* where the next text is written */
	char *draft_text;
	size_t draft_size;
	uint32_t part_ends[MAX_TEXT_PARTS];
	int part_count;
};

/* The cache must be zeroed, and must not move. */
MUST_CHECK struct error *text_cache_open(struct text_cache *cache);
void text_cache_close(struct text_cache *cache);

/* Neighbouring blocks of one mapping get neighbouring slots, which keeps the hot ones compact. */
static inline struct cached_text *text_cache_slot(const struct text_cache *cache, uint32_t index,
						  uint32_t mapping)
{
	const uint32_t spread = 0x9e3779b1; /* 2^32 over the golden ratio */

	return &cache->slots[(index + mapping * spread) % TEXT_CACHE_SLOTS];
}

static inline uint64_t text_cache_key(uint32_t index, uint32_t mapping)
{
	return ~((uint64_t)mapping << 32 | index);
}

/* NULL if absent. Valid until the next text_cache_keep(). */
static inline const struct cached_text *text_cache_find(const struct text_cache *cache,
							uint32_t index, uint32_t mapping)
{
	const struct cached_text *slot = text_cache_slot(cache, index, mapping);

	return likely(slot->key == text_cache_key(index, mapping)) ? slot : NULL;
}

/* Ends a part of what is being written to `draft`. */
void text_cache_end_part(struct text_cache *cache);

/* Ends the last part, keeps the draft, and begins a new one. */
MUST_CHECK struct error *text_cache_keep(struct text_cache *cache, uint32_t index, uint32_t mapping,
					 uint32_t tag, const struct cached_text **text);

static inline struct fragment text_part(const struct cached_text *text, int part)
{
	const char *start = text->text;

	for (int before = 0; before < part; before++)
		start += text->sizes[before];
	return (struct fragment){ start, text->sizes[part] };
}
