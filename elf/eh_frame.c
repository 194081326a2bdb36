/* Reads it as the Linux Standard Base describes it. libdw does not give an entry's bounds. */
#include "elf/eh_frame.h"

#include <dwarf.h>

#define ENCODING_FORMAT 0x0f
#define ENCODING_BASE 0x70

/* An encoding that no AArch64 compiler uses counts as an overrun. */
uint64_t read_encoded(struct reader *reader, uint8_t encoding)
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

static int by_start(const void *one, const void *other)
{
	const struct unwind_entry *a = one, *b = other;

	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->end, b->end);
}

struct error *eh_frame_read(struct unwind_entries *entries, struct reader section)
{
	struct encodings encodings;
	uint64_t known_cie = UINT64_MAX; /* the one that `encodings` are of */

	for (struct reader rest = section; reader_left(&rest) && !rest.overrun;) {
		struct reader record = read_part(&rest, read_u32(&rest));
		uint64_t here = record.offset;
		uint32_t back_to_cie = read_u32(&record);
		struct unwind_entry entry = { 0 };

		if (!back_to_cie || back_to_cie > here)
			continue;
		if (known_cie != here - back_to_cie)
			known_cie = read_encodings(section, here - back_to_cie, &encodings)
					    ? here - back_to_cie
					    : UINT64_MAX;
		if (known_cie == UINT64_MAX)
			continue;
		entry.start = read_encoded(&record, encodings.address);
		entry.end =
			entry.start + read_encoded(&record, encodings.address & ENCODING_FORMAT);
		if (read_uleb(&record) && encodings.call_sites != DW_EH_PE_omit)
			entry.call_sites = read_encoded(&record, encodings.call_sites);
		if (!record.overrun && entry.start && entry.start < entry.end)
			TRY_ALLOC(array_push(entries, entry));
	}
	array_sort(entries, by_start);
	return NULL;
}
