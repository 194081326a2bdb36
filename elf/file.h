/* One ELF file, 32-bit or 64-bit: what it is for, its build ID, segments and sections. */
#pragma once

#include <gelf.h>

#include "common/array.h"
#include "common/build_id.h"
#include "common/reader.h"

/* What a PT_LOAD header takes from the file. */
struct elf_segment {
	uint64_t address, offset, size;
	bool executable;
};

struct elf_section {
	const char *name; /* "" if it has none */
	GElf_Shdr header;
	/*
	 * The header's. A relocatable file has none, so there the code that stays loaded is counted
	 * from 0, in the order in which Linux lays out a module.
	 */
	uint64_t address;
	bool is_code; /* it is executable, and has an address */
};

/* A zeroed one is closed. For one thread at a time, but its fields never change. */
struct elf_file {
	Elf *elf;
	const char *name;       /* for messages; the caller's string */
	uint16_t machine, type; /* EM_AARCH64, ET_DYN */
	bool is_64bit, is_big_endian;
	struct build_id build_id;
	ARRAY(struct elf_segment) segments; /* in the file's order */
	ARRAY(struct elf_section) sections; /* by section index */
};

#define AUTO_CLOSE_ELF CLEANUP(elf_file_close)

/*
 * What is no ELF file gives an ERROR_DAMAGED. The descriptor or the bytes stay the caller's, and
 * must outlive `file`. A descriptor is read with pread and never mapped, so the file may shrink.
 */
MUST_CHECK struct error *elf_file_open(int fd, const char *name, struct elf_file *file);
MUST_CHECK struct error *elf_file_open_memory(const void *bytes, size_t size, const char *name,
					      struct elf_file *file);

void elf_file_close(struct elf_file *file);

/* Between the addresses that symbols use and file offsets. False outside every segment. */
bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset);
bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address);

/*
 * The address of the first byte of an executable mapping of `size` bytes from `offset`. A mapping
 * begins on a page boundary, which may lie before its segment, or inside another.
 */
bool elf_file_address_of_mapping(const struct elf_file *file, uint64_t offset, uint64_t size,
				 uint64_t *address);

/* The first of that name, or NULL. */
const struct elf_section *elf_file_section(const struct elf_file *file, const char *name);

/* Its content, or NULL if it has none or reaches outside the file. Accepts a NULL section. */
Elf_Data *elf_file_section_data(const struct elf_file *file, const struct elf_section *section);

/* Over the content of the first section of that name, if any. Its `offset` is an address. */
struct reader elf_file_section_reader(const struct elf_file *file, const char *name);
