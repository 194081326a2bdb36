/* The kernel and its modules: from live text and kallsyms, or from vmlinux and .ko files. */
#pragma once

#include "decode/image/catalog.h"
#include "elf/functions.h"

struct kernel {
	struct image_entry *image; /* NULL if the recording does not trace it */
	/* A symbol whose address at run time is known, which tells how far KASLR moved it. */
	const char *anchor;
	uint64_t anchor_address;
	char *kallsyms;               /* a copy, which the names below point into */
	struct elf_functions symbols; /* by address */
	struct elf_functions exports; /* what a module may call, by name */
	bool has_listed_exports;
};

/* Whether it is the kernel's own mapping, and not a module's or a process's. */
bool kernel_record_is_main(const struct mapping_record *record);

MUST_CHECK struct error *kernel_place(struct code *code, mapping_tree *tree);
MUST_CHECK struct error *kernel_load(struct code *code, struct image_entry *image);
void kernel_free(struct kernel *kernel);

/* Fills kernel.symbols from the recording's kallsyms, once. They have no ends yet. */
MUST_CHECK struct error *kallsyms_read(struct code *code);

/* Appends the functions of those parts of the image that its ELF file, if any, does not name. */
MUST_CHECK struct error *kallsyms_functions(struct code *code, const struct image_entry *image,
					    struct elf_functions *functions);

MUST_CHECK struct error *module_load(struct code *code, struct image_entry *image);
uint64_t module_text_size(const struct elf_file *module);
