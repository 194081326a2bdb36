/* The kernel's image: from live text and kallsyms, or from vmlinux. */
#pragma once

#include "decode/image/state.h"

/* Whether it is the kernel's own mapping, and not a module's or a process's. */
bool kernel_record_is_main(const struct mapping_record *record);

void kernel_take_anchor(struct kernel *kernel, const struct mapping_record *record);

/* Sets the image's slide, or leaves it 0 and clears the anchor's address. */
MUST_CHECK struct error *kernel_find_slide(struct code *code, const struct binary *vmlinux);

MUST_CHECK struct error *kernel_load(struct code *code, struct image_entry *image);
void kernel_free(struct kernel *kernel);

/* Fills kernel.symbols from the recording's kallsyms, once. They have no ends yet. */
MUST_CHECK struct error *kallsyms_read(struct code *code);

/* Appends the functions of those parts of the image that its ELF file, if any, does not name. */
MUST_CHECK struct error *kallsyms_functions(struct code *code, const struct image_entry *image,
					    struct elf_functions *functions);
