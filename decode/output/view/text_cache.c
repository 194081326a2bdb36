/* Stores drafts in a direct-mapped table. */
#include "decode/output/view/text_cache.h"

#define MOST_HELD_BYTES (24 * MIB)

struct error *text_cache_open(struct text_cache *cache)
{
	TRY_ALLOC(cache->slots = calloc(TEXT_CACHE_SLOTS, sizeof *cache->slots));
	TRY_ALLOC(cache->draft = open_memstream(&cache->draft_text, &cache->draft_size));
	return NULL;
}

static size_t bytes_for(size_t text_size)
{
	return text_size + FRAGMENT_SLACK;
}

static void forget(struct text_cache *cache, struct cached_text *slot)
{
	size_t size = 0;

	if (!slot->text)
		return;
	for (int part = 0; part < MAX_TEXT_PARTS; part++)
		size += slot->sizes[part];
	cache->held_bytes -= bytes_for(size);
	free(slot->text);
	*slot = (struct cached_text){ 0 };
}

static void forget_all(struct text_cache *cache)
{
	for (size_t i = 0; cache->held_bytes; i++)
		forget(cache, &cache->slots[i]);
}

void text_cache_close(struct text_cache *cache)
{
	forget_all(cache);
	free(cache->slots);
	if (cache->draft)
		fclose(cache->draft);
	free(cache->draft_text);
}

void text_cache_end_part(struct text_cache *cache)
{
	cache->part_ends[cache->part_count++] = ftell(cache->draft);
}

struct error *text_cache_keep(struct text_cache *cache, uint32_t index, uint32_t mapping,
			      uint32_t tag, const struct cached_text **kept)
{
	struct cached_text *slot = text_cache_slot(cache, index, mapping);

	text_cache_end_part(cache);
	TRY_ALLOC(fflush(cache->draft) == 0 && !ferror(cache->draft));
	size_t size = cache->part_ends[cache->part_count - 1];
	char *text = calloc(1, bytes_for(size));

	TRY_ALLOC(text);
	forget(cache, slot);
	if (cache->held_bytes > MOST_HELD_BYTES)
		forget_all(cache);
	cache->held_bytes += bytes_for(size);
	*slot = (struct cached_text){ .key = text_cache_key(index, mapping),
				      .text = memcpy(text, cache->draft_text, size),
				      .tag = tag };
	for (int part = 0; part < cache->part_count; part++)
		slot->sizes[part] =
			cache->part_ends[part] - (part ? cache->part_ends[part - 1] : 0);
	rewind(cache->draft);
	cache->part_count = 0;
	*kept = slot;
	return NULL;
}
