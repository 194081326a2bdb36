/* Finds the mapping that each page fault touched, and the stack that made it. */
#pragma once

#include "decode/walk/walk.h"

struct fault_mapping {
	const char *name; /* a path, "[anon]", "[heap]"...; NULL if nothing tells */
	uint64_t size;    /* as it was made; 0 if nothing tells */
	uint32_t stack;   /* of the system call that made it, or NO_STACK */
};

/* An event of a walk, kept until its end. */
struct placed_event {
	const struct kernel_event *event;
	const struct thread *thread;
	uint32_t stack;
};

/* Whether it is a system call that changes the mappings. */
bool changes_mappings(const struct kernel_event *event);

/* `events` are faults and such calls, in any order. Visits the faults, by time. */
MUST_CHECK struct error *
locate_faults(const struct recording *recording, const struct placed_event *events, size_t count,
	      struct error *(*visit)(void *context, const struct placed_event *fault,
				     const struct fault_mapping *),
	      void *context);
