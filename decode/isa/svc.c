/* Matches a few A64 encodings, from the Arm Architecture Reference Manual, chapter C4. */
#include "decode/isa/svc.h"

#include "decode/isa/instruction.h"

#define IS_SVC(word) (((word)&0xffe0001f) == 0xd4000001)
#define IS_MOVZ_X8(word) (((word)&0x7fe0001f) == 0x52800008) /* or W8 */
#define IS_BRANCH_OR_SYSTEM(word) (((word)&0x1c000000) == 0x14000000)
#define LOADS_PAIR_SECOND_X8(word) (((word)&0x3a407c00) == 0x28402000)
#define MAY_WRITE_X8(word) (((word)&0x1f) == 8)
#define MOVZ_VALUE(word) ((word) >> 5 & 0xffff)

int svc_number(const uint8_t *code, uint64_t end, uint32_t reach)
{
	if (end < A64_SIZE || !IS_SVC(instruction_at(code + end - A64_SIZE)))
		return NO_SYSCALL;
	for (uint64_t back = 2; back <= MIN(reach, end / A64_SIZE); back++) {
		uint32_t word = instruction_at(code + end - back * A64_SIZE);

		if (IS_MOVZ_X8(word))
			return MOVZ_VALUE(word);
		if (!word || IS_BRANCH_OR_SYSTEM(word) || MAY_WRITE_X8(word) ||
		    LOADS_PAIR_SECOND_X8(word))
			break;
	}
	return UNKNOWN_SYSCALL;
}
