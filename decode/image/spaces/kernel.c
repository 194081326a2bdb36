/* Places the kernel's code, and finds how far it was moved from where it was linked. */
#include "decode/image/files/find.h"
#include "decode/image/files/paths.h"
#include "decode/image/state.h"

#define KERNEL_NAME "[kernel]"
#define RECORDED_KERNEL_NAME "[kernel.kallsyms]"
#define DEFAULT_ANCHOR "_stext"
/* The upper half of AArch64's address space, at its largest. */
#define KERNEL_SPACE_START 0xfff0000000000000ULL

bool kernel_record_is_main(const struct mapping_record *record)
{
	return !record->thread && starts_with(record->path, "[kernel");
}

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

/* perf names the mapping after a symbol, and gives that symbol's address as the offset. */
static void take_anchor(struct kernel *kernel, const struct mapping_record *record)
{
	const char *symbol = starts_with(record->path, RECORDED_KERNEL_NAME)
				     ? record->path + strlen(RECORDED_KERNEL_NAME)
				     : "";

	kernel->anchor = *symbol ? symbol : DEFAULT_ANCHOR;
	kernel->anchor_address = record->offset ?: record->start;
}

static struct error *take_anchor_from_kallsyms(struct code *code)
{
	struct kernel *kernel = &code->kernel;

	TRY(kallsyms_read(code));
	array_for_each (symbol, &kernel->symbols) {
		if (strcmp(symbol->name, DEFAULT_ANCHOR) == 0) {
			kernel->anchor = DEFAULT_ANCHOR;
			kernel->anchor_address = symbol->start;
			break;
		}
	}
	return NULL;
}

/* The anchor may be any kind of symbol, in any section. */
static bool symbol_value(const struct elf_file *file, const char *wanted, uint64_t *value)
{
	struct elf_symbol_table table = elf_symbol_table_of_type(file, SHT_SYMTAB);

	for (size_t i = 0; i < table.count; i++) {
		GElf_Sym symbol;
		const char *name = elf_symbol_table_get(&table, i, &symbol);

		if (name && symbol.st_shndx != SHN_UNDEF && strcmp(name, wanted) == 0) {
			*value = symbol.st_value;
			return true;
		}
	}

	/* A stripped kernel still has the sections that begin at the two usual anchors. */
	const struct elf_section *section =
		elf_file_section(file, strcmp(wanted, "_text") == 0 ? ".head.text" : ".text");

	if (section)
		*value = section->address;
	return section;
}

/* Sets the image's slide, or leaves it 0 and clears the anchor's address. */
static struct error *find_slide(struct code *code, const struct binary *vmlinux)
{
	struct kernel *kernel = &code->kernel;
	uint64_t linked;

	if (!kernel->anchor_address)
		TRY(take_anchor_from_kallsyms(code));
	if (kernel->anchor_address && symbol_value(&vmlinux->elf, kernel->anchor, &linked))
		kernel->image->slide = kernel->anchor_address - linked;
	else
		kernel->anchor_address = 0;
	return NULL;
}

static struct error *place(struct code *code, mapping_tree *tree, struct image_entry *image,
			   uint64_t start, uint64_t size)
{
	return spaces_place(code, tree, placement_at(image, start, size, start),
			    (struct holders){ 0 });
}

static struct error *place_live_texts(struct code *code, mapping_tree *tree)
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
static struct error *place_main(struct code *code, mapping_tree *tree,
				const struct mapping_record *record)
{
	struct image_entry *image = code->kernel.image;

	if (record && record->start)
		return place(code, tree, image, record->start, record->size);
	if (!image->given)
		return place(code, tree, image, KERNEL_SPACE_START, UINT64_MAX);
	TRY(find_slide(code, image->given));
	array_for_each (segment, &image->given->elf.segments)
		if (segment->executable)
			TRY(place(code, tree, image, segment->address + image->slide,
				  segment->size));
	return NULL;
}

static struct error *place_modules(struct code *code, mapping_tree *tree, mapping_tree live)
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

struct error *kernel_place(struct code *code, mapping_tree *tree)
{
	const struct recording *recording = code->recording;
	const struct mapping_record *record = main_record(recording);
	struct kernel *kernel = &code->kernel;
	struct image_key key = { .origin = ORIGIN_KERNEL, .name = KERNEL_NAME };
	mapping_tree live = EMPTY_TREE;

	if (!(recording->kind == INPUT_PERF_DATA && recording->traces_kernel) &&
	    !code->given.vmlinux && !has_live_text(recording))
		return NULL;
	if (record) {
		key.build_id = record->build_id;
		take_anchor(kernel, record);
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

static struct error *note_file_in_use(struct code *code, struct image_entry *image)
{
	const char *path = image->binary->name;

	if (!code->kernel.anchor_address)
		TRY(notes_add(
			&image->notes,
			"the input does not say where the kernel was loaded; with KASLR, pass --image %s@ADDRESS_OF_TEXT",
			path));
	return notes_add(
		&image->notes,
		"the kernel's code is read from %s, which lacks the patches that a running kernel makes to itself; cstrace record --kernel stores the live code",
		path);
}

struct error *kernel_load(struct code *code, struct image_entry *image)
{
	TRY(find_file(code, image));
	if (image->binary)
		TRY(find_slide(code, image->binary));
	if (image->stored) {
		/* Without an anchor, the file's symbols could name the wrong code. */
		if (!code->kernel.anchor_address)
			image->binary = NULL;
		image_is_live(image);
		return NULL;
	}
	return image->binary ? note_file_in_use(code, image) : NULL;
}

void kernel_free(struct kernel *kernel)
{
	free(kernel->kallsyms);
	array_free(&kernel->symbols);
	array_free(&kernel->exports);
}
