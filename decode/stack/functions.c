/* Makes each function once, from symbols and DWARF. */
#include "decode/stack/functions.h"

#include <elf.h>
#include <inttypes.h>

#include "common/reader.h"
#include "common/text.h"

static const struct {
	const char *name;
	enum function_role role;
} roles[] = {
	{ "setjmp", ROLE_SETJMP },
	{ "sigsetjmp", ROLE_SETJMP },
	{ "getcontext", ROLE_SETJMP },
	{ "swapcontext", ROLE_SWAPS_STACK },
	{ "setcontext", ROLE_SWAPS_STACK },
	{ "jump_fcontext", ROLE_SWAPS_STACK },
	{ "ontop_fcontext", ROLE_SWAPS_STACK },
	{ "thread_start", ROLE_OUTERMOST },
	{ "ret_from_fork", ROLE_OUTERMOST },
	{ "runtime.goexit", ROLE_OUTERMOST },
	{ "runtime.goexit.abi0", ROLE_OUTERMOST },
};

/* The ELF entry point lies at the same offset in both classes. */
#define ENTRY_OFFSET offsetof(Elf64_Ehdr, e_entry)
#define THUMB_BIT 1ULL
#define SPAN_STEP 1024 /* bytes of code that share a known span */

static uint64_t entry_point(struct code *code, const struct image *image)
{
	struct image_file file = image_file(code, image);

	if (file.size < sizeof(Elf64_Ehdr) || image->is_kernel)
		return UINT64_MAX;
	struct reader reader = reader_of(file.bytes + ENTRY_OFFSET, sizeof(uint64_t), "", 0);
	uint64_t entry = file.bytes[EI_CLASS] == ELFCLASS64 ? read_u64(&reader) : read_u32(&reader);

	return entry ? entry & ~THUMB_BIT : UINT64_MAX;
}

/* Leading underscores and "@plt" or a version do not matter. */
static enum function_role role_of(const struct symbol *symbol)
{
	const char *name = symbol->name + strspn(symbol->name, "_");
	size_t length = strcspn(name, "@");

	for (size_t i = 0; i < COUNT_OF(roles); i++)
		if (strlen(roles[i].name) == length && memcmp(name, roles[i].name, length) == 0 &&
		    (!symbol->is_stub || roles[i].role == ROLE_SETJMP))
			return roles[i].role;

	return strcmp(symbol->name, "_start") == 0 ? ROLE_OUTERMOST : ROLE_NONE;
}

static bool goes_by_name(const struct function *function)
{
	return function->kind != FUNCTION_NAMED && function->kind != FUNCTION_UNNAMED;
}

static uint64_t hash_of(const struct function *function)
{
	uint64_t hash = function->address * 8 + function->kind;

	hash = hash * 1000003 + (function->image ? function->image->index : 0);
	hash = hash * 1000003 + (function->outer ? function->outer->index : 0);
	return goes_by_name(function) ? hash ^ function_name_hash(function->name) : hash;
}

static bool same_function(const struct function *a, const struct function *b)
{
	return a->kind == b->kind && a->image == b->image && a->outer == b->outer &&
	       a->address == b->address && a->has_bounds == b->has_bounds &&
	       (!goes_by_name(a) || strcmp(a->name, b->name) == 0);
}

static char *make_name(const struct function *function)
{
	if (function->kind != FUNCTION_UNNAMED)
		return strdup(function->name);
	const char *slash = strrchr(function->image->name, '/');
	const char *file = slash ? slash + 1 : function->image->name;

	if (function->address != UINT64_MAX)
		return text_format("%s+0x%" PRIx64, file, function->address);
	return text_format(file[0] == '[' ? "%s" : "[%s]", file);
}

static struct error *add_function(struct functions *functions, const struct function *wanted,
				  struct function **added)
{
	AUTO_FREE struct function *function = malloc(sizeof *function);
	AUTO_FREE char *name = make_name(wanted);

	TRY_ALLOC(function && name && array_push(&functions->all, function));
	*function = *wanted;
	function->index = functions->all.count - 1;
	function->name = TAKE(name);
	if (function->symbol && !function->role)
		function->role = role_of(function->symbol);
	if (function->symbol && functions->recognise)
		functions->recognise(function);
	*added = TAKE(function);
	return NULL;
}

static struct error *intern(struct functions *functions, const struct function *wanted,
			    const struct function **function)
{
	uint64_t hash = hash_of(wanted);
	struct function *found;

	while ((found = map_pointer(&functions->by_hash, hash)) && !same_function(found, wanted))
		hash++;
	if (!found) {
		TRY(add_function(functions, wanted, &found));
		struct map_entry *entry = map_add(&functions->by_hash, hash);

		TRY_ALLOC(entry);
		entry->pointer = found;
	}
	*function = found;
	return NULL;
}

struct error *functions_label(struct functions *functions, const char *name,
			      const struct function **label)
{
	const struct function wanted = { .kind = FUNCTION_LABEL,
					 .name = name,
					 .address = UINT64_MAX };

	return intern(functions, &wanted, label);
}

struct error *functions_init(struct functions *functions, struct code *code, bool inlines)
{
	const struct function unknown = { .kind = FUNCTION_UNKNOWN,
					  .name = "[unknown]",
					  .address = UINT64_MAX };

	*functions = (struct functions){ code, code_tables(code).regions, .inlines = inlines };
	TRY_ALLOC(array_extend(&functions->unwind_tables, code_tables(code).image_count));
	TRY(intern(functions, &unknown, &functions->unknown));
	TRY(functions_label(functions, "[kernel]", &functions->kernel));
	return functions_label(functions, "[truncated]", &functions->truncated);
}

static struct error *archive_function(struct functions *functions, struct archive archive,
				      struct function function)
{
	const struct code_tables tables = code_tables(functions->code);
	size_t image = archive_number(archive, function.image ? function.image->index : SIZE_MAX);
	size_t outer = archive_number(archive, function.outer ? function.outer->index : SIZE_MAX);
	const struct function *restored;
	uint64_t until;

	ARCHIVE(archive, function.kind);
	ARCHIVE(archive, function.role);
	ARCHIVE(archive, function.has_bounds);
	ARCHIVE(archive, function.address);
	function.name = archive_text(archive, goes_by_name(&function) ? function.name : NULL);
	if (archive.out)
		return NULL;
	function.image = image < tables.image_count ? tables.images[image] : NULL;
	function.outer = outer < functions->all.count ? functions->all.items[outer] : NULL;
	if (function.kind == FUNCTION_NAMED)
		TRY(image_symbol_at(functions->code, function.image, function.address,
				    &function.symbol, &until));
	if (function.symbol)
		function.name = function.symbol->name;
	return intern(functions, &function, &restored);
}

struct error *functions_archive(struct functions *functions, struct archive archive)
{
	size_t count = archive_number(archive, functions->all.count);

	for (size_t i = 0; i < count; i++)
		TRY(archive_function(functions, archive,
				     archive.out ? *functions->all.items[i]
						 : (struct function){ 0 }));
	return NULL;
}

void functions_free(struct functions *functions)
{
	array_for_each (function, &functions->all) {
		free((char *)(*function)->name);
		free(*function);
	}
	array_free(&functions->all);
	map_free(&functions->by_hash);
	array_for_each (table, &functions->unwind_tables)
		unwind_table_free(table);
	array_free(&functions->unwind_tables);
}

struct error *functions_entered_at(struct functions *functions, const struct spot *spot,
				   const struct function **function)
{
	*function = function_host(spot->function);
	if ((*function)->kind != FUNCTION_UNNAMED || (*function)->has_bounds)
		return NULL;
	const struct function wanted = { .kind = FUNCTION_UNNAMED,
					 .role = spot->starts_program ? ROLE_OUTERMOST : ROLE_NONE,
					 .image = (*function)->image,
					 .address = place_address(functions, spot->place) };

	return intern(functions, &wanted, function);
}

/* Replaces `*function` with the innermost of those that are inlined into it at `address`. */
static struct error *find_inlined(struct functions *functions, uint64_t address,
				  const struct function **function)
{
	const struct image *image = (*function)->image;
	struct source_place source;

	TRY(image_source_at(functions->code, image, address, &source));
	for (uint32_t i = 0; i < source.inline_count; i++) {
		const char *name = source.inlined[i].name;
		const struct function wanted = { .kind = FUNCTION_INLINED,
						 .name = name ? name : "[inlined]",
						 .image = image,
						 .outer = *function,
						 .address = UINT64_MAX };

		TRY(intern(functions, &wanted, function));
	}
	return NULL;
}

/* Fills in what a symbol says of the function at `address`, or else an unwind table. */
static struct error *find_bounds(struct functions *functions, uint64_t address,
				 struct function *function, uint64_t *until)
{
	struct unwind_table *table = &functions->unwind_tables.items[function->image->index];

	TRY(image_symbol_at(functions->code, function->image, address, &function->symbol, until));
	if (function->symbol) {
		function->kind = FUNCTION_NAMED;
		function->name = function->symbol->name;
		function->address = function->symbol->start;
		function->has_bounds = true;
		return NULL;
	}
	TRY(unwind_table_read(table, functions->code, function->image));
	const struct unwind_entry *entry = unwind_entry_at(table, address, until);

	if (entry) {
		function->address = entry->start;
		function->has_bounds = true;
	}
	return NULL;
}

static struct error *find_span(struct functions *functions, uint64_t place, struct known_span *span)
{
	const struct image *image = place_region(functions, place)->image;
	uint64_t address = place_address(functions, place), until;
	uint64_t entry = entry_point(functions->code, image);
	struct function wanted = { .kind = FUNCTION_UNNAMED,
				   .image = image,
				   .address = UINT64_MAX };
	const struct function *function;

	TRY(find_bounds(functions, address, &wanted, &until));
	if (wanted.has_bounds && wanted.address == entry)
		wanted.role = ROLE_OUTERMOST;
	TRY(intern(functions, &wanted, &function));
	/* It must not reach into the places of the next region. */
	const uint64_t size =
		MIN(until > address ? until - address : 1, (1ULL << 32) - (uint32_t)place);

	*span = (struct known_span){ place, size, function, entry };
	return NULL;
}

struct error *functions_spot(struct functions *functions, uint64_t place, struct spot *spot,
			     uint64_t *span)
{
	*spot = (struct spot){ place, .function = functions->unknown };
	if (place == NOWHERE)
		return NULL;
	struct known_span *known = &functions->spans[place / SPAN_STEP % KNOWN_SPANS];
	uint64_t address = place_address(functions, place);

	if (place - known->from >= known->size)
		TRY(find_span(functions, place, known));
	const struct function *function = known->function;
	const bool has_inlined = functions->inlines && function->symbol &&
				 image_has_lines(functions->code, function->image);

	*spot = (struct spot){ place, function, address == function->address,
			       address == known->entry };
	if (span)
		*span = has_inlined ? 1 : known->size - (place - known->from);
	return has_inlined ? find_inlined(functions, address, &spot->function) : NULL;
}

struct error *functions_place_of(struct functions *functions, uint32_t source,
				 const struct thread *thread, uint64_t time, uint64_t address,
				 uint64_t *place)
{
	uint64_t until;
	const struct space *space = code_space(functions->code, source, thread, time, &until);
	const struct mapping *mapping = space_find(space, address);

	*place = NOWHERE;
	if (!mapping)
		return NULL;
	TRY(mapping_load(functions->code, mapping));
	if (mapping->region->bytes && address - mapping->start < mapping->region->size)
		*place = place_in(mapping->region->index, address - mapping->start);
	return NULL;
}

struct error *functions_lands_at(struct functions *functions, uint64_t return_place, uint64_t pad,
				 bool *lands)
{
	const struct image *image = place_region(functions, pad)->image;
	struct unwind_table *table = &functions->unwind_tables.items[image->index];

	TRY(unwind_table_read(table, functions->code, image));
	*lands = place_region(functions, return_place)->image == image &&
		 landing_pad_of(table, place_address(functions, return_place) - 1) ==
			 place_address(functions, pad);
	return NULL;
}
