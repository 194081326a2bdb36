/* What the model needs to know about an A64 instruction. */
#pragma once

#include "vboard/model/packets.h"

enum instruction_kind {
	A64_PLAIN,
	A64_SVC,
	A64_HVC, /* or SMC: a call to the firmware, which QEMU answers itself */
	/* Each of these gives an atom. */
	A64_ISB,
	A64_CONDITIONAL,
	A64_DIRECT,
	A64_INDIRECT,
	A64_ERET,
};

struct instruction {
	uint64_t address;
	uint64_t target; /* of a direct or conditional branch */
	enum instruction_kind kind;
	bool links;
};

struct instruction a64_decode(uint32_t opcode, uint64_t address);

/* The exception that this instruction raises if it does not complete. */
enum exception_type a64_fault(uint32_t opcode);

/* readl and writel: a 32-bit load or store at `offset` from a register. */
bool a64_accesses_word(uint32_t opcode, unsigned *offset);

/* Linux's exception entry saving ELR_EL1 in pt_regs; it is the first word of the pair. */
bool a64_saves_return_address(uint32_t opcode);

bool a64_sets_context_id(uint32_t opcode);

/* Whether `opcode` loads 32 bits into the register that the MSR instruction `writer` reads. */
bool a64_feeds(uint32_t opcode, uint32_t writer);
