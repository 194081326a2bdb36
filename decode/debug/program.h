/* The code of the process that is being debugged, as a debugger is shown it: files, and memory. */
#pragma once

#include "common/packer.h"
#include "decode/debug/steps.h"
#include "elf/file.h"

/* An ELF file that is mapped. The last is the companion: see companion.h. */
struct object {
	const struct image *image; /* NULL for the companion */
	char *name;                /* an absolute path, which does not act on a terminal */
	struct image_file file;
	struct elf_file elf;
	uint64_t bias; /* an address less the file's own */
};

/* Set `code`, and zero the rest. */
struct program {
	struct code *code;
	const struct space *space;
	ARRAY(struct object) objects; /* the executable is first */
	struct map mappings;          /* by region */
	struct packer companion;
};

/* How the code that ran in a range stands to the program's. */
enum code_change {
	CODE_SAME, /* or only generated code differs */
	CODE_OTHER_LIBRARIES,
	CODE_OTHER_PROGRAM,
};

MUST_CHECK struct error *program_compare(const struct program *program, const struct step *range,
					 enum code_change *change);

/* Makes it the code that the thread had at that step, unless it is. */
MUST_CHECK struct error *program_follow(struct program *program, const struct step *step);

/* The object whose code is at `address`, or NULL. */
const struct object *program_object_at(const struct program *program, uint64_t address);

/* UNKNOWN_ADDRESS if the place is not mapped. */
uint64_t program_address_of(const struct program *program, uint64_t place);

/* Sets `*bytes` to the code or read-only data from `address` on, which may be none. */
MUST_CHECK struct error *program_read(const struct program *program, uint64_t address,
				      struct reader *bytes);

/* An object by its name, or an object's debug file by a path at which gdb looks; else of size 0. */
struct image_file program_file(const struct program *program, const char *path);

void program_free(struct program *program);
