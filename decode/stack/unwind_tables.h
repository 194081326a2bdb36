/*
 * What a file's .eh_frame adds, where it has one: the bounds of functions that have no symbol, and
 * where a C++ exception lands from each call. Stacks never depend on it to find a caller.
 */
#pragma once

#include "decode/image/symbols.h"
#include "elf/eh_frame.h"
#include "elf/file.h"

/* Zeroed, it is empty. */
struct unwind_table {
	bool is_read;
	struct unwind_entries entries;
	struct image_file exceptions; /* .gcc_except_table */
	uint64_t exceptions_address;
};

/* Reads it once. A table that is missing or damaged gives fewer entries, and no error. */
MUST_CHECK struct error *unwind_table_read(struct unwind_table *table, struct code *code,
					   const struct image *image);

void unwind_table_free(struct unwind_table *table);

/* The entry that holds `address`, or NULL. Lowers `*until` to where that answer ends. */
const struct unwind_entry *unwind_entry_at(const struct unwind_table *table, uint64_t address,
					   uint64_t *until);

/* Where an exception that passes through the call at `address` lands; 0 if nowhere, or unknown. */
uint64_t landing_pad_of(const struct unwind_table *table, uint64_t address);
