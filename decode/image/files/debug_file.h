/* Symbols and DWARF that were split from a binary. The caller holds the lock. */
#pragma once

#include "decode/image/catalog.h"

/* Each gives NULL in `*file` when there is none. */

/* The separate debug file of an image that is an ELF file, by build ID or .gnu_debuglink. */
MUST_CHECK struct error *debug_file_of(struct code *code, struct image_entry *image,
				       const struct binary **file);

/* The compressed symbol table in .gnu_debugdata. */
MUST_CHECK struct error *mini_debug_file_of(struct code *code, const struct binary *binary,
					    const struct binary **file);

/* The file into which dwz moved the DWARF that `binary` shares with others. */
MUST_CHECK struct error *shared_debug_file_of(struct code *code, const struct binary *binary,
					      const struct binary **file);

bool binary_has_dwarf(const struct binary *binary);
