/*
 * Builds little-endian file bytes in memory. Lack of memory is remembered, so a caller packs a
 * whole structure and then calls packer_check() once. A zeroed packer is empty.
 */
#pragma once

#include "common/error.h"

struct packer {
	uint8_t *bytes;
	size_t size, capacity;
	bool failed;
};

#define AUTO_PACKER CLEANUP(packer_free)
void packer_free(struct packer *packer);

/* Adds `size` bytes for the caller to fill. NULL when memory is short. */
void *pack_room(struct packer *packer, size_t size);

void pack_bytes(struct packer *packer, const void *bytes, size_t size);
void pack_zeros(struct packer *packer, size_t size);
void pack_u8(struct packer *packer, uint8_t value);
void pack_u16(struct packer *packer, uint16_t value);
void pack_u32(struct packer *packer, uint32_t value);
void pack_u64(struct packer *packer, uint64_t value);

/* With its NUL. */
void pack_string(struct packer *packer, const char *text);

/* Zeros up to the next multiple of `alignment`. */
void pack_padding(struct packer *packer, size_t alignment);

MUST_CHECK struct error *packer_check(const struct packer *packer);
