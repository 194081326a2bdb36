/* Reading and writing 32-bit Arm instructions, which are little-endian whatever the data is. */
#pragma once

#include <endian.h>
#include <string.h>

#include "common/base.h"

#define A64_SIZE 4
#define A64_NOP 0xd503201fU

#define BITS(word, lowest, count) ((word) >> (lowest) & ((1U << (count)) - 1))

static inline int32_t sign_extend(uint32_t value, unsigned bits)
{
	return (int32_t)(value << (32 - bits)) >> (32 - bits);
}

static inline uint32_t instruction_at(const uint8_t *bytes)
{
	uint32_t word;

	memcpy(&word, bytes, sizeof word);
	return le32toh(word);
}

static inline void put_instruction(uint8_t *bytes, uint32_t instruction)
{
	uint32_t word = htole32(instruction);

	memcpy(bytes, &word, sizeof word);
}
