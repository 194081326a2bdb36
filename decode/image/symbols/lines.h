/* An image's DWARF, opened when a line is first asked for, and read a compilation unit at a time.
 */
#pragma once

#include <elfutils/libdw.h>

#include "common/map.h"
#include "decode/image/files/binary.h"
#include "decode/image/symbols.h"
#include "elf/functions.h"

/* Addresses that belong to the unit or the inlined call with this index. */
struct owned_range {
	uint64_t start, end;
	uint32_t owner;
	uint32_t
		outer; /* one more than the index of the nearest range that holds its start; or 0 */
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
	size_t ranges_left; /* lists of ranges can be shared, so the file's size does not bound them
			     */
	struct map paths;   /* whole paths, by the address of libdw's relative one */
	ARRAY(char *) texts;
};

/* Accepts NULL. */
void line_table_free(struct line_table *table);

/* The linker leaves the DWARF of functions that it drops, with addresses that count from 0. */
bool line_table_is_code(const struct line_table *table, uint64_t address);

/* Appends those ranges of `die` that are code. */
MUST_CHECK struct error *ranges_add(struct line_table *table, struct owned_ranges *ranges,
				    Dwarf_Die *die, uint32_t owner);

/* Readies them for ranges_find(). Of two that start together, the one with the higher owner is
 * inner. */
void ranges_finish(struct owned_ranges *ranges);

/* The innermost that holds `address`, or NULL. */
const struct owned_range *ranges_find(const struct owned_ranges *ranges, uint64_t address);

/* Puts the unit's folder before a relative `*path`. */
MUST_CHECK struct error *complete_path(struct line_table *table, struct unit *unit,
				       const char **path);

/* Fills in `place->inlined`. */
MUST_CHECK struct error *inlined_calls_at(struct line_table *table, struct unit *unit,
					  uint64_t address, struct source_place *place);
