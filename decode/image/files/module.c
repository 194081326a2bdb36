/*
 * Makes a module's code from its .ko file, as the kernel's loader would. Only branches are
 * relocated, since only they steer the decoder.
 */
#include "decode/image/files/module.h"

#include "common/advice.h"
#include "common/map.h"
#include "common/partition.h"
#include "decode/image/files/find.h"
#include "decode/isa/instruction.h"

#define PLT_ENTRY_SIZE 12 /* since Linux 5.0 */
#define PLT_SLACK 192     /* ftrace's entries, their alignment, and veneers for an erratum */
#define MOST_PLT_SIZE (4 * MIB)
#define LARGEST_PAGE (64 * KIB)

struct linker {
	struct code *code;
	const struct elf_file *file;
	uint64_t base;
	uint8_t *text;
	size_t size;
};

/* Where a branch keeps its distance, which counts instructions. */
struct branch_field {
	unsigned shift, bits;
};

static struct branch_field field_of(uint32_t relocation)
{
	switch (relocation) {
	case R_AARCH64_CALL26:
	case R_AARCH64_JUMP26:
		return (struct branch_field){ 0, 26 };
	case R_AARCH64_CONDBR19:
		return (struct branch_field){ 5, 19 };
	case R_AARCH64_TSTBR14:
		return (struct branch_field){ 5, 14 };
	default:
		return (struct branch_field){ 0, 0 };
	}
}

static bool is_sized_by_loader(const struct elf_section *section)
{
	return strcmp(section->name, ".plt") == 0 ||
	       strcmp(section->name, ".text.ftrace_trampoline") == 0;
}

static bool is_call(const GElf_Rela *relocation)
{
	return GELF_R_TYPE(relocation->r_info) == R_AARCH64_CALL26 ||
	       GELF_R_TYPE(relocation->r_info) == R_AARCH64_JUMP26;
}

/* The loader makes room for an entry for each target of a section's calls that is outside it. */
static uint64_t count_plt_entries(const struct elf_file *file,
				  const struct elf_section *relocations)
{
	const GElf_Shdr *header = &relocations->header;
	struct elf_symbol_table symbols = elf_symbol_table_at(file, header->sh_link);
	Elf_Data *data = elf_file_section_data(file, relocations);
	CLEANUP(map_free) struct map targets = { 0 };
	uint64_t count = 0;
	GElf_Rela relocation;

	for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
		GElf_Sym symbol = { 0 };

		elf_symbol_table_get(&symbols, GELF_R_SYM(relocation.r_info), &symbol);
		if (!is_call(&relocation) || symbol.st_shndx == header->sh_info)
			continue;
		struct map_entry *seen =
			relocation.r_addend ? NULL : map_add(&targets, relocation.r_info);

		count += !seen || !seen->value++;
	}
	return count;
}

static bool is_relocating_code(const struct elf_file *file, const struct elf_section *section)
{
	return section->header.sh_type == SHT_RELA &&
	       section->header.sh_info < file->sections.count &&
	       file->sections.items[section->header.sh_info].is_code;
}

/*
 * The loader gives the PLT its size. GNU ld puts it after the code; Android's linker before, and
 * the code then lies `shift` further on than the sections' own addresses say.
 */
struct layout {
	const struct elf_section *first; /* of the code, or NULL */
	uint64_t shift;
	bool is_sure; /* kernels differ in the size of an entry, which an alignment may hide */
};

static struct layout reckon_layout(const struct binary *module)
{
	const struct elf_file *file = &module->elf;
	struct layout layout = { .is_sure = true };
	uint64_t entries = 1, left = module->size;

	array_for_each (section, &file->sections) {
		if (!layout.first && section->is_code && section->header.sh_size &&
		    !is_sized_by_loader(section))
			layout.first = section;
		/* Real sections do not overlap, so together they are no larger than the file. */
		if (is_relocating_code(file, section) && section->header.sh_size <= left) {
			left -= section->header.sh_size;
			entries += count_plt_entries(file, section);
		}
	}
	if (!layout.first || !layout.first->address)
		return layout;
	uint64_t align = MIN(MAX(layout.first->header.sh_addralign, 1), LARGEST_PAGE);
	uint64_t least = roundup(entries * PLT_ENTRY_SIZE, align);

	layout.shift = MAX(least, layout.first->address) - layout.first->address;
	layout.is_sure = least == roundup(entries * PLT_ENTRY_SIZE + PLT_SLACK, align);
	return layout;
}

/* Reckoning stops at a section that the loader sizes, or whose alignment the shift spoils. */
static uint64_t code_end(const struct elf_file *file, struct layout layout)
{
	uint64_t end = 0;

	for (const struct elf_section *section = layout.first;
	     section && section <= array_last(&file->sections); section++) {
		if (!section->is_code)
			continue;
		if (is_sized_by_loader(section) ||
		    layout.shift % MAX(section->header.sh_addralign, 1))
			break;
		end = MAX(end, section->address + section->header.sh_size);
	}
	return end;
}

uint64_t module_text_size(const struct binary *module)
{
	struct layout layout = reckon_layout(module);

	return layout.shift + code_end(&module->elf, layout);
}

static void shift_to(struct layout *layout, uint64_t reckoned, uint64_t real)
{
	if (real >= reckoned && real - reckoned < MOST_PLT_SIZE)
		*layout = (struct layout){ layout->first, real - reckoned, true };
}

/* What the recording says goes first: simpleperf's list of files, or the module's first symbol. */
static struct error *settle_layout(const struct code *code, const struct image_entry *image,
				   struct layout *layout)
{
	const struct elf_file *file = &image->binary->elf;
	const struct elf_section *text = elf_file_section(file, ".text");
	const struct elf_functions *live = &code->kernel.symbols;
	size_t index = elf_functions_from(live, image->key.base);
	AUTO_FUNCTIONS struct elf_functions own = { 0 };

	if (!layout->first || !layout->first->address)
		return NULL;
	array_for_each (known, &code->recording->module_texts)
		if (text && strcmp(known->path, image->key.name) == 0)
			shift_to(layout, text->address, known->offset);
	if (index == live->count)
		return NULL;
	TRY(elf_functions_read(file, &own));
	array_for_each (function, &own)
		if (strcmp(function->name, live->items[index].name) == 0)
			shift_to(layout, function->start,
				 live->items[index].start - image->key.base);
	return NULL;
}

static int compare_names(const void *first, const void *second)
{
	const struct elf_function *a = first, *b = second;

	return strcmp(a->name, b->name)
		       ?: COMPARE(a->binding == STB_LOCAL, b->binding == STB_LOCAL);
}

/* From kallsyms if there is one, which also knows the other modules; else from vmlinux. */
static struct error *list_exports(struct code *code)
{
	struct kernel *kernel = &code->kernel;
	AUTO_FUNCTIONS struct elf_functions linked = { 0 };

	if (kernel->has_listed_exports)
		return NULL;
	kernel->has_listed_exports = true;
	if (!kernel->symbols.count && kernel->image) {
		if (kernel->image->binary)
			TRY(elf_functions_read(&kernel->image->binary->elf, &linked));
		array_for_each (function, &linked)
			function->start += kernel->image->slide;
	}
	array_for_each (function, kernel->symbols.count ? &kernel->symbols : &linked)
		if (kernel->symbols.count || function->binding != STB_LOCAL)
			TRY_ALLOC(array_push(&kernel->exports, *function));
	array_sort(&kernel->exports, compare_names);
	return NULL;
}

/* kallsyms shows a module's GPL exports as local, so a local name will do if it is the only one. */
static bool find_export(const struct elf_functions *exports, const char *name, uint64_t *address)
{
	const struct elf_function *all = exports->items;
	size_t index = PARTITION_POINT(i, exports->count, strcmp(all[i].name, name) < 0);

	if (index == exports->count || strcmp(all[index].name, name) != 0)
		return false;
	*address = all[index].start;
	return all[index].binding != STB_LOCAL || index + 1 == exports->count ||
	       strcmp(all[index + 1].name, name) != 0;
}

static bool address_of(const struct linker *linker, const GElf_Sym *symbol, const char *name,
		       uint64_t *address)
{
	if (symbol->st_shndx == SHN_UNDEF)
		return name && find_export(&linker->code->kernel.exports, name, address);
	if (symbol->st_shndx >= linker->file->sections.count)
		return false;

	const struct elf_section *section = &linker->file->sections.items[symbol->st_shndx];

	*address = linker->base + section->address + symbol->st_value;
	return section->is_code && section->address < linker->size;
}

static bool reaches(struct branch_field field, int64_t distance)
{
	int64_t reach = (int64_t)A64_SIZE << (field.bits - 1);

	return -reach <= distance && distance < reach;
}

static void relocate(const struct linker *linker, const struct elf_symbol_table *symbols,
		     const GElf_Rela *relocation, uint64_t place)
{
	struct branch_field field = field_of(GELF_R_TYPE(relocation->r_info));
	GElf_Sym symbol = { 0 };
	const char *name = elf_symbol_table_get(symbols, GELF_R_SYM(relocation->r_info), &symbol);
	uint64_t target = 0;

	if (!field.bits || place > linker->size || linker->size - place < A64_SIZE)
		return;
	/* ftrace turns these calls into NOPs when the module is loaded. */
	if (name && strcmp(name, "_mcount") == 0) {
		put_instruction(linker->text + place, A64_NOP);
		return;
	}

	bool known = address_of(linker, &symbol, name, &target);
	int64_t distance = known ? target + relocation->r_addend - (linker->base + place) : 0;

	/* An unknown target must give a gap and no wrong flow, so aim just past the code. */
	if (!known || !reaches(field, distance))
		distance = roundup(linker->size, A64_SIZE) - place;

	uint32_t mask = ((1U << field.bits) - 1) << field.shift;
	uint32_t bits = (uint32_t)(distance / A64_SIZE) << field.shift;

	put_instruction(linker->text + place,
			(instruction_at(linker->text + place) & ~mask) | (bits & mask));
}

static void relocate_section(const struct linker *linker, const struct elf_section *relocations)
{
	const struct elf_file *file = linker->file;
	const GElf_Shdr *header = &relocations->header;

	if (header->sh_info >= file->sections.count)
		return;

	const struct elf_section *section = &file->sections.items[header->sh_info];
	struct elf_symbol_table symbols = elf_symbol_table_at(file, header->sh_link);
	Elf_Data *data = section->is_code ? elf_file_section_data(file, relocations) : NULL;
	GElf_Rela relocation;

	for (int i = 0; data && gelf_getrela(data, i, &relocation); i++)
		relocate(linker, &symbols, &relocation, section->address + relocation.r_offset);
}

static void link_text(const struct linker *linker, uint64_t file_size)
{
	array_for_each (section, &linker->file->sections) {
		Elf_Data *data =
			section->is_code ? elf_file_section_data(linker->file, section) : NULL;

		if (data && data->d_buf && section->address < linker->size)
			memcpy(linker->text + section->address, data->d_buf,
			       MIN(data->d_size, linker->size - section->address));
	}
	/* Real sections do not overlap, so together they are no larger than the file. */
	array_for_each (section, &linker->file->sections) {
		if (section->header.sh_type == SHT_RELA && section->header.sh_size <= file_size) {
			file_size -= section->header.sh_size;
			relocate_section(linker, section);
		}
	}
}

struct error *module_link(struct code *code, struct image_entry *image)
{
	const struct binary *file = image->binary;
	struct layout layout = reckon_layout(file);
	AUTO_BINARY struct binary *text = NULL;

	TRY(settle_layout(code, image, &layout));
	image->slide = image->key.base + layout.shift;
	struct linker linker = { code, &file->elf, image->slide, NULL,
				 code_end(&file->elf, layout) };

	if (file->elf.machine != EM_AARCH64 || !linker.size || !layout.is_sure ||
	    linker.size > file->size + LARGEST_PAGE)
		return image_is_missing(
			image, code_text(code, "the code of %s cannot be laid out", file->name),
			ADVICE_LIVE_MODULE);
	TRY(list_exports(code));
	uint8_t *memory = calloc(1, layout.shift + linker.size);

	TRY_ALLOC(memory);
	linker.text = memory + layout.shift;
	link_text(&linker, file->size);
	TRY(binary_adopt(memory, layout.shift + linker.size, file->name, &text));
	TRY_ALLOC(image->text = code_keep_binary(code, &text));
	return NULL;
}
