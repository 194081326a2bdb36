/*
 * Source lines and inlined calls, from DWARF through libdw. An image's DWARF is opened when a line
 * is first asked for, and read a compilation unit at a time. Go code without DWARF has lines of its
 * own.
 */
#include <dwarf.h>
#include <elfutils/libdw.h>

#include "common/partition.h"
#include "decode/image/files/debug_file.h"
#include "decode/image/files/load.h"
#include "decode/image/files/paths.h"
#include "decode/image/symbols.h"
#include "decode/image/symbols/demangle.h"
#include "decode/image/symbols/go_table.h"

#define SHARED_LINK "gnu_debugaltlink"
#define MAX_RANGES (1U << 24)
#define MAX_NESTING 256

/* Addresses that belong to the unit or the inlined call with this index. */
struct owned_range {
	uint64_t start, end;
	uint32_t owner;
	/* one more than the index of the nearest range that holds its start; or 0 */
	uint32_t outer;
};

struct owned_ranges {
	ARRAY(struct owned_range);
};

struct inlined_scope {
	Dwarf_Die die;
	uint32_t depth, parent;   /* `parent` counts unless the depth is 0 */
	struct inlined_call call; /* filled on first use */
};

struct unit {
	Dwarf_Die die;
	bool has_read_scopes;
	ARRAY(struct inlined_scope) scopes; /* each after its parent */
	struct owned_ranges ranges;
	struct owned_ranges functions; /* owned by the lines that declare them */
};

/* A file as libdw holds it. */
struct dwarf_file {
	struct elf_file elf;
	void *copy;
	Dwarf *dwarf; /* NULL if it has none */
};

struct line_table {
	struct dwarf_file own, shared;
	struct elf_functions code; /* the sections that hold code, by address */
	ARRAY(struct unit) units;
	struct owned_ranges ranges;
	/* Lists of ranges can be shared, so the file's size does not bound them. */
	size_t ranges_left;
	struct map paths; /* whole paths, by the address of libdw's relative one */
	ARRAY(char *) texts;
	struct go_table go;
};

/* The linker leaves the DWARF of functions that it drops, with addresses that count from 0. */
static bool is_code(const struct line_table *table, uint64_t address)
{
	const struct elf_function *sections = table->code.items;
	size_t index = PARTITION_POINT(i, table->code.count, sections[i].end <= address);

	return index < table->code.count && sections[index].start <= address;
}

/* Appends those ranges of `die` that are code. */
static struct error *ranges_add(struct line_table *table, struct owned_ranges *ranges,
				Dwarf_Die *die, uint32_t owner)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t next = 0;
	     table->ranges_left && (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
		table->ranges_left--;
		if (start < end && is_code(table, start))
			TRY_ALLOC(array_push(ranges, (struct owned_range){ start, end, owner, 0 }));
	}
	return NULL;
}

static int compare_ranges(const void *first, const void *second)
{
	const struct owned_range *a = first, *b = second;

	return COMPARE(a->start, b->start) ?: COMPARE(a->owner, b->owner);
}

/* From the range before `next` outwards, the first that reaches `address`; plus one, or 0. */
static uint32_t innermost(const struct owned_ranges *ranges, uint32_t next, uint64_t address)
{
	while (next && ranges->items[next - 1].end <= address)
		next = ranges->items[next - 1].outer;
	return next;
}

/* Of two ranges that start together, the one with the higher owner is inner. */
static void ranges_finish(struct owned_ranges *ranges)
{
	array_sort(ranges, compare_ranges);
	for (size_t i = 0; i < ranges->count; i++)
		ranges->items[i].outer = innermost(ranges, i, ranges->items[i].start);
}

/* The innermost that holds `address`, or NULL. */
static const struct owned_range *ranges_find(const struct owned_ranges *ranges, uint64_t address)
{
	size_t next = PARTITION_POINT(i, ranges->count, ranges->items[i].start <= address);
	uint32_t found = innermost(ranges, next, address);

	return found ? &ranges->items[found - 1] : NULL;
}

/* libdw decompresses in place, and we hide a section from it. Neither may touch the original. */
static bool needs_copy(const struct elf_file *file)
{
	array_for_each (section, &file->sections)
		if (section->header.sh_flags & SHF_COMPRESSED || starts_with(section->name, ".z") ||
		    strstr(section->name, SHARED_LINK))
			return true;
	return false;
}

/* Or libdw would open whatever the link names, a FIFO included, and not check what it got. */
static void hide_shared_link(const struct elf_file *file)
{
	array_for_each (section, &file->sections) {
		GElf_Shdr header = section->header;

		header.sh_type = SHT_NOBITS;
		if (strstr(section->name, SHARED_LINK))
			gelf_update_shdr(elf_getscn(file->elf, section - file->sections.items),
					 &header);
	}
}

static struct error *open_dwarf(const struct binary *binary, struct dwarf_file *file)
{
	if (needs_copy(&binary->elf)) {
		TRY_ALLOC(file->copy = malloc(binary->size));
		memcpy(file->copy, binary->bytes, binary->size);
	}
	TRY(elf_file_open_memory(file->copy ?: binary->bytes, binary->size, binary->name,
				 &file->elf));
	if (file->copy)
		hide_shared_link(&file->elf);
	file->dwarf = dwarf_begin_elf(file->elf.elf, DWARF_C_READ, NULL);
	return NULL;
}

static void close_dwarf(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	elf_file_close(&file->elf);
	free(file->copy);
}

static struct error *list_code(struct line_table *table)
{
	array_for_each (section, &table->own.elf.sections) {
		struct elf_function code = { .start = section->address,
					     .end = section->address + section->header.sh_size,
					     .name = section->name,
					     .type = STT_FUNC,
					     .sized = true };

		if (section->is_code)
			TRY_ALLOC(array_push(&table->code, code));
	}
	return elf_functions_settle(&table->code);
}

/* .debug_aranges would be quicker, but Clang does not write it. */
static struct error *list_units(struct line_table *table)
{
	Dwarf_Die die;

	table->ranges_left = MAX_RANGES;
	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(table->own.dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
		size_t before = table->ranges.count;

		if (die.addr)
			TRY(ranges_add(table, &table->ranges, &die, table->units.count));
		if (table->ranges.count > before)
			TRY_ALLOC(array_push(&table->units, (struct unit){ .die = die }));
	}
	ranges_finish(&table->ranges);
	return NULL;
}

/* Leaves the table empty if there is no DWARF. A module's is not relocated, and so of no use. */
static struct error *fill_table(struct code *code, struct image_entry *image,
				struct line_table *table)
{
	const struct binary *file, *shared;

	TRY(image_load_locked(code, image));
	file = image->binary;
	if (!binary_is_elf(file) || file->elf.type == ET_REL)
		return NULL;
	go_table_open(&table->go, &file->elf);
	if (!binary_has_dwarf(file))
		TRY(debug_file_of(code, image, &file));
	if (!file || !binary_has_dwarf(file))
		return NULL;
	TRY(open_dwarf(file, &table->own));
	if (!table->own.dwarf)
		return notes_add(&image->notes, "the DWARF in %s cannot be read: %s", file->name,
				 dwarf_errmsg(-1));
	TRY(shared_debug_file_of(code, file, &shared));
	if (shared)
		TRY(open_dwarf(shared, &table->shared));
	if (table->shared.dwarf)
		dwarf_setalt(table->own.dwarf, table->shared.dwarf);
	TRY(list_code(table));
	return list_units(table);
}

static struct error *table_of(struct code *code, struct image_entry *image,
			      struct line_table **result)
{
	if (!image->lines) {
		struct line_table *table = calloc(1, sizeof *table);

		TRY_ALLOC(table);
		pthread_mutex_lock(&code->lock);

		struct error *error = fill_table(code, image, table);

		pthread_mutex_unlock(&code->lock);
		if (error) {
			line_table_free(table);
			return error;
		}
		image->lines = table;
	}
	*result = image->lines;
	return NULL;
}

void line_table_free(struct line_table *table)
{
	if (!table)
		return;
	array_for_each (unit, &table->units) {
		array_free(&unit->scopes);
		array_free(&unit->ranges);
		array_free(&unit->functions);
	}
	array_for_each (text, &table->texts)
		free(*text);
	array_free(&table->texts);
	array_free(&table->units);
	array_free(&table->ranges);
	array_free(&table->code);
	map_free(&table->paths);
	go_table_free(&table->go);
	close_dwarf(&table->own);
	close_dwarf(&table->shared);
	free(table);
}

/* Puts the unit's folder before a relative `*path`. */
static struct error *complete_path(struct line_table *table, struct unit *unit, const char **path)
{
	if (!*path || **path == '/')
		return NULL;

	struct map_entry *entry = map_add(&table->paths, (uintptr_t)*path);
	Dwarf_Attribute attribute;

	TRY_ALLOC(entry);
	if (!entry->pointer) {
		const char *folder =
			dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));

		/* A relative folder, as in reproducible builds, may be in the path already. */
		if (!folder || (*folder != '/' && starts_with(*path, folder)))
			return NULL;

		AUTO_FREE char *whole =
			text_format("%s/%s", folder, *path + (starts_with(*path, "./") ? 2 : 0));

		TRY_ALLOC(whole && array_push(&table->texts, whole));
		entry->pointer = TAKE(whole);
	}
	*path = entry->pointer;
	return NULL;
}

/* dwarf_getscopes() walks the whole unit for each question, so a unit is walked once, into a table.
 */
struct scope_walk {
	struct line_table *table;
	struct unit *unit;
	const void *last; /* entries must come in the file's order, or one could be met for ever */
};

static bool may_hold_code(int tag)
{
	switch (tag) {
	case DW_TAG_subprogram:
	case DW_TAG_inlined_subroutine:
	case DW_TAG_lexical_block:
	case DW_TAG_try_block:
	case DW_TAG_catch_block:
	case DW_TAG_namespace:
	case DW_TAG_module:
	case DW_TAG_class_type:
	case DW_TAG_structure_type:
	case DW_TAG_union_type:
		return true;
	default:
		return false;
	}
}

static uint32_t first_line_of(Dwarf_Die *function)
{
	int line;

	return dwarf_decl_line(function, &line) == 0 ? line : 0;
}

/* An inlined call among the children gets this `depth` and `parent`. */
static struct error *walk_children(struct scope_walk *walk, Dwarf_Die *outer, int nesting,
				   uint32_t depth, uint32_t parent)
{
	struct unit *unit = walk->unit;
	Dwarf_Die die;

	if (nesting == MAX_NESTING || depth == MAX_INLINE_DEPTH || dwarf_child(outer, &die))
		return NULL;
	do {
		int tag = dwarf_tag(&die);
		uint32_t index = unit->scopes.count;

		if (die.addr <= walk->last)
			break;
		walk->last = die.addr;
		if (tag == DW_TAG_subprogram &&
		    (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges)))
			TRY(ranges_add(walk->table, &unit->functions, &die, first_line_of(&die)));
		if (tag == DW_TAG_inlined_subroutine) {
			TRY_ALLOC(array_push(&unit->scopes,
					     (struct inlined_scope){ die, depth, parent, { 0 } }));
			TRY(ranges_add(walk->table, &unit->ranges, &die, index));
			TRY(walk_children(walk, &die, nesting + 1, depth + 1, index));
		} else if (may_hold_code(tag)) {
			TRY(walk_children(walk, &die, nesting + 1,
					  tag == DW_TAG_subprogram ? 0 : depth, parent));
		}
	} while (dwarf_siblingof(&die, &die) == 0);
	return NULL;
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static bool number_of(Dwarf_Die *die, unsigned name, Dwarf_Word *number)
{
	Dwarf_Attribute attribute;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), number) == 0;
}

static struct error *name_call(struct line_table *table, struct inlined_scope *scope)
{
	const char *linkage_name = string_of(&scope->die, DW_AT_linkage_name)
					   ?: string_of(&scope->die, DW_AT_MIPS_linkage_name);
	AUTO_FREE char *demangled = NULL;

	if (linkage_name)
		TRY(readable_name(linkage_name, "", &demangled));
	if (demangled)
		TRY_ALLOC(array_push(&table->texts, demangled));
	scope->call.linkage_name = linkage_name;
	scope->call.first_line = first_line_of(&scope->die);
	scope->call.name = TAKE(demangled) ?: string_of(&scope->die, DW_AT_name) ?: "[inlined]";
	return NULL;
}

static struct error *describe_call(struct line_table *table, struct unit *unit,
				   struct inlined_scope *scope)
{
	struct source_line *from = &scope->call.called_from;
	Dwarf_Word file, line;
	Dwarf_Files *files;
	size_t count;

	if (number_of(&scope->die, DW_AT_call_file, &file) &&
	    number_of(&scope->die, DW_AT_call_line, &line) &&
	    dwarf_getsrcfiles(&unit->die, &files, &count) == 0 && file < count) {
		*from = (struct source_line){ dwarf_filesrc(files, file, NULL, NULL), line };
		TRY(complete_path(table, unit, &from->file));
	}
	return name_call(table, scope);
}

static struct error *inlined_calls_at(struct line_table *table, struct unit *unit, uint64_t address,
				      struct source_place *place)
{
	/* NOLINTNEXTLINE(*.NullDereference): a range has its unit. */
	if (!unit->has_read_scopes) {
		struct scope_walk walk = { table, unit, unit->die.addr };

		unit->has_read_scopes = true;
		TRY(walk_children(&walk, &unit->die, 0, 0, 0));
		ranges_finish(&unit->ranges);
		ranges_finish(&unit->functions);
	}

	const struct owned_range *function = ranges_find(&unit->functions, address);
	const struct owned_range *range = ranges_find(&unit->ranges, address);

	place->first_line = function ? function->owner : 0;
	if (!range)
		return NULL;

	struct inlined_scope *scope = &unit->scopes.items[range->owner];

	place->inline_count = scope->depth + 1;
	for (;; scope = &unit->scopes.items[scope->parent]) {
		if (!scope->call.name)
			TRY(describe_call(table, unit, scope));
		place->inlined[scope->depth] = scope->call;
		if (!scope->depth)
			return NULL;
	}
}

/* Line 0 marks code that belongs to no line. */
static struct error *line_of(struct line_table *table, struct unit *unit, Dwarf_Line *row,
			     struct source_line *line)
{
	int number;

	*line = (struct source_line){ NULL, 0 };
	if (!row || dwarf_lineno(row, &number) || number <= 0)
		return NULL;
	*line = (struct source_line){ dwarf_linesrc(row, NULL, NULL), number };
	return complete_path(table, unit, &line->file);
}

bool image_has_lines(struct code *code, const struct image *image)
{
	struct line_table *table;
	struct error *error = table_of(code, image_entry(image), &table);

	error_free(error);
	return !error && (table->units.count || table->go.function_count);
}

struct image_file image_debug_file(struct code *code, const struct image *image)
{
	const struct binary *file =
		image_has_lines(code, image) ? image_entry(image)->debug_file : NULL;

	return file ? (struct image_file){ file->bytes, file->size } : (struct image_file){ 0 };
}

Dwarf_CFI *image_debug_frames(struct code *code, const struct image *image)
{
	return image_has_lines(code, image) ? dwarf_getcfi(image_entry(image)->lines->own.dwarf)
					    : NULL;
}

struct error *image_source_at(struct code *code, const struct image *image, uint64_t address,
			      struct source_place *place)
{
	struct line_table *table;

	place->at = (struct source_line){ NULL, 0 };
	place->inline_count = place->first_line = 0;
	TRY(table_of(code, image_entry(image), &table));

	const struct owned_range *range = ranges_find(&table->ranges, address);

	if (!range)
		return go_table_line_at(&table->go, address, &place->at);

	struct unit *unit = &table->units.items[range->owner];

	TRY(line_of(table, unit, dwarf_getsrc_die(&unit->die, address), &place->at));
	return inlined_calls_at(table, unit, address, place);
}

static struct error *each_line_of_unit(struct line_table *table, struct unit *unit,
				       line_visitor *visit, void *context)
{
	Dwarf_Lines *rows;
	size_t count;

	if (dwarf_getsrclines(&unit->die, &rows, &count))
		return NULL;
	for (size_t i = 0; i + 1 < count; i++) {
		Dwarf_Line *row = dwarf_onesrcline(rows, i);
		Dwarf_Addr start, end;
		struct source_line line;
		bool is_end;

		if (dwarf_lineendsequence(row, &is_end) || is_end || dwarf_lineaddr(row, &start) ||
		    dwarf_lineaddr(dwarf_onesrcline(rows, i + 1), &end) || start >= end)
			continue;

		/* Several units describe an inline function, of which the linker kept one. */
		const struct owned_range *range = ranges_find(&table->ranges, start);

		if (!range || &table->units.items[range->owner] != unit)
			continue;
		TRY(line_of(table, unit, row, &line));
		if (line.file)
			TRY(visit(context, start, MIN(end, range->end), line));
	}
	return NULL;
}

struct error *image_each_line(struct code *code, const struct image *image, line_visitor *visit,
			      void *context)
{
	struct line_table *table;

	TRY(table_of(code, image_entry(image), &table));
	array_for_each (unit, &table->units)
		TRY(each_line_of_unit(table, unit, visit, context));
	return table->units.count ? NULL : go_table_each_line(&table->go, visit, context);
}
