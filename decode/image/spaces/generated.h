/* Gives each copy of generated code its image. */
#pragma once

#include "decode/image/state.h"

/* `tree` is what its process, whose leader is `process`, had until then. */
MUST_CHECK struct error *generated_placement(struct code *code, const struct generated_copy *copy,
					     const struct thread *process, range_tree tree,
					     struct placement *placement);
