/* What to tell someone who names a function that did not run. */
#pragma once

#include "decode/stack/tree.h"

/* The error, with the names in `tree` that come nearest to `name`. */
ERROR_MAKER struct error *error_no_function(const struct call_tree *tree, const char *name);
