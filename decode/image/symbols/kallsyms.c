/* Function names from the text of /proc/kallsyms: "ADDRESS TYPE NAME[\t[MODULE]]" on each line. */
#include "decode/image/state.h"

/* The linker script marks sections with symbols, which share their addresses with functions. */
static bool marks_a_section(const char *name)
{
	return strcmp(name, "_text") == 0 || strcmp(name, "_stext") == 0 ||
	       strstr(name, "_text_start") || strstr(name, "_text_end");
}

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
