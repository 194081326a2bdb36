/* The encodings, from the Arm Architecture Reference Manuals (DDI 0487, F5; DDI 0553, C2). */
#include "decode/isa/aarch32.h"

#define A32_PC_AHEAD 8
#define THUMB_PC_AHEAD 4
#define T32_BEQ 0xf0008000
#define T32_POP_PC 0xf85dfb04

/* The first halfword is the upper one. */
static uint32_t swap_halves(uint32_t word)
{
	return word << 16 | word >> 16;
}

uint32_t a32_target(const uint8_t *bytes, uint32_t address)
{
	uint32_t word = instruction_at(bytes);
	uint32_t half = word >> 28 == 0xf ? BITS(word, 24, 1) : 0; /* BLX */

	return address + A32_PC_AHEAD + sign_extend(BITS(word, 0, 24) << 2 | half << 1, 26);
}

static int32_t t16_displacement(uint32_t half)
{
	if (half >> 12 == 0xb) /* CBZ, CBNZ */
		return (int32_t)(BITS(half, 9, 1) << 6 | BITS(half, 3, 5) << 1);
	return half >> 12 == 0xd ? sign_extend(BITS(half, 0, 8) << 1, 9)
				 : sign_extend(BITS(half, 0, 11) << 1, 12);
}

uint32_t thumb_target(const uint8_t *bytes, uint32_t address)
{
	uint32_t pc = address + THUMB_PC_AHEAD;

	if (thumb_size(bytes) == T16_SIZE)
		return pc + t16_displacement(bytes[1] << 8 | bytes[0]);
	uint32_t word = swap_halves(instruction_at(bytes)), low = BITS(word, 0, 11) << 1;
	uint32_t sign = BITS(word, 26, 1), j1 = BITS(word, 13, 1), j2 = BITS(word, 11, 1);

	if (!(word & 0x5000)) /* B<cond> */
		return pc +
		       sign_extend(sign << 20 | j2 << 19 | j1 << 18 | BITS(word, 16, 6) << 12 | low,
				   21);
	if (!(word & 0x1000)) /* BLX goes to A32 code */
		pc &= ~3U;
	return pc + sign_extend(sign << 24 | (j1 == sign) << 23 | (j2 == sign) << 22 |
					BITS(word, 16, 10) << 12 | low,
				25);
}

static uint32_t conditional_branch(uint32_t displacement)
{
	return T32_BEQ | BITS(displacement, 20, 1) << 26 | BITS(displacement, 12, 6) << 16 |
	       BITS(displacement, 18, 1) << 13 | BITS(displacement, 19, 1) << 11 |
	       BITS(displacement, 1, 11);
}

void thumb_make_older(uint8_t bytes[T32_SIZE])
{
	uint32_t word = swap_halves(instruction_at(bytes));
	uint32_t distance = BITS(word, 1, 10) << 2 | BITS(word, 11, 1) << 1;

	if ((word & 0xffcff001) == 0xf00fc001) /* LE, LETP */
		word = conditional_branch(-distance);
	else if ((word & 0xff80f001) == 0xf000c001) /* WLS, WLSTP */
		word = conditional_branch(distance);
	else if ((word & 0xfff00ff0) == 0xfb500f10) /* BXAUT */
		word = T32_POP_PC;
	put_instruction(bytes, swap_halves(word));
}
