/* The little of A32 and T32 that the flow needs beside OpenCSD. */
#pragma once

#include "decode/isa/instruction.h"

#define T16_SIZE 2
#define T32_SIZE 4

/* By its first halfword. */
static inline unsigned thumb_size(const uint8_t bytes[T16_SIZE])
{
	return bytes[1] < 0xe8 ? T16_SIZE : T32_SIZE;
}

/* Where the direct branch at `address` goes. */
uint32_t a32_target(const uint8_t *bytes, uint32_t address);
uint32_t thumb_target(const uint8_t *bytes, uint32_t address);

/* Replaces a branch that Armv8.1-M added with an older one that goes the same way. */
void thumb_make_older(uint8_t bytes[T32_SIZE]);
