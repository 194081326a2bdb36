/* The layouts are those of the ELF and DWARF 4 specifications. */
#include "decode/debug/companion.h"

#include <dwarf.h>
#include <elf.h>

#include "decode/input/stack_copies.h"

#define CODE_SIZE 16
#define SLOT_SIZE 8
#define CIE_ID 0xffffffff
#define MOST_SECTIONS 60000

enum section {
	SECTION_NONE,
	SECTION_CODE,
	SECTION_FRAMES,
	SECTION_SYMBOLS,
	SECTION_NAMES,
	SECTION_FIRST_MAPPING,
};

struct companion {
	struct packer parts[SECTION_FIRST_MAPPING];
	ARRAY(Elf64_Shdr) sections;
};

static void free_companion(struct companion *companion)
{
	for (size_t i = 0; i < COUNT_OF(companion->parts); i++)
		packer_free(&companion->parts[i]);
	array_free(&companion->sections);
}

static uint32_t add_name(struct companion *companion, const char *name)
{
	struct packer *names = &companion->parts[SECTION_NAMES];
	uint32_t offset = names->size;

	pack_string(names, name);
	for (size_t at = offset; !names->failed && names->bytes[at]; at++)
		if (names->bytes[at] < ' ' || names->bytes[at] > '~')
			names->bytes[at] = '?';
	return offset;
}

static void add_symbol(struct companion *companion, const char *name, size_t section,
		       uint64_t address, uint64_t size)
{
	const Elf64_Sym symbol = { add_name(companion, name),
				   ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
				   0,
				   section,
				   address,
				   size };

	pack_bytes(&companion->parts[SECTION_SYMBOLS], &symbol, sizeof symbol);
}

static void pack_entry(struct packer *frames, struct packer *entry)
{
	pack_zeros(entry, -(entry->size + sizeof(uint32_t)) % SLOT_SIZE);
	pack_u32(frames, entry->size);
	pack_bytes(frames, entry->bytes, entry->size);
	frames->failed |= entry->failed;
	entry->size = 0;
}

static void pack_slot(struct packer *entry, int number, int slot)
{
	pack_u8(entry, DW_CFA_offset | number);
	pack_u8(entry, -slot / SLOT_SIZE);
}

enum rule {
	RULE_CALL,
	RULE_INTERRUPTION,
	RULE_OUTERMOST,
};

/* A CIE with the rule, and an FDE with the addresses. */
static void add_rule(struct packer *frames, enum rule rule, uint64_t start, uint64_t end)
{
	const int column = rule == RULE_INTERRUPTION ? REGISTER_PC : REGISTER_LR;
	const uint8_t head[] = { 1,           -SLOT_SIZE & 0x7f,   column, DW_CFA_def_cfa,
				 REGISTER_SP, COMPANION_FRAME_SIZE };
	const uint32_t cie = frames->size;
	AUTO_PACKER struct packer entry = { 0 };

	pack_u32(&entry, CIE_ID);
	pack_u8(&entry, 1);
	pack_string(&entry, rule == RULE_INTERRUPTION ? "S" : "");
	pack_bytes(&entry, head, sizeof head);
	if (rule == RULE_OUTERMOST) {
		pack_u8(&entry, DW_CFA_undefined);
		pack_u8(&entry, column);
	} else {
		pack_slot(&entry, column, COMPANION_PC_SLOT);
		pack_slot(&entry, REGISTER_FP, COMPANION_FP_SLOT);
	}
	if (rule == RULE_INTERRUPTION)
		pack_slot(&entry, REGISTER_LR, COMPANION_LR_SLOT);
	pack_entry(frames, &entry);
	pack_u32(&entry, cie);
	pack_u64(&entry, start);
	pack_u64(&entry, end - start);
	pack_entry(frames, &entry);
}

static struct error *add_section(struct companion *companion, const char *name, Elf64_Shdr header)
{
	header.sh_name = add_name(companion, name);
	header.sh_addralign = 1;
	TRY_ALLOC(array_push(&companion->sections, header));
	return NULL;
}

static struct error *add_own_parts(struct companion *companion)
{
	struct packer *frames = &companion->parts[SECTION_FRAMES];
	const uint64_t middle = COMPANION_CODE + CODE_SIZE / 2, end = COMPANION_CODE + CODE_SIZE;

	TRY(add_section(companion, "", (Elf64_Shdr){ 0 }));
	TRY(add_section(companion, ".text",
			(Elf64_Shdr){ .sh_type = SHT_PROGBITS,
				      .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
				      .sh_addr = COMPANION_CODE }));
	TRY(add_section(companion, ".debug_frame", (Elf64_Shdr){ .sh_type = SHT_PROGBITS }));
	TRY(add_section(companion, ".symtab",
			(Elf64_Shdr){ .sh_type = SHT_SYMTAB,
				      .sh_link = SECTION_NAMES,
				      .sh_info = 1,
				      .sh_entsize = sizeof(Elf64_Sym) }));
	TRY(add_section(companion, ".strtab", (Elf64_Shdr){ .sh_type = SHT_STRTAB }));
	pack_zeros(&companion->parts[SECTION_CODE], CODE_SIZE);
	pack_zeros(&companion->parts[SECTION_SYMBOLS], sizeof(Elf64_Sym));
	add_symbol(companion, "[unknown]", SECTION_CODE, COMPANION_CODE, CODE_SIZE / 2);
	add_symbol(companion, "[interruption]", SECTION_CODE, middle, CODE_SIZE / 2);
	add_rule(frames, RULE_CALL, 0, COMPANION_CODE);
	add_rule(frames, RULE_OUTERMOST, COMPANION_CODE, middle);
	add_rule(frames, RULE_INTERRUPTION, middle, end);
	add_rule(frames, RULE_CALL, end, UINT64_MAX);
	return NULL;
}

static struct error *add_mapping(struct companion *companion, struct code *code,
				 const struct mapping *mapping)
{
	const uint64_t bias = mapping->start - mapping->region->file_address;
	const struct symbol *symbols;
	size_t count;

	TRY(image_symbols(code, mapping->region->image, &symbols, &count));
	if (!count || companion->sections.count >= MOST_SECTIONS)
		return NULL;
	for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++)
		if (symbol->start + bias - mapping->start < mapping->end - mapping->start)
			add_symbol(companion, symbol->name, companion->sections.count,
				   symbol->start + bias, symbol->end - symbol->start);
	return add_section(companion, ".code",
			   (Elf64_Shdr){ .sh_type = SHT_NOBITS,
					 .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
					 .sh_addr = mapping->start,
					 .sh_size = mapping->end - mapping->start });
}

static struct error *pack_file(struct companion *companion, struct packer *file)
{
	Elf64_Shdr *sections = companion->sections.items;
	const size_t start = sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr);
	size_t offset = start + companion->sections.count * sizeof *sections;

	for (size_t i = SECTION_CODE; i < COUNT_OF(companion->parts); i++) {
		TRY(packer_check(&companion->parts[i]));
		sections[i].sh_offset = offset;
		offset += sections[i].sh_size = companion->parts[i].size;
	}
	const Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_EXEC,
		.e_machine = EM_AARCH64,
		.e_version = EV_CURRENT,
		.e_phoff = sizeof header,
		.e_shoff = start,
		.e_ehsize = sizeof header,
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = 1,
		.e_shentsize = sizeof *sections,
		.e_shnum = companion->sections.count,
		.e_shstrndx = SECTION_NAMES,
	};
	const Elf64_Phdr segment = { PT_LOAD,
				     PF_R | PF_X,
				     sections[SECTION_CODE].sh_offset,
				     COMPANION_CODE,
				     COMPANION_CODE,
				     CODE_SIZE,
				     CODE_SIZE,
				     1 };

	pack_bytes(file, &header, sizeof header);
	pack_bytes(file, &segment, sizeof segment);
	pack_bytes(file, sections, companion->sections.count * sizeof *sections);
	for (size_t i = SECTION_CODE; i < COUNT_OF(companion->parts); i++)
		pack_bytes(file, companion->parts[i].bytes, companion->parts[i].size);
	return packer_check(file);
}

struct error *companion_make(struct code *code, const struct mapping_list *fileless,
			     struct packer *file)
{
	CLEANUP(free_companion) struct companion companion = { 0 };

	TRY(add_own_parts(&companion));
	array_for_each (mapping, fileless)
		TRY(add_mapping(&companion, code, *mapping));
	return pack_file(&companion, file);
}
