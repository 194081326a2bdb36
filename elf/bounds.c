/* Asks the symbols, then .eh_frame, then the file's own calls. */
#include "elf/bounds.h"

#include <inttypes.h>

#include "elf/eh_frame.h"
#include "elf/functions.h"

#define A64_SIZE 4
#define BL_MASK 0xfc000000U
#define BL 0x94000000U
#define BL_OFFSET_BITS 26

struct bounds {
	uint64_t start, end;
	bool exact;
};

static void consider(struct bounds *bounds, uint64_t start, uint64_t end)
{
	if (bounds->exact)
		return;
	if (start > bounds->start)
		bounds->end = MIN(bounds->end, start);
	else if (bounds->start < end)
		*bounds = (struct bounds){ start, end, true };
}

static struct reader content_of(const struct elf_file *file, const struct elf_section *section)
{
	Elf_Data *data = elf_file_section_data(file, section);

	return data ? reader_of(data->d_buf, data->d_size, file->name, section->address)
		    : reader_of("", 0, file->name, 0);
}

static void consider_calls(struct bounds *bounds, struct reader code)
{
	while (!bounds->exact && reader_left(&code) >= A64_SIZE) {
		uint64_t here = code.offset;
		uint32_t word = read_u32(&code);
		int64_t words =
			(int64_t)((uint64_t)word << (64 - BL_OFFSET_BITS)) >> (64 - BL_OFFSET_BITS);

		if ((word & BL_MASK) == BL)
			consider(bounds, here + A64_SIZE * words, 0);
	}
}

struct error *elf_function_bounds(const struct elf_file *file, uint64_t address, uint64_t *start,
				  uint64_t *end)
{
	AUTO_FUNCTIONS struct elf_functions functions = { 0 };
	struct unwind_entries entries = { 0 };
	struct bounds bounds = { address, 0, false };

	array_for_each (segment, &file->segments)
		if (segment->executable && address - segment->address < segment->size)
			bounds.end = segment->address + segment->size;
	if (!bounds.end)
		return error_new("%s has no code at %#" PRIx64, file->name, address);
	TRY(elf_functions_read(file, &functions));
	array_for_each (function, &functions)
		if (function->sized)
			consider(&bounds, function->start, function->end);

	struct error *error =
		eh_frame_read(&entries, content_of(file, elf_file_section(file, ".eh_frame")));

	array_for_each (entry, &entries)
		consider(&bounds, entry->start, entry->end);
	array_free(&entries);
	array_for_each (section, &file->sections)
		if (section->is_code && file->machine == EM_AARCH64)
			consider_calls(&bounds, content_of(file, section));
	*start = bounds.start;
	*end = bounds.end;
	return error;
}
