/* A kernel module's code, made from its .ko file. */
#pragma once

#include "decode/image/state.h"

uint64_t module_text_size(const struct elf_file *module);

/* Sets the `text` of an image whose file was found. Without kallsyms, load the kernel first. */
MUST_CHECK struct error *module_link(struct code *code, struct image_entry *image);
