/* What a fatal signal was, and which address caused it. */
#pragma once

#include "decode/image/code.h"

struct crash {
	const struct fatal_signal *signal;
	const struct thread *thread;   /* its process's leader, if no more is known; or NULL */
	const char *name;              /* "SIGSEGV" */
	const char *cause;             /* "no memory is mapped there"; or NULL */
	const struct stack_copy *copy; /* or NULL */
	const struct mapping *mapping; /* that holds the copy's PC; or NULL */
	bool has_address;
	uint64_t address; /* that the instruction accessed; or its own, if it could not run */
};

MUST_CHECK struct error *crash_describe(const struct recording *recording, struct code *code,
					const struct fatal_signal *signal, struct crash *crash);
