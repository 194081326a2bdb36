/* Matches a few A64 encodings, from the Arm Architecture Reference Manual, chapter C4. */
#include "decode/stack/idioms.h"

struct encoding {
	uint32_t mask, value;
};

static const struct encoding BL = { 0xfc000000, 0x94000000 };
static const struct encoding BLR_ANY = { 0xfeff0000, 0xd63f0000 }; /* BLRAA and the like too */
static const struct encoding BR_X30 = { 0xffffffff, 0xd61f03c0 };
static const struct encoding B_SELF = { 0xffffffff, 0x14000000 };
static const struct encoding ADD_X29_SP = { 0xffc003ff, 0x910003fd };

#define UNDEFINED_INSTRUCTION 0
#define BL_DISTANCE(word) ((int64_t)(int32_t)((word) << 6) / 16)
#define MAX_PROLOGUE_SIZE 1024

static bool is(uint32_t word, struct encoding encoding)
{
	return (word & encoding.mask) == encoding.value;
}

/* The instruction `back` bytes before `place`. */
static uint32_t word_before(const struct functions *functions, uint64_t place, uint64_t back)
{
	if (place == NOWHERE || (uint32_t)place < back)
		return UNDEFINED_INSTRUCTION;
	const struct region *region = place_region(functions, place);
	uint64_t offset = (uint32_t)place - back;

	if (!region->bytes || offset + A64_SIZE > region->size)
		return UNDEFINED_INSTRUCTION;
	return instruction_at(region->bytes + offset);
}

bool jumps_to_link_register(const struct functions *functions, uint64_t place)
{
	return is(word_before(functions, place, 0), BR_X30);
}

bool is_dead_end(const struct functions *functions, uint64_t place)
{
	return place < NOWHERE && is(word_before(functions, place, 0), B_SELF);
}

bool follows_call(const struct functions *functions, uint64_t place)
{
	uint32_t word = word_before(functions, place, A64_SIZE);

	return is(word, BL) || is(word, BLR_ANY);
}

bool follows_call_to(const struct functions *functions, uint64_t place,
		     const struct function *function)
{
	uint32_t word = word_before(functions, place, A64_SIZE);

	return is(word, BL) && place_region(functions, place)->image == function->image &&
	       place_address(functions, place) - A64_SIZE + BL_DISTANCE(word) == function->address;
}

bool has_frame_record(const struct functions *functions, const struct function *function,
		      uint64_t place)
{
	uint64_t run = place_address(functions, place) - function->address;

	for (uint64_t offset = 0; offset < MIN(run, MAX_PROLOGUE_SIZE); offset += A64_SIZE)
		if (is(word_before(functions, place, run - offset), ADD_X29_SP))
			return true;
	return false;
}

int syscall_before(const struct functions *functions, uint64_t place, uint32_t reach)
{
	if (word_before(functions, place, A64_SIZE) == UNDEFINED_INSTRUCTION)
		return UNKNOWN_SYSCALL;
	int number = svc_number(place_region(functions, place)->bytes, (uint32_t)place, reach);

	return MAX(number, UNKNOWN_SYSCALL);
}
