/* The addressing modes of "Loads and Stores" in the Arm Architecture Reference Manual, chapter C4.
 */
#include "decode/isa/access.h"

#define ZERO_REGISTER 31

enum mode {
	MODE_BASE,            /* [Xn], with any post-index */
	MODE_UNSCALED,        /* [Xn, #imm9] */
	MODE_SCALED,          /* [Xn, #imm12 * size] */
	MODE_REGISTER,        /* [Xn, Rm, extend] */
	MODE_PAIR,            /* [Xn, #imm7 * size] */
	MODE_CACHE_OPERATION, /* DC and IC, whose address is in Xt */
};

/* The first that matches counts. */
static const struct {
	uint32_t mask, value;
	enum mode mode;
} classes[] = {
	{ 0x3f000000, 0x08000000, MODE_BASE },     /* exclusive, ordered, compare and swap */
	{ 0xbe000000, 0x0c000000, MODE_BASE },     /* SIMD structures */
	{ 0x3b800000, 0x28800000, MODE_BASE },     /* pair, post-index */
	{ 0x3a000000, 0x28000000, MODE_PAIR },     /* pair, the other forms */
	{ 0x3b200c00, 0x38000400, MODE_BASE },     /* post-index */
	{ 0x3b200000, 0x38000000, MODE_UNSCALED }, /* unscaled, unprivileged, pre-index */
	{ 0x3f200c00, 0x19000000, MODE_UNSCALED }, /* LDAPUR, STLUR */
	{ 0x3b200c00, 0x38200000, MODE_BASE },     /* atomic */
	{ 0x3b200c00, 0x38200800, MODE_REGISTER },
	{ 0x3b000000, 0x39000000, MODE_SCALED },
	{ 0xfffff000, 0xd50b7000, MODE_CACHE_OPERATION },
};

static uint32_t field(uint32_t word, int low, int width)
{
	return word >> low & ((1U << width) - 1);
}

static uint64_t signed_field(uint32_t word, int low, int width)
{
	uint64_t sign = 1ULL << (width - 1);

	return (field(word, low, width) ^ sign) - sign;
}

static bool is_vector(uint32_t word)
{
	return field(word, 26, 1);
}

/* The logarithm of the size of one register's access. */
static uint32_t single_scale(uint32_t word)
{
	return is_vector(word) && field(word, 23, 1) ? 4 : field(word, 30, 2);
}

static uint32_t pair_scale(uint32_t word)
{
	return 2 + (is_vector(word) ? field(word, 30, 2) : field(word, 31, 1));
}

static uint64_t value_or_zero(const uint64_t *registers, uint32_t number)
{
	return number == ZERO_REGISTER ? 0 : registers[number];
}

static uint64_t register_offset(uint32_t word, const uint64_t *registers)
{
	uint64_t value = value_or_zero(registers, field(word, 16, 5));
	bool is_wide = field(word, 13, 1), is_signed = field(word, 15, 1);

	if (!is_wide)
		value = is_signed ? (uint64_t)(int32_t)value : (uint32_t)value;
	return value << (field(word, 12, 1) ? single_scale(word) : 0);
}

static uint64_t address_by(enum mode mode, uint32_t word, const uint64_t *registers)
{
	uint64_t base = registers[field(word, 5, 5)];

	switch (mode) {
	case MODE_UNSCALED:
		return base + signed_field(word, 12, 9);
	case MODE_SCALED:
		return base + ((uint64_t)field(word, 10, 12) << single_scale(word));
	case MODE_REGISTER:
		return base + register_offset(word, registers);
	case MODE_PAIR:
		return base + (signed_field(word, 15, 7) << pair_scale(word));
	case MODE_CACHE_OPERATION:
		return value_or_zero(registers, field(word, 0, 5));
	default:
		return base;
	}
}

bool a64_access_address(uint32_t word, const uint64_t registers[32], uint64_t *address)
{
	for (size_t i = 0; i < COUNT_OF(classes); i++) {
		if ((word & classes[i].mask) == classes[i].value) {
			*address = address_by(classes[i].mode, word, registers);
			return true;
		}
	}
	return false;
}
