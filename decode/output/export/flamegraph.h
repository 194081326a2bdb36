/* The flame graph of a difference. That of one recording is an export. */
#pragma once

#include "decode/profile/difference.h"

/* Its frames are coloured by how their instructions changed. `path` says whether it is a web page.
 */
MUST_CHECK struct error *write_differential_flamegraph(FILE *out, const char *path,
						       const struct stack_difference *difference,
						       const char *title, bool is_complete);
