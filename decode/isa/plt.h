/* The stubs through which a file calls other files and indirect functions. */
#pragma once

#include "elf/functions.h"

/* The name of what is in a PLT but leads to no known function, such as the lazy-binding header. */
#define PLT_NAME ".plt"

/*
 * Lists the stubs by address, each named after its target. `symbols` are the file's, not yet
 * settled, among which the indirect functions are found.
 */
MUST_CHECK struct error *plt_read(const struct elf_file *file, const struct elf_functions *symbols,
				  struct elf_functions *stubs);
