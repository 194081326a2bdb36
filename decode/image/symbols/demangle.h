/* Symbol names as a programmer reads them. */
#pragma once

#include "common/error.h"

/*
 * Demangles a C++ name, without its parameters; drops a symbol version; and appends `suffix`.
 * The caller frees `*name`, which is NULL if that would change nothing.
 */
MUST_CHECK struct error *readable_name(const char *linkage_name, const char *suffix, char **name);
