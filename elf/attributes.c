/* Walks .ARM.attributes: vendors' subsections, each with lists of tags and values. */
#include "elf/attributes.h"

#include "common/reader.h"

#define FORMAT_VERSION 'A'
#define ARCH_V8 14

enum tag {
	TAG_FILE = 1,
	TAG_CPU_RAW_NAME = 4,
	TAG_CPU_NAME = 5,
	TAG_CPU_ARCH = 6,
	TAG_CPU_ARCH_PROFILE = 7,
	TAG_COMPATIBILITY = 32, /* a number and a string; after it, odd tags have strings */
};

static struct elf_target read_tags(struct reader list)
{
	struct elf_target target = { 0 };

	while (reader_left(&list) && !list.overrun) {
		uint64_t tag = read_uleb(&list);
		bool is_string = tag == TAG_CPU_RAW_NAME || tag == TAG_CPU_NAME ||
				 (tag > TAG_COMPATIBILITY && tag % 2);
		uint64_t value = is_string ? 0 : read_uleb(&list);

		if (is_string || tag == TAG_COMPATIBILITY)
			read_string(&list);
		target.is_m_profile |= tag == TAG_CPU_ARCH_PROFILE && value == 'M';
		target.is_v8 |= tag == TAG_CPU_ARCH && value >= ARCH_V8;
	}
	return target;
}

struct elf_target elf_target_of(const struct elf_file *file)
{
	Elf_Data *data = elf_file_section_data(file, elf_file_section(file, ".ARM.attributes"));
	const struct elf_target unknown = { 0 };

	if (file->machine != EM_ARM || !data)
		return unknown;
	struct reader all = reader_of(data->d_buf, data->d_size, file->name, 0);

	if (read_u8(&all) != FORMAT_VERSION)
		return unknown;
	/* Each size counts itself, and a list's its tag too. */
	while (reader_left(&all) && !all.overrun) {
		struct reader vendor = read_part(&all, read_u32(&all) - sizeof(uint32_t));

		if (strcmp(read_string(&vendor), "aeabi") == 0 && read_u8(&vendor) == TAG_FILE)
			return read_tags(
				read_part(&vendor, read_u32(&vendor) - 1 - sizeof(uint32_t)));
	}
	return unknown;
}
