/* Looks images, regions and mappings up by their content, and adds those that are new. */
#include "decode/image/catalog.h"

struct placement placement_at(struct image_entry *image, uint64_t start, uint64_t size,
			      uint64_t offset)
{
	return (struct placement){ image, start, start + MIN(size, UINT64_MAX - start), offset,
				   NULL };
}

struct placement placement_of(const struct mapping *mapping)
{
	const struct region_entry *region = region_entry(mapping->region);

	return (struct placement){ image_entry(region->region.image), mapping->start, mapping->end,
				   region->offset, region->live_text };
}

struct placement placement_cut(struct placement whole, uint64_t start, uint64_t end)
{
	whole.offset += start - whole.start;
	whole.start = start;
	whole.end = end;
	return whole;
}

bool placements_agree(const struct placement *a, const struct placement *b)
{
	return a->image == b->image && a->start - a->offset == b->start - b->offset &&
	       a->live_text == b->live_text;
}

/* The entry that holds what `matches`, or else an unused one. NULL when memory is short. */
static struct map_entry *entry_for(struct map *index, uint64_t hash,
				   bool (*matches)(const void *held, const void *wanted),
				   const void *wanted)
{
	for (;; hash++) {
		struct map_entry *entry = map_add(index, hash);

		if (!entry || !entry->pointer || matches(entry->pointer, wanted))
			return entry;
	}
}

static uint64_t hash_image(const struct image_key *key)
{
	uint64_t hash = mix(mix(mix(1, key->inode), key->base), map_key(key->major, key->minor));

	for (const char *next = key->name; *next; next++)
		hash = mix(hash, *next);
	for (size_t i = 0; i < BUILD_ID_SIZE; i++)
		hash = mix(hash, key->build_id.bytes[i]);
	return hash;
}

static bool image_matches(const void *held, const void *wanted)
{
	const struct image_key *a = &image_entry(held)->key, *b = wanted;

	return a->origin == b->origin && strcmp(a->name, b->name) == 0 &&
	       build_id_equal(&a->build_id, &b->build_id) && a->major == b->major &&
	       a->minor == b->minor && a->inode == b->inode && a->base == b->base &&
	       a->is_compat == b->is_compat;
}

struct error *catalog_image(struct catalog *catalog, const struct image_key *key,
			    struct image_entry **result)
{
	struct map_entry *entry =
		entry_for(&catalog->image_index, hash_image(key), image_matches, key);

	TRY_ALLOC(entry);
	if (!entry->pointer) {
		AUTO_FREE struct image_entry *image = calloc(1, sizeof *image);

		TRY_ALLOC(image);
		image->key = *key;
		image->image = (struct image){
			.index = catalog->images.count,
			.name = key->name,
			.build_id = key->build_id,
			.is_kernel = key->origin == ORIGIN_KERNEL || key->origin == ORIGIN_MODULE,
			.is_generated = key->origin == ORIGIN_GENERATED,
			.state = IMAGE_MISSING,
		};
		TRY_ALLOC(array_push(&catalog->images, &image->image));
		entry->pointer = TAKE(image);
	}
	*result = entry->pointer;
	return NULL;
}

static bool region_matches(const void *held, const void *wanted)
{
	const struct region_entry *region = held;
	const struct placement *placement = wanted;

	return region->region.image == &placement->image->image &&
	       region->offset == placement->offset &&
	       region->size == placement->end - placement->start &&
	       region->live_text == placement->live_text;
}

static struct error *region_for(struct catalog *catalog, const struct placement *placement,
				struct region **result)
{
	uint64_t size = placement->end - placement->start;
	uint64_t hash = mix(mix(mix(1, placement->image->image.index), placement->offset), size);
	struct map_entry *entry =
		entry_for(&catalog->region_index, mix(hash, (uintptr_t)placement->live_text),
			  region_matches, placement);

	TRY_ALLOC(entry);
	if (!entry->pointer) {
		AUTO_FREE struct region_entry *region = calloc(1, sizeof *region);

		TRY_ALLOC(region);
		region->region.index = catalog->regions.count;
		region->region.image = &placement->image->image;
		region->offset = placement->offset;
		region->size = size;
		region->live_text = placement->live_text;
		TRY_ALLOC(array_push(&catalog->regions, &region->region));
		entry->pointer = TAKE(region);
	}
	*result = entry->pointer;
	return NULL;
}

static bool mapping_matches(const void *held, const void *wanted)
{
	const struct mapping *a = held, *b = wanted;

	return a->region == b->region && a->start == b->start;
}

static struct error *mapping_for(struct catalog *catalog, struct placement placement,
				 struct mapping **result)
{
	struct mapping wanted = { catalog->mappings.count, placement.start, placement.end, NULL,
				  NULL };

	TRY(region_for(catalog, &placement, &wanted.region));

	struct map_entry *entry =
		entry_for(&catalog->mapping_index, mix(mix(1, wanted.region->index), wanted.start),
			  mapping_matches, &wanted);

	TRY_ALLOC(entry);
	if (!entry->pointer) {
		AUTO_FREE struct mapping_entry *mapping = calloc(1, sizeof *mapping);

		TRY_ALLOC(mapping);
		mapping->mapping = wanted;
		TRY_ALLOC(array_push(&catalog->mappings, &mapping->mapping));
		entry->pointer = TAKE(mapping);
	}
	*result = entry->pointer;
	return NULL;
}

static struct error *put_part(struct catalog *catalog, range_tree *tree,
			      const struct mapping *whole, uint64_t start, uint64_t end)
{
	struct mapping *part;

	TRY(mapping_for(catalog, placement_cut(placement_of(whole), start, end), &part));
	return tree_put(&catalog->forest, tree, start, end, part);
}

struct error *catalog_place(struct catalog *catalog, range_tree *tree, struct placement placement,
			    struct mapping **result)
{
	struct mapping *mapping = NULL;

	if (placement.start < placement.end) {
		const struct mapping *first = tree_find(&catalog->forest, *tree, placement.start);
		const struct mapping *last = tree_find(&catalog->forest, *tree, placement.end - 1);

		TRY(mapping_for(catalog, placement, &mapping));
		if (first && first->start < placement.start)
			TRY(put_part(catalog, tree, first, first->start, placement.start));
		TRY(tree_put(&catalog->forest, tree, mapping->start, mapping->end, mapping));
		if (last && last->end > placement.end)
			TRY(put_part(catalog, tree, last, placement.end, last->end));
	}
	if (result)
		*result = mapping;
	return NULL;
}

void catalog_free(struct catalog *catalog)
{
	array_for_each (image, &catalog->images) {
		notes_free(&image_entry(*image)->notes);
		array_free(&image_entry(*image)->copies);
		free(*image);
	}
	array_for_each (region, &catalog->regions)
		free(*region);
	array_for_each (mapping, &catalog->mappings)
		free(*mapping);
	array_free(&catalog->images);
	array_free(&catalog->regions);
	array_free(&catalog->mappings);
	map_free(&catalog->image_index);
	map_free(&catalog->region_index);
	map_free(&catalog->mapping_index);
	array_free(&catalog->forest.nodes);
}
