/* The A64 instructions that Capstone 4 lacks, and that steer the flow or are in most functions. */
#pragma once

#include "common/base.h"

/* Writes its text, if it is one of them. */
bool a64_format_newer(uint32_t word, uint64_t address, char *text, size_t room);
