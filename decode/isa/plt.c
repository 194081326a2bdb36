/*
 * Names each stub by reading which slot of the global offset table it jumps through, and what the
 * relocation of that slot asks for. Counting entries would fail: their size depends on the linker,
 * and on BTI and pointer authentication.
 */
#include "decode/isa/plt.h"

#include "common/map.h"
#include "common/reader.h"
#include "decode/isa/adr.h"
#include "decode/isa/ifunc.h"
#include "decode/isa/instruction.h"

#define A64_BTI_C 0xd503245fU
#define A64_SAVE_X16_X30 0xa9bf7bf0U /* stp x16, x30, [sp, #-16]! */
#define A64_SAVE_X2_X3 0xa9bf0fe2U   /* begins the trampoline for TLS descriptors */
#define A64_ADRP_X16 0x90000010U
#define A64_ADRP_MASK 0x9f00001fU
#define A64_LDR_X17_X16 0xf9400211U
#define A64_LDR_MASK 0xffc003ffU

#define A32_ADD_IP_PC 0xe28fc000U
#define A32_ADD_IP_IP 0xe28cc000U
#define A32_LDR_PC_IP 0xe5bcf000U
#define A32_IMMEDIATE_MASK 0xfffU
#define A32_PC_AHEAD 8
#define A32_MAX_STUB_LENGTH 4
#define T32_BX_PC 0x4778U /* begins a stub's entry for Thumb callers */

/* Real files have two: for the dynamic linker at the start, and for lazy binding. */
#define MAX_RELOCATION_SECTIONS 8

struct plt_reader {
	const struct elf_file *file;
	struct elf_functions indirect; /* by the resolver's address */
	struct map targets;            /* the name for each slot's address */
	struct elf_functions *stubs;
};

/* The instructions of one section. */
struct plt {
	const uint8_t *bytes;
	size_t count;
	uint64_t address;
};

/* A stub: its first instruction, and its slot or 0. */
struct entry {
	size_t first;
	uint64_t slot;
};

static uint32_t word(const struct plt *plt, size_t index)
{
	return index < plt->count ? instruction_at(plt->bytes + index * A64_SIZE) : 0;
}

static bool a64_entry_at(const struct plt *plt, size_t index, struct entry *entry)
{
	uint32_t adrp = word(plt, index), ldr = word(plt, index + 1), before = word(plt, index - 1);

	*entry = (struct entry){ .first = before == A64_BTI_C ? index - 1 : index };
	if (adrp == A64_SAVE_X2_X3)
		return true;
	if ((adrp & A64_ADRP_MASK) != A64_ADRP_X16 || (ldr & A64_LDR_MASK) != A64_LDR_X17_X16 ||
	    before == A64_SAVE_X16_X30)
		return false;
	entry->slot = a64_adrp_page(adrp, plt->address + index * A64_SIZE) +
		      (ldr >> 10 & 0xfff) * sizeof(uint64_t);
	return true;
}

/* Eight bits, rotated right by twice the four above them. */
static uint32_t a32_immediate(uint32_t instruction)
{
	uint32_t value = instruction & 0xff, rotation = (instruction >> 8 & 0xf) * 2;

	return rotation ? value >> rotation | value << (32 - rotation) : value;
}

static bool a32_entry_at(const struct plt *plt, size_t index, struct entry *entry)
{
	uint32_t slot = plt->address + index * A64_SIZE + A32_PC_AHEAD;

	for (size_t i = 0; i < A32_MAX_STUB_LENGTH; i++) {
		uint32_t instruction = word(plt, index + i);
		uint32_t operation = instruction & ~A32_IMMEDIATE_MASK;

		if (i && operation == A32_LDR_PC_IP) {
			entry->first =
				(uint16_t)word(plt, index - 1) == T32_BX_PC ? index - 1 : index;
			entry->slot = (uint32_t)(slot + (instruction & A32_IMMEDIATE_MASK));
			return true;
		}
		if (operation != (i ? A32_ADD_IP_IP : A32_ADD_IP_PC))
			break;
		slot += a32_immediate(instruction);
	}
	return false;
}

static const char *indirect_name(const struct plt_reader *reader, uint64_t resolver)
{
	const struct elf_functions *indirect = &reader->indirect;
	size_t index = elf_functions_from(indirect, resolver & ~1ULL);

	return index < indirect->count && indirect->items[index].start == (resolver & ~1ULL)
		       ? indirect->items[index].name
		       : NULL;
}

/* Arm's 32-bit relocations keep their addend in the slot. */
static uint32_t slot_content(const struct elf_file *file, uint64_t slot)
{
	size_t size;
	const char *bytes = elf_rawfile(file->elf, &size);
	struct reader reader = reader_of(bytes, bytes ? size : 0, file->name, 0);
	uint64_t offset;

	if (!elf_file_offset_of(file, slot, &offset))
		return 0;
	read_bytes(&reader, offset);
	return read_u32(&reader);
}

static bool get_relocation(Elf_Data *data, int index, GElf_Rela *relocation)
{
	GElf_Rel plain;

	if (data->d_type == ELF_T_RELA)
		return gelf_getrela(data, index, relocation);
	if (!gelf_getrel(data, index, &plain))
		return false;
	*relocation = (GElf_Rela){ plain.r_offset, plain.r_info, 0 };
	return true;
}

static const char *target_of(const struct plt_reader *reader,
			     const struct elf_symbol_table *symbols, const GElf_Rela *relocation)
{
	GElf_Sym symbol;

	switch (GELF_R_TYPE(relocation->r_info)) {
	case R_AARCH64_JUMP_SLOT:
	case R_ARM_JUMP_SLOT:
		return elf_symbol_table_get(symbols, GELF_R_SYM(relocation->r_info), &symbol);
	case R_AARCH64_IRELATIVE:
		return indirect_name(reader, relocation->r_addend);
	case R_ARM_IRELATIVE:
		return indirect_name(reader, slot_content(reader->file, relocation->r_offset));
	default:
		return NULL;
	}
}

static struct error *read_relocations(struct plt_reader *reader, const struct elf_section *section)
{
	struct elf_symbol_table symbols =
		elf_symbol_table_at(reader->file, section->header.sh_link);
	Elf_Data *data = elf_file_section_data(reader->file, section);
	GElf_Rela relocation;

	for (int i = 0; data && get_relocation(data, i, &relocation); i++) {
		const char *name = target_of(reader, &symbols, &relocation);

		if (!name)
			continue;

		struct map_entry *entry = map_add(&reader->targets, relocation.r_offset);

		TRY_ALLOC(entry);
		entry->pointer = (void *)name;
	}
	return NULL;
}

static struct error *read_targets(struct plt_reader *reader, const struct elf_functions *symbols)
{
	int left = MAX_RELOCATION_SECTIONS;

	TRY(ifunc_resolvers(symbols, &reader->indirect));
	array_for_each (section, &reader->file->sections) {
		const GElf_Shdr *header = &section->header;

		if ((header->sh_type == SHT_RELA || header->sh_type == SHT_REL) &&
		    header->sh_flags & SHF_ALLOC && left-- > 0)
			TRY(read_relocations(reader, section));
	}
	return NULL;
}

/* Each reaches to the end of its section, until settling cuts it at the next. */
static struct error *add_stub(struct plt_reader *reader, const struct plt *plt, struct entry entry)
{
	struct elf_function stub = {
		.start = plt->address + entry.first * A64_SIZE,
		.end = plt->address + plt->count * A64_SIZE,
		.name = map_pointer(&reader->targets, entry.slot) ?: PLT_NAME,
		.type = STT_FUNC,
	};

	if (reader->stubs->count && array_last(reader->stubs)->start == stub.start)
		reader->stubs->count--;
	TRY_ALLOC(array_push(reader->stubs, stub));
	return NULL;
}

static struct error *read_section(struct plt_reader *reader, const char *name)
{
	const struct elf_section *section = elf_file_section(reader->file, name);
	Elf_Data *data = elf_file_section_data(reader->file, section);

	if (!data || !section->is_code || data->d_size < A64_SIZE)
		return NULL;

	struct plt plt = { data->d_buf, data->d_size / A64_SIZE, section->address };
	struct entry entry = { 0 };

	TRY(add_stub(reader, &plt, entry));
	for (size_t i = 0; i < plt.count; i++)
		if (reader->file->machine == EM_AARCH64 ? a64_entry_at(&plt, i, &entry)
							: a32_entry_at(&plt, i, &entry))
			TRY(add_stub(reader, &plt, entry));
	return NULL;
}

static void close_reader(struct plt_reader *reader)
{
	array_free(&reader->indirect);
	map_free(&reader->targets);
}

struct error *plt_read(const struct elf_file *file, const struct elf_functions *symbols,
		       struct elf_functions *stubs)
{
	CLEANUP(close_reader) struct plt_reader reader = { .file = file, .stubs = stubs };

	if (file->type == ET_REL)
		return NULL;
	TRY(read_targets(&reader, symbols));
	TRY(read_section(&reader, ".plt"));
	TRY(read_section(&reader, ".iplt"));
	return elf_functions_settle(stubs);
}
