/*
 * Finds the callers in a stack copy, by each file's .eh_frame. It needs no frame pointers, and it
 * stops where the tables or the copy end rather than guess.
 */
#pragma once

#include <elfutils/libdw.h>

#include "decode/stack/stack.h"
#include "elf/file.h"

struct frame_rules {
	bool is_open;
	struct elf_file elf;
	Dwarf_CFI *cfi; /* or NULL */
};

/* Zeroed, it is ready. */
struct unwinder {
	ARRAY(struct frame_rules) rules; /* by image */
};

struct callers {
	ARRAY(uint64_t) places; /* as frame.return_place, innermost first */
	bool are_all;           /* the last one's function says that nothing called it */
};

static inline bool callers_tell_anything(const struct callers *callers)
{
	return callers->places.count || callers->are_all;
}

struct registers {
	uint64_t values[REGISTER_COUNT];
	uint64_t known; /* a bit for each */
};

/* Those of its .eh_frame, or NULL. */
MUST_CHECK struct error *unwinder_rules(struct unwinder *unwinder, struct code *code,
					const struct image *image, Dwarf_CFI **cfi);

/* Adds to `callers`. */
MUST_CHECK struct error *unwinder_find_callers(struct unwinder *unwinder,
					       struct functions *functions,
					       const struct thread *thread,
					       const struct stack_copy *copy,
					       struct callers *callers);

void unwinder_free(struct unwinder *unwinder);
