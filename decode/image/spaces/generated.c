/*
 * An image has one function at each address, and a runtime may put many there in turn. So a
 * process's copies lie in layers, each an image: new code goes above all that it covers, and a
 * patch stays in the layer of the code that it changes.
 */
#include "decode/image/spaces/generated.h"

struct error *generated_placement(struct code *code, const struct generated_copy *copy,
				  const struct thread *process, range_tree tree,
				  struct placement *placement)
{
	const struct forest *forest = &code->catalog.forest;
	uint64_t start = copy->code.address, end = start + copy->code.size;
	struct image_key key = { ORIGIN_GENERATED, GENERATED_NAME, .major = process->index,
				 .minor = thread_execs_by(process, copy->time) };
	struct image_entry *image = NULL;

	for (const struct mapping *old = tree_first_from(forest, tree, start);
	     old && old->start < end; old = tree_first_from(forest, tree, old->end)) {
		struct placement below = placement_of(old);

		if (!below.image->image.is_generated)
			continue;
		key.inode = MAX(key.inode, below.image->key.inode + 1);
		if (copy->is_patch && below.start == start && below.end == end)
			image = below.image;
	}
	if (!image) {
		TRY(catalog_image(&code->catalog, &key, &image));
		TRY_ALLOC(array_push(&image->copies, copy));
	}
	*placement = placement_at(image, start, copy->code.size, start);
	placement->live_text = &copy->code;
	return NULL;
}
