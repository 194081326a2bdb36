/*
 * Reads the four layouts that the table has had since Go 1.2. Each has a list of functions in order
 * of address, a record for each, and tables that give a file and a line for each of its addresses.
 */
#include "decode/image/symbols/go_table.h"

#include "common/partition.h"

/* The first word of the table, named after the release that introduced it. */
#define GO_1_2 0xfffffffb
#define GO_1_16 0xfffffffa
#define GO_1_18 0xfffffff0
#define GO_1_20 0xfffffff1

#define HEADER_ALIGNMENT 8
#define NO_VALUE (-1) /* what the first change in a table of values counts from */

struct go_function {
	uint64_t start, end;
	const char *name;
	uint32_t files, lines; /* offsets of its tables of values; 0 if it has none */
	uint32_t unit;         /* where its file numbers start in `units` */
};

static struct reader from(struct reader reader, uint64_t offset)
{
	read_bytes(&reader, offset);
	return reader;
}

static uint32_t u32_at(struct reader reader, uint64_t index)
{
	read_bytes(&reader, index * sizeof(uint32_t));
	return read_u32(&reader);
}

static const char *string_at(struct reader reader, uint64_t offset)
{
	return read_bytes(&reader, offset) ? read_string(&reader) : "";
}

static uint64_t read_sized(struct reader *reader, uint32_t size)
{
	return size == sizeof(uint64_t) ? read_u64(reader) : read_u32(reader);
}

static bool has_relative_addresses(const struct go_table *table)
{
	return table->version == GO_1_18 || table->version == GO_1_20;
}

/* Of an address, and of each field in the list of functions. */
static uint32_t field_size(const struct go_table *table)
{
	return has_relative_addresses(table) ? sizeof(uint32_t) : table->word_size;
}

/* The list has an address and a record's offset for each function, and then the last one's end. */
static uint64_t list_field(const struct go_table *table, uint64_t index)
{
	struct reader reader = from(table->functions, index * field_size(table));

	return read_sized(&reader, field_size(table));
}

static uint64_t start_of(const struct go_table *table, uint64_t index)
{
	return table->text + list_field(table, 2 * index);
}

static struct go_function function_at(const struct go_table *table, uint64_t index)
{
	enum {
		NAME,
		FILES = 4,
		LINES,
		UNIT = 7
	}; /* 32-bit words, after the function's address */
	struct reader record =
		from(from(table->records, list_field(table, 2 * index + 1)), field_size(table));

	return (struct go_function){ start_of(table, index),
				     start_of(table, index + 1),
				     string_at(table->names, u32_at(record, NAME)),
				     u32_at(record, FILES),
				     u32_at(record, LINES),
				     table->version == GO_1_2 ? 0 : u32_at(record, UNIT) };
}

/* Some linkers leave a pointer in a position-independent file as 0, for the loader to fill in. */
static uint64_t relocated_value(const struct elf_file *file, uint64_t address)
{
	Elf_Data *data = elf_file_section_data(file, elf_file_section(file, ".rela.dyn")
							     ?: elf_file_section(file, ".rela"));
	GElf_Rela relocation;

	for (int i = 0; data && gelf_getrela(data, i, &relocation); i++)
		if (relocation.r_offset == address)
			return relocation.r_addend;
	return 0;
}

static bool read_header(struct go_table *table, const struct elf_file *file, struct reader whole)
{
	struct reader header = whole;
	uint32_t version = table->version = read_u32(&header);

	if ((version != GO_1_2 && version != GO_1_16 && !has_relative_addresses(table)) ||
	    read_u16(&header))
		return false;
	table->instruction_size = read_u8(&header);
	uint32_t word = table->word_size = read_u8(&header);

	if (word != (file->is_64bit ? sizeof(uint64_t) : sizeof(uint32_t)))
		return false;
	table->function_count = read_sized(&header, word);
	if (version == GO_1_2) {
		table->functions = header;
		table->records = table->names = table->files = table->values = whole;
		read_bytes(&header, (2ULL * table->function_count + 1) * word);
		table->units = from(whole, read_u32(&header));
		return !header.overrun;
	}
	read_sized(&header, word); /* the number of files */
	if (has_relative_addresses(table)) {
		uint64_t here = header.offset;

		table->text = read_sized(&header, word) ?: relocated_value(file, here) ?: table->code_start;
	}
	table->names = from(whole, read_sized(&header, word));
	table->units = from(whole, read_sized(&header, word));
	table->files = from(whole, read_sized(&header, word));
	table->values = from(whole, read_sized(&header, word));
	table->functions = table->records = from(whole, read_sized(&header, word));
	return !header.overrun;
}

/* Also tells the table from other data that happens to start as it does. */
static bool is_sound(const struct go_table *table)
{
	uint64_t count = table->function_count;

	if (!count || reader_left(&table->functions) < (2 * count + 1) * field_size(table) ||
	    start_of(table, 0) < table->code_start || start_of(table, count) > table->code_end)
		return false;
	for (uint64_t i = 0; i < count; i++)
		if (start_of(table, i) > start_of(table, i + 1))
			return false;
	return true;
}

static bool open_at(struct go_table *table, const struct elf_file *file, struct reader reader)
{
	struct go_table tried = { .code_start = table->code_start, .code_end = table->code_end };

	if (!read_header(&tried, file, reader) || !is_sound(&tried))
		return false;
	*table = tried;
	return true;
}

void go_table_open(struct go_table *table, const struct elf_file *file)
{
	const struct elf_section *text = elf_file_section(file, ".text");
	const struct elf_section *own = elf_file_section(file, ".gopclntab")
						?: elf_file_section(file, ".data.rel.ro.gopclntab");

	*table = (struct go_table){ 0 };
	if (!text || text->header.sh_type == SHT_NOBITS || file->is_big_endian)
		return;
	table->code_start = text->address;
	table->code_end = text->address + text->header.sh_size;
	if (own) {
		open_at(table, file, elf_file_section_reader(file, own->name));
		return;
	}
	/* A C linker merges it into other data when it makes a position-independent file. */
	if (!elf_file_section(file, ".go.buildinfo") && !elf_file_section(file, ".note.go.buildid"))
		return;
	for (struct reader rest = elf_file_section_reader(file, ".data.rel.ro");
	     reader_left(&rest) && !open_at(table, file, rest);)
		read_bytes(&rest, HEADER_ALIGNMENT);
}

void go_table_free(struct go_table *table)
{
	array_free(&table->rows);
}

struct error *go_table_functions(const struct go_table *table, struct elf_functions *functions)
{
	for (uint32_t i = 0; i < table->function_count; i++) {
		struct go_function function = function_at(table, i);

		if (*function.name && function.start < function.end)
			TRY_ALLOC(array_push(functions,
					     (struct elf_function){ function.start, function.end,
								    function.name, STB_GLOBAL,
								    STT_FUNC, .sized = true }));
	}
	return NULL;
}

/* A table of values: pairs of a change in the value, and the number of instructions that have it.
 */
struct value_cursor {
	struct reader reader;
	uint64_t end;
	int64_t value;
};

/* Moves on until the value is that of `address`. False at the end of the table. */
static bool seek_value(const struct go_table *table, struct value_cursor *cursor, uint64_t start,
		       uint64_t address)
{
	if (address < cursor->end)
		return true;
	uint32_t change = read_uleb(&cursor->reader);

	/* Only the first pair may leave the value as it is. */
	if (!change && cursor->end != start)
		return false;
	cursor->value += change & 1 ? -(int64_t)(change >> 1) - 1 : change >> 1;
	cursor->end += (uint64_t)(uint32_t)read_uleb(&cursor->reader) * table->instruction_size;
	return !cursor->reader.overrun && address < cursor->end;
}

static struct source_line line_of(const struct go_table *table, const struct go_function *function,
				  int64_t file, int64_t line)
{
	const char *path =
		file < 0 ? ""
			 : string_at(table->files, u32_at(table->units, function->unit + file));

	return *path && line > 0 ? (struct source_line){ path, line } : (struct source_line){ 0 };
}

static struct error *read_rows(struct go_table *table, uint64_t index)
{
	struct go_function function = function_at(table, index);
	uint64_t start = table->rows_start = function.start;
	struct value_cursor file = { from(table->values, function.files), start, NO_VALUE };
	struct value_cursor line = { from(table->values, function.lines), start, NO_VALUE };

	table->rows.count = 0;
	if (!function.files || !function.lines)
		return NULL;
	for (uint64_t at = start; at < function.end && seek_value(table, &file, start, at) &&
				  seek_value(table, &line, start, at);) {
		at = MIN(MIN(file.end, line.end), function.end);
		TRY_ALLOC(array_push(
			&table->rows,
			(struct go_row){ at, line_of(table, &function, file.value, line.value) }));
	}
	return NULL;
}

struct error *go_table_line_at(struct go_table *table, uint64_t address, struct source_line *line)
{
	size_t index = PARTITION_POINT(i, table->function_count, start_of(table, i + 1) <= address);

	if (index == table->function_count || address < start_of(table, index))
		return NULL;
	if (table->rows_start != start_of(table, index) || !table->rows.count)
		TRY(read_rows(table, index));
	size_t row = PARTITION_POINT(i, table->rows.count, table->rows.items[i].end <= address);

	if (row < table->rows.count)
		*line = table->rows.items[row].line;
	return NULL;
}

struct error *go_table_each_line(struct go_table *table, line_visitor *visit, void *context)
{
	/* Rows of its own, since `visit` may ask for a line. */
	CLEANUP(go_table_free) struct go_table own = *table;

	memset(&own.rows, 0, sizeof own.rows);
	for (uint32_t i = 0; i < own.function_count; i++) {
		TRY(read_rows(&own, i));
		uint64_t start = own.rows_start;

		array_for_each (row, &own.rows) {
			if (row->line.file)
				TRY(visit(context, start, row->end, row->line));
			start = row->end;
		}
	}
	return NULL;
}
