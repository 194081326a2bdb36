/* Source lines, from DWARF's line tables through libdw. */
#include "decode/image/symbols/lines.h"

#include <dwarf.h>

#include "common/text.h"
#include "decode/image/files/debug_file.h"
#include "decode/image/files/paths.h"
#include "decode/image/state.h"

#define SHARED_LINK "gnu_debugaltlink"
#define MAX_RANGES (1U << 24)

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
	}
	array_for_each (text, &table->texts)
		free(*text);
	array_free(&table->texts);
	array_free(&table->units);
	array_free(&table->ranges);
	array_free(&table->code);
	map_free(&table->paths);
	close_dwarf(&table->own);
	close_dwarf(&table->shared);
	free(table);
}

struct error *complete_path(struct line_table *table, struct unit *unit, const char **path)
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
	return !error && table->units.count;
}

struct error *image_source_at(struct code *code, const struct image *image, uint64_t address,
			      struct source_place *place)
{
	struct line_table *table;

	place->at = (struct source_line){ NULL, 0 };
	place->inline_count = 0;
	TRY(table_of(code, image_entry(image), &table));

	const struct owned_range *range = ranges_find(&table->ranges, address);

	if (!range)
		return NULL;

	struct unit *unit = &table->units.items[range->owner];

	TRY(line_of(table, unit, dwarf_getsrc_die(&unit->die, address), &place->at));
	return inlined_calls_at(table, unit, address, place);
}

static struct error *each_line_of_unit(struct line_table *table, struct unit *unit,
				       struct error *(*visit)(void *, uint64_t, uint64_t,
							      struct source_line),
				       void *context)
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

struct error *image_each_line(struct code *code, const struct image *image,
			      struct error *(*visit)(void *context, uint64_t start, uint64_t end,
						     struct source_line),
			      void *context)
{
	struct line_table *table;

	TRY(table_of(code, image_entry(image), &table));
	array_for_each (unit, &table->units)
		TRY(each_line_of_unit(table, unit, visit, context));
	return NULL;
}
