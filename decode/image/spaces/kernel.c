/* Places the kernel's code and its modules. */
#include "decode/image/files/kernel.h"
#include "decode/image/spaces/spaces.h"

#define KERNEL_NAME "[kernel]"
/* The upper half of AArch64's address space, at its largest. */
#define KERNEL_SPACE_START 0xfff0000000000000ULL

static const struct mapping_record *main_record(const struct recording *recording)
{
	for_each_nth (record, sideband_nth_mapping, recording->sideband)
		if (kernel_record_is_main(record))
			return record;
	return NULL;
}

static bool is_live_text(const struct stored_code *stored)
{
	return stored->kind == CODE_KERNEL_TEXT && stored->fd >= 0 && stored->size;
}

static bool has_live_text(const struct recording *recording)
{
	array_for_each (stored, &recording->code)
		if (is_live_text(stored))
			return true;
	return false;
}

static struct error *place(struct code *code, range_tree *tree, struct image_entry *image,
			   uint64_t start, uint64_t size)
{
	return spaces_place(code, tree, placement_at(image, start, size, start),
			    (struct holders){ 0 });
}

static struct error *place_live_texts(struct code *code, range_tree *tree)
{
	array_for_each (text, &code->recording->code) {
		struct image_key key = { .origin = ORIGIN_MODULE, .name = text->name };
		struct image_entry *image = code->kernel.image;

		if (!is_live_text(text))
			continue;
		if (strcmp(text->name, KERNEL_NAME) != 0)
			TRY(catalog_image(&code->catalog, &key, &image));
		image->stored = image->stored ?: text;

		struct placement placement =
			placement_at(image, text->address, text->size, text->address);

		placement.live_text = text;
		TRY(spaces_place(code, tree, placement, (struct holders){ 0 }));
	}
	return NULL;
}

/* kptr_restrict hides the kernel's addresses: they are then recorded as zero. */
static struct error *place_main(struct code *code, range_tree *tree,
				const struct mapping_record *record)
{
	struct image_entry *image = code->kernel.image;

	if (record && record->start)
		return place(code, tree, image, record->start, record->size);
	if (!image->given)
		return place(code, tree, image, KERNEL_SPACE_START, UINT64_MAX);
	TRY(kernel_find_slide(code, image->given));
	array_for_each (segment, &image->given->elf.segments)
		if (segment->executable)
			TRY(place(code, tree, image, segment->address + image->slide,
				  segment->size));
	return NULL;
}

static struct error *place_modules(struct code *code, range_tree *tree, range_tree live)
{
	for_each_nth (record, sideband_nth_mapping, code->recording->sideband) {
		struct image_key key = { .origin = ORIGIN_MODULE,
					 .name = record->path,
					 .build_id = record->build_id,
					 .base = record->start };
		struct image_entry *image;

		if (record->thread || kernel_record_is_main(record) || !record->start ||
		    tree_find(&code->catalog.forest, live, record->start))
			continue;
		TRY(catalog_image(&code->catalog, &key, &image));
		TRY(place(code, tree, image, record->start, record->size));
	}
	return NULL;
}

struct error *kernel_place(struct code *code, range_tree *tree)
{
	const struct recording *recording = code->recording;
	const struct mapping_record *record = main_record(recording);
	struct kernel *kernel = &code->kernel;
	struct image_key key = { .origin = ORIGIN_KERNEL, .name = KERNEL_NAME };
	range_tree live = EMPTY_TREE;

	if (!(recording->kind == INPUT_PERF_DATA && recording->traces_kernel) &&
	    !code->given.vmlinux && !has_live_text(recording))
		return NULL;
	if (record) {
		key.build_id = record->build_id;
		kernel_take_anchor(kernel, record);
	}
	TRY(catalog_image(&code->catalog, &key, &kernel->image));
	kernel->image->given = code->given.vmlinux;
	/* First on its own, to learn what it covers; then over the rest. */
	TRY(place_live_texts(code, &live));
	if (!kernel->image->stored)
		TRY(place_main(code, tree, record));
	TRY(place_modules(code, tree, live));
	return place_live_texts(code, tree);
}
