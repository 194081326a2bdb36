/* Matches A64 encodings. */
#include "vboard/model/a64.h"

struct encoding {
	uint32_t mask, value;
};

static const struct encoding B_OR_BL = { 0x7c000000, 0x14000000 };
static const struct encoding B_COND = { 0xff000010, 0x54000000 };
static const struct encoding CBZ_OR_CBNZ = { 0x7e000000, 0x34000000 };
static const struct encoding TBZ_OR_TBNZ = { 0x7e000000, 0x36000000 };
static const struct encoding BRANCH_TO_REGISTER = { 0xfe000000, 0xd6000000 };
static const struct encoding BL = { 0xfc000000, 0x94000000 };
static const struct encoding BLR = { 0xfffffc1f, 0xd63f0000 };
static const struct encoding ERET = { 0xffffffff, 0xd69f03e0 };
static const struct encoding ISB = { 0xfffff0ff, 0xd50330df };
static const struct encoding SVC = { 0xffe0001f, 0xd4000001 };
static const struct encoding HVC = { 0xffe0001f, 0xd4000002 };
static const struct encoding SMC = { 0xffe0001f, 0xd4000003 };
static const struct encoding BRK = { 0xffe0001f, 0xd4200000 };
static const struct encoding LOAD_OR_STORE = { 0x0a000000, 0x08000000 };
static const struct encoding CACHE_OPERATION = { 0xfff8f000, 0xd5087000 };
static const struct encoding LDR_OR_STR_WORD = { 0xff800000, 0xb9000000 };
static const struct encoding LDAR_WORD = { 0xfffffc00, 0x88dffc00 };
static const struct encoding LDR_WORD = { 0xffc00000, 0xb9400000 };
static const struct encoding LDRSW = { 0xffc00000, 0xb9800000 };
static const struct encoding MSR_CONTEXTIDR_EL1 = { 0xffffffe0, 0xd518d020 };
static const struct encoding STP_X22_X23_AT_SP_256 = { 0xffffffff, 0xa9105ff6 };

#define RT_MASK 0x1fU

static bool is(uint32_t opcode, struct encoding encoding)
{
	return (opcode & encoding.mask) == encoding.value;
}

static struct instruction branch(enum instruction_kind kind, uint32_t opcode, uint64_t address,
				 int lowest_bit, int bits)
{
	int64_t words = (int64_t)((uint64_t)opcode << (64 - lowest_bit - bits)) >> (64 - bits);

	return (struct instruction){ address, address + 4 * words, kind, is(opcode, BL) };
}

struct instruction a64_decode(uint32_t opcode, uint64_t address)
{
	struct instruction other = { .address = address, .links = is(opcode, BLR) };

	if (is(opcode, B_OR_BL))
		return branch(A64_DIRECT, opcode, address, 0, 26);
	if (is(opcode, B_COND) || is(opcode, CBZ_OR_CBNZ))
		return branch(A64_CONDITIONAL, opcode, address, 5, 19);
	if (is(opcode, TBZ_OR_TBNZ))
		return branch(A64_CONDITIONAL, opcode, address, 5, 14);
	if (is(opcode, BRANCH_TO_REGISTER))
		other.kind = is(opcode, ERET) ? A64_ERET : A64_INDIRECT;
	else if (is(opcode, ISB))
		other.kind = A64_ISB;
	else if (is(opcode, SVC))
		other.kind = A64_SVC;
	else if (is(opcode, HVC) || is(opcode, SMC))
		other.kind = A64_HVC;
	return other;
}

enum exception_type a64_fault(uint32_t opcode)
{
	if (is(opcode, LOAD_OR_STORE) || is(opcode, CACHE_OPERATION))
		return EXCEPTION_DATA_FAULT;
	return is(opcode, BRK) ? EXCEPTION_INSTRUCTION_DEBUG : EXCEPTION_TRAP;
}

/* On a Cortex-A57 the kernel patches readl to LDAR at boot (erratum 832075). */
bool a64_accesses_word(uint32_t opcode, unsigned *offset)
{
	*offset = is(opcode, LDR_OR_STR_WORD) ? 4 * (opcode >> 10 & 0xfff) : 0;
	return is(opcode, LDR_OR_STR_WORD) || is(opcode, LDAR_WORD);
}

bool a64_saves_return_address(uint32_t opcode)
{
	return is(opcode, STP_X22_X23_AT_SP_256);
}

bool a64_sets_context_id(uint32_t opcode)
{
	return is(opcode, MSR_CONTEXTIDR_EL1);
}

bool a64_feeds(uint32_t opcode, uint32_t writer)
{
	return (is(opcode, LDR_WORD) || is(opcode, LDRSW)) && !((opcode ^ writer) & RT_MASK);
}
