/* The build attributes of a 32-bit Arm ELF file (Arm IHI 0045). */
#pragma once

#include "elf/file.h"

/* The cores that it was built for. */
struct elf_target {
	bool is_m_profile, is_v8;
};

struct elf_target elf_target_of(const struct elf_file *file);
