/* Tells which A64 instructions a trace unit reports with an atom. */
#pragma once

#include "decode/isa/instruction.h"

/* The last instruction of a block. */
enum ending {
	ENDING_NONE, /* no branch: an exception or a barrier follows, or the code ends */
	ENDING_JUMP,
	ENDING_INDIRECT_JUMP,
	ENDING_CALL,
	ENDING_INDIRECT_CALL,
	ENDING_RETURN,
	ENDING_EXCEPTION_RETURN,
};

enum a64_kind {
	A64_PLAIN,
	A64_BRANCH,
	A64_BARRIER, /* ISB, and TSTART: an atom, but no jump */
	A64_WAIT,    /* WFI, WFE and their timed forms: an atom on some cores */
	A64_NO_CODE, /* the top half is zero: never an instruction that completes */
};

struct a64_instruction {
	enum a64_kind kind;
	enum ending ending;
	bool conditional;
	int32_t displacement; /* of a direct branch, in bytes */
};

struct a64_instruction a64_classify(const uint8_t bytes[A64_SIZE]);

/* The instruction itself, or for a branch that Armv9.5 or later added, an older one like it. */
uint32_t a64_older(uint32_t word);

static inline bool ending_is_direct(enum ending ending)
{
	return ending == ENDING_JUMP || ending == ENDING_CALL;
}
