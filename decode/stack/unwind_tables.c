/*
 * Reads .eh_frame as the Linux Standard Base describes it, and the call-site tables of the Itanium
 * C++ ABI. libdw offers neither an entry's bounds nor its call sites.
 */
#include "decode/stack/unwind_tables.h"

#include <dwarf.h>

#include "common/partition.h"
#include "common/reader.h"

#define ENCODING_FORMAT 0x0f
#define ENCODING_BASE 0x70
#define LEB_MORE 0x80
#define LEB_BITS 7

/* In these readers, `offset` is an address. */

static uint64_t read_uleb(struct reader *reader)
{
	uint64_t value = 0;

	for (unsigned shift = 0;; shift += LEB_BITS) {
		uint8_t byte = read_u8(reader);

		value |= shift < 64 ? (uint64_t)(byte & ~LEB_MORE) << shift : 0;
		if (!(byte & LEB_MORE))
			return value;
	}
}

/* An encoding that no AArch64 compiler uses counts as an overrun. */
static uint64_t read_encoded(struct reader *reader, uint8_t encoding)
{
	uint64_t base = (encoding & ENCODING_BASE) == DW_EH_PE_pcrel ? reader->offset : 0,
		 value = 0;

	switch (encoding & ENCODING_FORMAT) {
	case DW_EH_PE_uleb128:
		value = read_uleb(reader);
		break;
	case DW_EH_PE_udata4:
		value = read_u32(reader);
		break;
	case DW_EH_PE_sdata4:
		value = (int32_t)read_u32(reader);
		break;
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		value = read_u64(reader);
		break;
	default:
		reader->overrun = true;
	}
	return value ? base + value : 0;
}

/* What a common information entry (CIE) says of the entries that point to it. */
struct encodings {
	uint8_t address, call_sites;
};

static bool read_encodings(struct reader section, uint64_t address, struct encodings *encodings)
{
	read_bytes(&section, address - section.offset);
	struct reader cie = read_part(&section, read_u32(&section));
	bool is_cie = read_u32(&cie) == 0;

	read_u8(&cie); /* the version */
	const char *letters = read_string(&cie);

	/* Two alignments, the return address's register, and the size of what the letters add. */
	for (int i = 0; i < 4; i++)
		read_uleb(&cie);
	*encodings = (struct encodings){ DW_EH_PE_absptr, DW_EH_PE_omit };
	for (const char *letter = letters; *letter; letter++) {
		if (*letter == 'P')
			read_encoded(&cie, read_u8(&cie));
		else if (*letter == 'L')
			encodings->call_sites = read_u8(&cie);
		else if (*letter == 'R')
			encodings->address = read_u8(&cie);
	}
	return is_cie && letters[0] == 'z' && !cie.overrun;
}

static struct error *read_entries(struct unwind_table *table, struct reader section)
{
	for (struct reader rest = section; reader_left(&rest) && !rest.overrun;) {
		struct reader record = read_part(&rest, read_u32(&rest));
		uint64_t here = record.offset;
		uint32_t back_to_cie = read_u32(&record);
		struct encodings encodings;
		struct unwind_entry entry = { 0 };

		if (!back_to_cie || !read_encodings(section, here - back_to_cie, &encodings))
			continue;
		entry.start = read_encoded(&record, encodings.address);
		entry.end =
			entry.start + read_encoded(&record, encodings.address & ENCODING_FORMAT);
		if (read_uleb(&record) && encodings.call_sites != DW_EH_PE_omit)
			entry.call_sites = read_encoded(&record, encodings.call_sites);
		if (!record.overrun && entry.start && entry.start < entry.end)
			TRY_ALLOC(array_push(&table->entries, entry));
	}
	return NULL;
}

/* An empty reader if there is no such section in the file. */
static struct reader section_reader(const struct elf_file *elf, struct image_file file,
				    const char *name)
{
	const struct elf_section *section = elf_file_section(elf, name);

	if (!section || section->header.sh_type == SHT_NOBITS ||
	    section->header.sh_offset > file.size ||
	    section->header.sh_size > file.size - section->header.sh_offset)
		return reader_of(file.bytes, 0, name, 0);
	return reader_of(file.bytes + section->header.sh_offset, section->header.sh_size, name,
			 section->address);
}

static int by_start(const void *one, const void *other)
{
	const struct unwind_entry *a = one, *b = other;

	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->end, b->end);
}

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
	struct reader exceptions = section_reader(&elf, file, ".gcc_except_table");

	table->exceptions = (struct image_file){ exceptions.next, reader_left(&exceptions) };
	table->exceptions_address = exceptions.offset;
	TRY(read_entries(table, section_reader(&elf, file, ".eh_frame")));
	array_sort(&table->entries, by_start);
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
