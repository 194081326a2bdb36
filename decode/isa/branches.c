/* The encodings, from the Arm Architecture Reference Manual (DDI 0487, C4.1). */
#include "decode/isa/branches.h"

#define A64_RET 0xd65f03c0
#define A64_ERET 0xd69f03e0
#define A64_B_COND 0x54000000

struct encoding {
	uint32_t mask, value;
	uint8_t kind, ending;
	bool conditional;
	uint8_t immediate_shift, immediate_bits;
};

static const struct encoding encodings[] = {
	{ 0xff000000, 0x54000000, A64_BRANCH, ENDING_JUMP, true, 5, 19 },  /* B.cond, BC.cond */
	{ 0xfc000000, 0x94000000, A64_BRANCH, ENDING_CALL, false, 0, 26 }, /* BL */
	{ 0xfc000000, 0x14000000, A64_BRANCH, ENDING_JUMP, false, 0, 26 }, /* B */
	{ 0x7e000000, 0x34000000, A64_BRANCH, ENDING_JUMP, true, 5, 19 },  /* CBZ, CBNZ */
	{ 0x7e000000, 0x36000000, A64_BRANCH, ENDING_JUMP, true, 5, 14 },  /* TBZ, TBNZ */
#define INDIRECT(ending) A64_BRANCH, ending, false, 0, 0
	{ 0xfffffc1f, 0xd65f0000, INDIRECT(ENDING_RETURN) },           /* RET */
	{ 0xfffffbff, 0xd65f0bff, INDIRECT(ENDING_RETURN) },           /* RETAA, RETAB */
	{ 0xfffffc1f, 0xd63f0000, INDIRECT(ENDING_INDIRECT_CALL) },    /* BLR */
	{ 0xfffff81f, 0xd63f081f, INDIRECT(ENDING_INDIRECT_CALL) },    /* BLRAAZ, BLRABZ */
	{ 0xfffff800, 0xd73f0800, INDIRECT(ENDING_INDIRECT_CALL) },    /* BLRAA, BLRAB */
	{ 0xfffffc1f, 0xd61f0000, INDIRECT(ENDING_INDIRECT_JUMP) },    /* BR */
	{ 0xfffff81f, 0xd61f081f, INDIRECT(ENDING_INDIRECT_JUMP) },    /* BRAAZ, BRABZ */
	{ 0xfffff800, 0xd71f0800, INDIRECT(ENDING_INDIRECT_JUMP) },    /* BRAA, BRAB */
	{ 0xffffffff, 0xd69f03e0, INDIRECT(ENDING_EXCEPTION_RETURN) }, /* ERET */
	{ 0xfffffbff, 0xd69f0bff, INDIRECT(ENDING_EXCEPTION_RETURN) }, /* ERETAA, ERETAB */
#define OTHER(kind) kind, ENDING_NONE, false, 0, 0
	{ 0xfffff0ff, 0xd50330df, OTHER(A64_BARRIER) }, /* ISB */
	{ 0xffffffe0, 0xd5233060, OTHER(A64_BARRIER) }, /* TSTART */
	{ 0xffffffdf, 0xd503205f, OTHER(A64_WAIT) },    /* WFE, WFI */
	{ 0xffffffc0, 0xd5031000, OTHER(A64_WAIT) },    /* WFET, WFIT */
};

/* The branches of Armv9.5 and later, each with an older one that goes the same way. */
static const struct {
	uint32_t mask, value, older;
} recent[] = {
	{ 0xffc0001f, 0x5500001f, A64_RET },    /* RETAASPPC, RETABSPPC */
	{ 0xfffffbe0, 0xd65f0be0, A64_RET },    /* RETAASPPCR, RETABSPPCR */
	{ 0xfffffbff, 0xd6ff03e0, A64_ERET },   /* TEXIT */
	{ 0x7e000000, 0x74000000, A64_B_COND }, /* CB<cc>, CBB<cc>, CBH<cc> */
};

/* All of the above are in the group of branches and system instructions. */
#define GROUP_MASK 0x1c000000
#define GROUP_BRANCHES 0x14000000

uint32_t a64_older(uint32_t word)
{
	for (size_t i = 0; (word & GROUP_MASK) == GROUP_BRANCHES && i < COUNT_OF(recent); i++) {
		if ((word & recent[i].mask) != recent[i].value)
			continue;
		uint32_t distance = sign_extend(BITS(word, 5, 9), 9);

		return recent[i].older |
		       (recent[i].older == A64_B_COND ? BITS(distance, 0, 19) << 5 : 0);
	}
	return word;
}

struct a64_instruction a64_classify(const uint8_t bytes[A64_SIZE])
{
	uint32_t word = a64_older(instruction_at(bytes));

	if ((word & GROUP_MASK) != GROUP_BRANCHES)
		return (struct a64_instruction){ .kind = word >> 16 ? A64_PLAIN : A64_NO_CODE };
	for (const struct encoding *row = encodings; row < encodings + COUNT_OF(encodings); row++) {
		if ((word & row->mask) != row->value)
			continue;
		int32_t range = 1 << row->immediate_bits;
		int32_t words = (int32_t)(word >> row->immediate_shift & (range - 1));

		if (row->immediate_bits && words >= range / 2)
			words -= range;
		return (struct a64_instruction){ row->kind, row->ending, row->conditional,
						 words * A64_SIZE };
	}
	return (struct a64_instruction){ .kind = A64_PLAIN };
}
