/*
 * An ELF file that is shown to gdb as one more library, and supplies what no real file has:
 *
 * - the names of code without an ELF file, such as a kernel's;
 * - a rule for unwinding any code that has none of its own;
 * - a function to stand for the callers that the trace does not show;
 * - a frame to stand between a handler and the code that it interrupted.
 */
#pragma once

#include "common/packer.h"
#include "decode/image/symbols.h"

/* Above all addresses of a program, and below the kernel's. */
#define COMPANION_CODE 0x0007000000000000ULL
#define UNKNOWN_CALLER (COMPANION_CODE + 4) /* as a return address */
#define INTERRUPTION (COMPANION_CODE + 12)

/* A frame by either rule has this size, and at its top the caller's PC, X29 and X30. */
#define COMPANION_FRAME_SIZE 32
#define COMPANION_PC_SLOT (-8)
#define COMPANION_FP_SLOT (-16)
#define COMPANION_LR_SLOT (-24)

struct mapping_list {
	ARRAY(const struct mapping *);
};

MUST_CHECK struct error *companion_make(struct code *code, const struct mapping_list *fileless,
					struct packer *file);
