/* What the A64 instructions around a place say about calls, frames and system calls. */
#pragma once

#include "decode/isa/instruction.h"
#include "decode/isa/svc.h"
#include "decode/stack/functions.h"

/* Whether `place` holds BR X30: a return in all but name, as in longjmp. */
bool jumps_to_link_register(const struct functions *functions, uint64_t place);

/* Whether `place` holds a branch to itself. A call just before one is never meant to return. */
bool is_dead_end(const struct functions *functions, uint64_t place);

/* Whether a call comes just before `place`, so that it can be returned to. */
bool follows_call(const struct functions *functions, uint64_t place);

/* Whether the call just before `place` is a direct one to `function`. */
bool follows_call_to(const struct functions *functions, uint64_t place,
		     const struct function *function);

/* Whether `function`, whose start is known, points X29 at a frame record before `place`. */
bool has_frame_record(const struct functions *functions, const struct function *function,
		      uint64_t place);

/*
 * The number of the system call just before `place`, if a constant is moved into X8 within the
 * `reach` instructions that lead there. Else UNKNOWN_SYSCALL.
 */
int syscall_before(const struct functions *functions, uint64_t place, uint32_t reach);
