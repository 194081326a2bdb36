/* The bounds of a function that may have no name. */
#pragma once

#include "elf/file.h"

/*
 * Those of the function that holds `address`, by the symbols or else by .eh_frame. If neither has
 * it, it is taken to start there, and to end where the next is known or called to start.
 */
MUST_CHECK struct error *elf_function_bounds(const struct elf_file *file, uint64_t address,
					     uint64_t *start, uint64_t *end);
