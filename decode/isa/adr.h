/* The A64 instructions that form an address from their own. */
#pragma once

#include "common/base.h"

#define A64_ADR 0x10000000U
#define A64_ADRP 0x90000000U
#define A64_ADR_MASK 0x9f000000U
#define A64_PAGE_BITS 12

/* Of ADR or ADRP, with its sign extended. */
static inline uint64_t a64_adr_immediate(uint32_t instruction)
{
	const uint64_t sign = 1 << 20;

	return (((instruction >> 5 & 0x7ffff) << 2 | (instruction >> 29 & 3)) ^ sign) - sign;
}

static inline uint64_t a64_adrp_page(uint32_t adrp, uint64_t address)
{
	return ((address >> A64_PAGE_BITS) + a64_adr_immediate(adrp)) << A64_PAGE_BITS;
}
