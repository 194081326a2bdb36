/* Which memory an A64 instruction reads or writes. */
#pragma once

#include "common/base.h"

/*
 * The lowest address that the instruction `word` accesses, given X0 to X30 and then SP. False for
 * one that accesses none, or whose address those do not give: literal loads, SVE, copies.
 */
bool a64_access_address(uint32_t word, const uint64_t registers[32], uint64_t *address);
