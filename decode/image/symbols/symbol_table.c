/* Gathers an image's functions from all that names them, and looks them up. */
#include "common/partition.h"
#include "decode/image/files/debug_file.h"
#include "decode/image/files/kernel.h"
#include "decode/image/files/load.h"
#include "decode/image/symbols.h"
#include "decode/image/symbols/demangle.h"
#include "decode/image/symbols/generated.h"
#include "decode/image/symbols/go_table.h"
#include "decode/isa/ifunc.h"
#include "decode/isa/plt.h"
#include "elf/eh_frame.h"

struct symbol_table {
	ARRAY(struct symbol) symbols; /* most have no `name` until they are first handed out */
	ARRAY(char *) names;
};

static bool has_full_table(const struct binary *binary)
{
	return binary && elf_symbol_table_of_type(&binary->elf, SHT_SYMTAB).count;
}

static struct error *read_file_functions(struct code *code, struct image_entry *image,
					 struct elf_functions *functions)
{
	const struct binary *more = NULL;

	TRY(elf_functions_read(&image->binary->elf, functions));
	if (has_full_table(image->binary))
		return NULL;
	TRY(debug_file_of(code, image, &more));
	if (!has_full_table(more)) {
		struct go_table go;

		go_table_open(&go, &image->binary->elf);
		TRY(go_table_functions(&go, functions));
		TRY(mini_debug_file_of(code, image->binary, &more));
	}
	return more ? elf_functions_read(&more->elf, functions) : NULL;
}

static struct error *set_name(struct symbol_table *table, struct symbol *symbol, const char *from,
			      const char *suffix)
{
	AUTO_FREE char *name = NULL;

	TRY(readable_name(from, suffix, &name));
	if (name)
		TRY_ALLOC(array_push(&table->names, name));
	symbol->name = TAKE(name) ?: from;
	return NULL;
}

static struct error *add_symbol(struct symbol_table *table, const struct elf_function *function,
				bool is_stub)
{
	TRY_ALLOC(array_push(&table->symbols, (struct symbol){ function->start, function->end, NULL,
							       function->name, is_stub }));
	return function->type == STT_GNU_IFUNC
		       ? set_name(table, array_last(&table->symbols), function->name, "@ifunc")
		       : NULL;
}

/* Some linkers give stubs symbols of their own, which yield to ours. */
static struct error *merge(struct symbol_table *table, const struct elf_functions *functions,
			   const struct elf_functions *stubs)
{
	size_t next = 0;

	array_for_each (function, functions) {
		struct elf_function part = *function;

		for (; next < stubs->count && stubs->items[next].end <= part.start; next++)
			TRY(add_symbol(table, &stubs->items[next], true));
		if (next < stubs->count)
			part.end = MIN(part.end, stubs->items[next].start);
		if (part.start < part.end)
			TRY(add_symbol(table, &part, false));
	}
	for (; next < stubs->count; next++)
		TRY(add_symbol(table, &stubs->items[next], true));
	return NULL;
}

/* In a stripped file only the unwind table tells where a target starts and ends. */
static struct error *find_ifunc_targets(const struct elf_file *file,
					struct elf_functions *functions,
					struct elf_functions *targets)
{
	AUTO_FUNCTIONS struct elf_functions resolvers = { 0 };
	AUTO_ARRAY struct unwind_entries entries = { 0 };

	TRY(ifunc_resolvers(functions, &resolvers));
	TRY(ifunc_candidates(file, &resolvers, targets));
	if (!targets->count)
		return NULL;
	TRY(eh_frame_read(&entries, elf_file_section_reader(file, ".eh_frame")));
	array_for_each (target, targets) {
		size_t at =
			PARTITION_POINT(i, entries.count, entries.items[i].start < target->start);

		if (at == entries.count || entries.items[at].start != target->start)
			continue;
		target->end = entries.items[at].end;
		/* So that a symbol of its own wins. */
		target->type = STT_NOTYPE;
		TRY_ALLOC(array_push(functions, *target));
	}
	return NULL;
}

/* A target keeps its own name for `linkage_name`. */
static struct error *name_ifunc_targets(struct symbol_table *table,
					const struct elf_functions *targets)
{
	struct symbol *symbols = table->symbols.items;

	array_for_each (target, targets) {
		size_t at =
			PARTITION_POINT(i, table->symbols.count, symbols[i].start < target->start);

		if (at < table->symbols.count && symbols[at].start == target->start &&
		    !symbols[at].is_stub && !symbols[at].name)
			TRY(set_name(table, &symbols[at], target->name, ""));
	}
	return NULL;
}

static struct error *fill_table(struct code *code, struct image_entry *image,
				struct symbol_table *table)
{
	AUTO_FUNCTIONS struct elf_functions functions = { 0 }, stubs = { 0 }, targets = { 0 };

	TRY(image_load_locked(code, image));
	if (binary_is_elf(image->binary)) {
		TRY(read_file_functions(code, image, &functions));
		TRY(plt_read(&image->binary->elf, &functions, &stubs));
		TRY(find_ifunc_targets(&image->binary->elf, &functions, &targets));
	}
	if (image->image.is_kernel)
		TRY(kallsyms_functions(code, image, &functions));
	TRY(generated_functions(code, image, &functions));
	TRY(elf_functions_settle(&functions));
	TRY(merge(table, &functions, &stubs));
	return name_ifunc_targets(table, &targets);
}

static struct error *table_of(struct code *code, struct image_entry *image,
			      struct symbol_table **result)
{
	if (!image->symbols) {
		struct symbol_table *table = calloc(1, sizeof *table);

		TRY_ALLOC(table);
		pthread_mutex_lock(&code->lock);

		struct error *error = fill_table(code, image, table);

		pthread_mutex_unlock(&code->lock);
		if (error) {
			symbol_table_free(table);
			return error;
		}
		image->symbols = table;
	}
	*result = image->symbols;
	return NULL;
}

static struct error *give_name(struct symbol_table *table, struct symbol *symbol)
{
	if (symbol->name)
		return NULL;

	bool needs_suffix = symbol->is_stub && strcmp(symbol->linkage_name, PLT_NAME) != 0;

	return set_name(table, symbol, symbol->linkage_name, needs_suffix ? "@plt" : "");
}

struct error *image_symbol_at(struct code *code, const struct image *image, uint64_t address,
			      const struct symbol **result, uint64_t *until)
{
	struct symbol_table *table;

	TRY(table_of(code, image_entry(image), &table));

	struct symbol *symbols = table->symbols.items;
	size_t next = PARTITION_POINT(i, table->symbols.count, symbols[i].end <= address);

	*result = NULL;
	*until = next < table->symbols.count ? symbols[next].start : UINT64_MAX;
	if (next == table->symbols.count || address < symbols[next].start)
		return NULL;
	*result = &symbols[next];
	*until = symbols[next].end;
	return give_name(table, &symbols[next]);
}

struct error *image_symbols(struct code *code, const struct image *image,
			    const struct symbol **symbols, size_t *count)
{
	struct symbol_table *table;

	TRY(table_of(code, image_entry(image), &table));
	array_for_each (symbol, &table->symbols)
		TRY(give_name(table, symbol));
	*symbols = table->symbols.items;
	*count = table->symbols.count;
	return NULL;
}

struct error *image_hash_symbols(struct code *code, const struct image *image, uint64_t *hash)
{
	struct symbol_table *table;

	TRY(table_of(code, image_entry(image), &table));
	*hash = table->symbols.count;
	array_for_each (symbol, &table->symbols)
		*hash = mix(mix(*hash, symbol->start), symbol->end);
	return NULL;
}

void symbol_table_free(struct symbol_table *table)
{
	if (!table)
		return;
	array_for_each (name, &table->names)
		free(*name);
	array_free(&table->names);
	array_free(&table->symbols);
	free(table);
}
