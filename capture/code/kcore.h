/* /proc/kcore: the kernel's memory as an ELF core file. */
#pragma once

#include <elf.h>

#include "common/array.h"
#include "common/error.h"

#define KCORE "/proc/kcore"

/* It is open if it has segments; a zeroed one is closed. */
struct kcore {
	int fd;
	ARRAY(Elf64_Phdr) segments;
};

MUST_CHECK struct error *kcore_open(struct kcore *kcore);

/* Where in the file those addresses are. False if it does not show them all. */
bool kcore_offset_of(const struct kcore *kcore, uint64_t address, uint64_t size, uint64_t *offset);

/* The same for physical addresses. Linux 4.9 shows none. */
bool kcore_offset_of_physical(const struct kcore *kcore, uint64_t address, uint64_t size,
			      uint64_t *offset);

void kcore_close(struct kcore *kcore);
