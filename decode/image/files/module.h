/* A kernel module's code, made from its .ko file. */
#pragma once

#include "decode/image/state.h"

/* From the module's start to the end of the code that can be placed. */
uint64_t module_text_size(const struct binary *module);

/* Sets the `text`, from the module's start on, and the `slide` of an image whose file was found.
 * Without kallsyms, load the kernel first. */
MUST_CHECK struct error *module_link(struct code *code, struct image_entry *image);
