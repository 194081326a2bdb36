/*
 * The table of functions and source lines that every Go program carries for its own tracebacks
 * (.gopclntab), and which stripping leaves in place.
 */
#pragma once

#include "common/reader.h"
#include "decode/image/symbols.h"
#include "elf/functions.h"

/* Addresses from the end of the row before. */
struct go_row {
	uint64_t end;
	struct source_line line;
};

/* A zeroed one is empty. It points into its file, which must stay open. */
struct go_table {
	uint32_t version, function_count;
	uint32_t word_size, instruction_size;
	uint64_t text;                 /* what newer versions count addresses from */
	uint64_t code_start, code_end; /* no function lies outside */
	struct reader functions, records, names, units, files, values;

	/* The lines of the function that was last asked about. */
	uint64_t rows_start;
	ARRAY(struct go_row) rows;
};

/* A file that is no Go program, or whose table is damaged, gives an empty table. */
void go_table_open(struct go_table *table, const struct elf_file *file);
void go_table_free(struct go_table *table);

MUST_CHECK struct error *go_table_functions(const struct go_table *table,
					    struct elf_functions *functions);

/* Leaves `*line` as it is if the table has none for `address`. */
MUST_CHECK struct error *go_table_line_at(struct go_table *table, uint64_t address,
					  struct source_line *line);

MUST_CHECK struct error *go_table_each_line(struct go_table *table, line_visitor *visit,
					    void *context);
