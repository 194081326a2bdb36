/* Indirect functions: a resolver picks one of several targets when the program is loaded. */
#pragma once

#include "elf/functions.h"

/* Lists the resolvers among `symbols`, which are not yet settled, by address. */
MUST_CHECK struct error *ifunc_resolvers(const struct elf_functions *symbols,
					 struct elf_functions *resolvers);

/*
 * Lists, by address, each address that one resolver forms and no other, with that resolver's name.
 * Those at which a function starts are its targets. Each `end` is 0.
 */
MUST_CHECK struct error *ifunc_candidates(const struct elf_file *file,
					  const struct elf_functions *resolvers,
					  struct elf_functions *candidates);
