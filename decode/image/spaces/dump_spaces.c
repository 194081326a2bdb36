/* What each core of a snapshot sees: its memory dumps. */
#include <inttypes.h>

#include "decode/image/spaces/spaces.h"

static struct error *placement_of_dump(struct code *code, const struct stored_code *dump,
				       struct placement *placement)
{
	struct image_key key = { .origin = ORIGIN_DUMP,
				 .name = dump->name,
				 .base = dump->address - dump->offset };
	struct image_entry *image;

	TRY(catalog_image(&code->catalog, &key, &image));
	if (!image->stored || image->stored->fd < 0)
		image->stored = dump;
	*placement = placement_at(image, dump->address, dump->size, dump->offset);
	return NULL;
}

/* The trace is not matched to a dump's `space=`, so one address can have only one content. */
static struct error *note_overlap(struct code *code, range_tree tree,
				  const struct placement *placement)
{
	const struct mapping *mapping =
		tree_first_from(&code->catalog.forest, tree, placement->start);

	if (!mapping || mapping->start >= placement->end)
		return NULL;

	const struct image_entry *other = image_entry(mapping->region->image);

	if (other == placement->image || other->key.origin != ORIGIN_DUMP || other->stored->fd < 0)
		return NULL;
	return notes_add(&code->notes, "the dumps %s and %s overlap at %#" PRIx64 "; %s is used",
			 placement->image->key.name, other->key.name,
			 MAX(mapping->start, placement->start), placement->image->key.name);
}

/* From the last to the first, so that the first wins where they overlap, as in Arm's tools. */
static struct error *place_dumps(struct code *code, range_tree *all, bool present)
{
	const struct recording *recording = code->recording;

	for (size_t i = recording->code.count; i--;) {
		const struct stored_code *dump = &recording->code.items[i];
		struct placement placement;

		if (dump->kind != CODE_DUMP || (dump->fd >= 0) != present)
			continue;
		TRY(placement_of_dump(code, dump, &placement));
		TRY(spaces_place(code, all, placement, (struct holders){ 0 }));
		if (dump->source < 0 || (size_t)dump->source >= code->spaces.sources.count)
			continue;

		range_tree *own = &code->spaces.sources.items[dump->source].tree;

		TRY(note_overlap(code, *own, &placement));
		TRY(spaces_place(code, own, placement, (struct holders){ 0 }));
	}
	return NULL;
}

struct error *build_dump_spaces(struct code *code)
{
	struct spaces *spaces = &code->spaces;
	struct placement unused;

	if (code->recording->kind != INPUT_SNAPSHOT)
		return NULL;
	/* Number the images in the snapshot's order. */
	array_for_each (dump, &code->recording->code)
		if (dump->kind == CODE_DUMP)
			TRY(placement_of_dump(code, dump, &unused));
	for (size_t i = 0; i < code->recording->sources.count; i++)
		TRY_ALLOC(array_push(&spaces->sources, spaces->bare));
	/* A missing dump is mapped too, so that a gap can name it, but it hides no other. */
	TRY(place_dumps(code, &spaces->unknown.tree, false));
	TRY(place_dumps(code, &spaces->unknown.tree, true));
	/* People often list the dumps of a multiprocessor for its first core alone. */
	array_for_each (space, &spaces->sources)
		if (space->tree == spaces->common)
			space->tree = spaces->unknown.tree;
	return NULL;
}
