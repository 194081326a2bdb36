/* The functions of generated code. */
#pragma once

#include "decode/image/state.h"

/* Appends those of an image with ORIGIN_GENERATED. The caller holds the lock. */
MUST_CHECK struct error *generated_functions(struct code *code, const struct image_entry *image,
					     struct elf_functions *functions);
