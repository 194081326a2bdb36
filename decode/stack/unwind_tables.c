/* Reads the call-site tables of the Itanium C++ ABI, which libdw does not offer. */
#include "decode/stack/unwind_tables.h"

#include <dwarf.h>

#include "common/partition.h"
#include "common/reader.h"

struct error *unwind_table_read(struct unwind_table *table, struct code *code,
				const struct image *image)
{
	if (table->is_read)
		return NULL;
	struct image_file file = image_file(code, image);
	AUTO_CLOSE_ELF struct elf_file elf = { 0 };

	table->is_read = true;
	if (!file.size || image->is_kernel)
		return NULL;
	TRY(elf_file_open_memory(file.bytes, file.size, image->name, &elf));
	if (!elf.is_64bit || elf.is_big_endian || elf.type == ET_REL)
		return NULL;
	struct reader exceptions = elf_file_section_reader(&elf, ".gcc_except_table");

	table->exceptions = (struct image_file){ exceptions.next, reader_left(&exceptions) };
	table->exceptions_address = exceptions.offset;
	TRY(eh_frame_read(&table->entries, elf_file_section_reader(&elf, ".eh_frame")));
	return NULL;
}

void unwind_table_free(struct unwind_table *table)
{
	array_free(&table->entries);
}

const struct unwind_entry *unwind_entry_at(const struct unwind_table *table, uint64_t address,
					   uint64_t *until)
{
	const struct unwind_entry *entries = table->entries.items;
	size_t next = PARTITION_POINT(i, table->entries.count, entries[i].start <= address);

	if (next < table->entries.count)
		*until = MIN(*until, entries[next].start);
	if (!next || entries[next - 1].end <= address)
		return NULL;
	*until = MIN(*until, entries[next - 1].end);
	return &entries[next - 1];
}

uint64_t landing_pad_of(const struct unwind_table *table, uint64_t address)
{
	uint64_t until = UINT64_MAX;
	const struct unwind_entry *entry = unwind_entry_at(table, address, &until);

	if (!entry || !entry->call_sites)
		return 0;
	struct reader header = reader_of(table->exceptions.bytes, table->exceptions.size, "",
					 table->exceptions_address);

	read_bytes(&header, entry->call_sites - header.offset);
	uint8_t encoding = read_u8(&header);
	uint64_t pads = encoding == DW_EH_PE_omit ? entry->start : read_encoded(&header, encoding);

	if (read_u8(&header) != DW_EH_PE_omit)
		read_uleb(&header); /* where the types are */
	encoding = read_u8(&header);
	for (struct reader sites = read_part(&header, read_uleb(&header)); reader_left(&sites);) {
		uint64_t start = read_encoded(&sites, encoding),
			 size = read_encoded(&sites, encoding);
		uint64_t pad = read_encoded(&sites, encoding);

		read_uleb(&sites); /* the action */
		if (sites.overrun || header.overrun)
			break;
		if (address - entry->start - start < size)
			return pad ? pads + pad : 0;
	}
	return 0;
}
