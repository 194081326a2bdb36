/* Reads kallsyms, and finds how far the kernel was moved from where it was linked. */
#include "decode/image/files/kernel.h"

#include "common/advice.h"
#include "decode/image/files/find.h"
#include "decode/image/files/paths.h"

#define RECORDED_KERNEL_NAME "[kernel.kallsyms]"
#define DEFAULT_ANCHOR "_stext"

bool kernel_record_is_main(const struct mapping_record *record)
{
	return !record->thread && starts_with(record->path, "[kernel");
}

/* The linker script marks sections with symbols, which share their addresses with functions. */
static bool marks_a_section(const char *name)
{
	return strcmp(name, "_text") == 0 || strcmp(name, "_stext") == 0 ||
	       strstr(name, "_text_start") || strstr(name, "_text_end");
}

/* Each line is "ADDRESS TYPE NAME[\t[MODULE]]". */
static bool parse_line(char *line, struct elf_function *function)
{
	char *rest;
	uint64_t address = strtoull(line, &rest, 16);

	if (!address || rest[0] != ' ' || !rest[1] || !strchr("tTwW", rest[1]) || rest[2] != ' ')
		return false;

	char *name = rest + 3;

	name[strcspn(name, " \t\r")] = '\0';
	*function = (struct elf_function){
		.start = address,
		.name = name,
		.binding = rest[1] == 'T'   ? STB_GLOBAL
			   : rest[1] == 't' ? STB_LOCAL
					    : STB_WEAK,
		.type = marks_a_section(name) ? STT_NOTYPE : STT_FUNC,
	};
	return *name && !elf_name_is_marker(name);
}

static int compare_addresses(const void *first, const void *second)
{
	const struct elf_function *a = first, *b = second;

	return COMPARE(a->start, b->start);
}

struct error *kallsyms_read(struct code *code)
{
	struct kernel *kernel = &code->kernel;

	if (kernel->kallsyms || !code->recording->kernel_symbols)
		return NULL;
	TRY_ALLOC(kernel->kallsyms = strdup(code->recording->kernel_symbols));
	for (char *rest = kernel->kallsyms, *line; (line = strsep(&rest, "\n"));) {
		struct elf_function function;

		if (parse_line(line, &function))
			TRY_ALLOC(array_push(&kernel->symbols, function));
	}
	array_sort(&kernel->symbols, compare_addresses);
	return NULL;
}

static struct error *add_functions(const struct elf_functions *all, const struct mapping *mapping,
				   uint64_t slide, struct elf_functions *functions)
{
	for (size_t i = elf_functions_from(all, mapping->start);
	     i < all->count && all->items[i].start < mapping->end; i++) {
		struct elf_function function = all->items[i];

		function.start -= slide;
		function.end = mapping->end - slide;
		TRY_ALLOC(array_push(functions, function));
	}
	return NULL;
}

struct error *kallsyms_functions(struct code *code, const struct image_entry *image,
				 struct elf_functions *functions)
{
	const struct forest *forest = &code->catalog.forest;
	const struct binary *file = image->binary;
	bool file_has_symbols = file && elf_symbol_table_of_type(&file->elf, SHT_SYMTAB).count;
	const struct mapping *mapping;

	for (uint64_t address = 0, offset;
	     (mapping = tree_first_from(forest, code->spaces.common, address));
	     address = mapping->end) {
		if (mapping->region->image != &image->image)
			continue;
		if (file_has_symbols &&
		    (file->elf.type == ET_REL ||
		     elf_file_offset_of(&file->elf, mapping->start - image->slide, &offset)))
			continue;
		TRY(kallsyms_read(code));
		TRY(add_functions(&code->kernel.symbols, mapping, image->slide, functions));
	}
	return NULL;
}

/* perf names the mapping after a symbol, and gives that symbol's address as the offset. */
void kernel_take_anchor(struct kernel *kernel, const struct mapping_record *record)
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

struct error *kernel_find_slide(struct code *code, const struct binary *vmlinux)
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

static struct error *note_file_in_use(struct code *code, struct image_entry *image)
{
	const char *path = image->binary->name;

	if (!code->kernel.anchor_address)
		TRY(notes_add(
			&image->notes,
			"the input does not say where the kernel was loaded; " ADVICE_PLACE_KERNEL,
			path));
	return notes_add(
		&image->notes,
		"the kernel's code is read from %s, which lacks the patches that a running kernel makes to itself; " ADVICE_LIVE_KERNEL,
		path);
}

struct error *kernel_load(struct code *code, struct image_entry *image)
{
	TRY(find_file(code, image));
	if (image->binary)
		TRY(kernel_find_slide(code, image->binary));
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
