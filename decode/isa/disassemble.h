/* Arm instructions as text. A disassembler is for one thread at a time. */
#pragma once

#include "common/error.h"

enum instruction_set {
	INSTRUCTIONS_A64,
	INSTRUCTIONS_A32,
	INSTRUCTIONS_T32,
	INSTRUCTIONS_T32_M, /* Thumb on a Cortex-M, whose system registers differ */
	INSTRUCTION_SET_COUNT,
};

struct instruction {
	uint32_t size;     /* in bytes; 0 if too few were given */
	uint32_t encoding; /* of a 32-bit Thumb instruction, the first halfword is the upper */
	char text[200];    /* "bl #0x400100"; ".inst 0x..." for one that Capstone does not know */
};

struct disassembler;

MUST_CHECK struct error *disassembler_open(struct disassembler **disassembler);

/* Accepts NULL. */
void disassembler_close(struct disassembler *disassembler);

/*
 * The instruction that begins `bytes`, of which `size` can be read, and runs at `address`.
 * Thumb instructions get the condition of an IT instruction if they are asked for in order after
 * it.
 */
MUST_CHECK struct error *disassemble(struct disassembler *disassembler, enum instruction_set set,
				     const uint8_t *bytes, size_t size, uint64_t address,
				     struct instruction *instruction);

/* Its size alone: 0 if `size` bytes do not hold it. */
uint32_t instruction_size(enum instruction_set set, const uint8_t *bytes, size_t size);
