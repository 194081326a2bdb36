/*
 * The registers and the stack of a thread that is stopped. A trace has neither, but it does have
 * the calls. So SP, and X29 where a frame needs it, are made up, along with the slots in which gdb
 * will look for each return address. All else is unavailable, except at a crash that has a stack
 * copy.
 */
#pragma once

#include "decode/debug/rules.h"

struct laid_frame {
	const struct function *function; /* NULL for one of the companion's */
	uint64_t pc, return_address;
	uint64_t address; /* DWARF's canonical frame address; 0 until it is known */
	struct frame_rule rule;
};

/* Zeroed, it has not been laid out. */
struct frames {
	ARRAY(struct laid_frame) list; /* outermost first */
	struct registers registers;
	struct map slots;           /* by address */
	struct thread_state *state; /* at a crash; else NULL */
	uint64_t true_end;          /* its stack lies as gdb will expect it, up to here */
};

/* Where a thread is. `copy` is NULL unless that is at its crash. */
struct stopped_thread {
	const struct step *step;
	uint64_t pc;
	const struct stack_copy *copy;
};

/* A frame that was there the last time keeps its address, as gdb tells frames apart by that. */
MUST_CHECK struct error *frames_lay_out(struct frames *frames, const struct program *program,
					struct unwinder *unwinder,
					const struct stopped_thread *stopped);

/* How many bytes from `address` on are known, which it puts in `bytes`. */
size_t frames_read(const struct frames *frames, uint64_t address, uint8_t *bytes, size_t size);

void frames_free(struct frames *frames);
