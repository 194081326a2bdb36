/* People give such a file the address 0, its load address, or that of its code. */
#include "decode/input/snapshot/elf_dump.h"

#include <inttypes.h>

#include "elf/file.h"

#define SMALLEST_PAGE (4 * KIB)

/* Memory that holds a loaded program starts with its header too, but lacks its sections. */
static bool is_program(const struct elf_file *elf)
{
	array_for_each (section, &elf->sections)
		if (section->is_code && *section->name)
			return elf->segments.count > 0;
	return false;
}

/* How far the program lies from where it was linked. False if the address is that of its bytes. */
static bool find_bias(const struct elf_file *elf, uint64_t address, bool is_placed, uint64_t *bias)
{
	uint64_t lowest = UINT64_MAX, end = 0;

	array_for_each (segment, &elf->segments) {
		if (segment->executable && address + segment->offset == segment->address)
			return false;
		lowest = MIN(lowest, segment->address / SMALLEST_PAGE * SMALLEST_PAGE);
		end = MAX(end, segment->address + segment->size);
	}
	*bias = !address || (lowest && address >= lowest && address < end) ? 0 : address - lowest;
	return !*bias || !is_placed;
}

struct error *add_whole_file(struct stored_code dump, bool is_placed, dump_list *dumps,
			     struct notes *notes)
{
	AUTO_CLOSE_ELF struct elf_file elf = { 0 };
	struct error *error = elf_file_open(dump.fd, dump.name, &elf);
	uint64_t bias;

	if (error && error->kind != ERROR_DAMAGED)
		return error;
	error_free(error);
	if (!is_program(&elf) || !find_bias(&elf, dump.address, is_placed, &bias)) {
		TRY_ALLOC(array_push(dumps, dump));
		return NULL;
	}
	array_for_each (segment, &elf.segments) {
		struct stored_code part = dump;

		if (!segment->executable || segment->offset >= dump.size)
			continue;
		part.address = segment->address + bias;
		part.offset = segment->offset;
		part.size = MIN(segment->size, dump.size - segment->offset);
		part.size = MIN(part.size, UINT64_MAX - part.address);
		TRY_ALLOC(array_push(dumps, part));
	}
	if (!bias)
		return notes_add(notes,
				 "the memory dump %s is an ELF file; its code is placed as linked",
				 dump.name);
	return notes_add(notes,
			 "the memory dump %s is an ELF file; it is taken to be loaded at %#" PRIx64,
			 dump.name, dump.address);
}
