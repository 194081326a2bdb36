/* The cache that was used longest ago makes way for a new view. */
#include "decode/flow/engine/targets.h"

struct target_cache *target_cache_of(struct target_caches *caches, struct view view,
				     bool waits_have_atoms)
{
	struct target_cache *cache = caches->items, *stalest = cache;

	for (; cache < caches->items + TARGET_CACHES; cache++) {
		if (view_equal(cache->view, view) && cache->waits_have_atoms == waits_have_atoms)
			break;
		if (cache->last_use < stalest->last_use)
			stalest = cache;
	}
	if (cache == caches->items + TARGET_CACHES) {
		cache = stalest;
		cache->view = view;
		cache->waits_have_atoms = waits_have_atoms;
		for (size_t i = 0; i < COUNT_OF(cache->targets); i++)
			cache->targets[i].address = NO_TARGET;
		for (size_t i = 0; i < NO_CODE_SLOTS; i++)
			cache->no_code[i] = NO_TARGET;
	}
	cache->last_use = ++caches->uses;
	return cache;
}

struct error *target_find(struct decoding *decoding, struct target_cache *cache, uint64_t address,
			  struct target *target)
{
	const struct mapping *mapping;
	uint32_t index;

	if (cache->no_code[no_code_slot(address)] == address)
		return NULL;
	TRY(view_find(decoding->code, cache->view, address, &mapping));
	if (!mapping_has_code(mapping, address)) {
		cache->no_code[no_code_slot(address)] = address;
		return NULL;
	}
	TRY(blocks_walk(&decoding->blocks, mapping->region, address - mapping->start,
			cache->waits_have_atoms, &index));
	*target = (struct target){ address, { 2 * index, mapping->index } };
	return NULL;
}
