/* Reads an ELF file's headers through libelf. */
#include "elf/file.h"

#include <pthread.h>

/* Far above what linkers make. They bound the work that a corrupt file can cause. */
#define MAX_SEGMENTS 1024
#define MAX_SECTION_NAME 1024
#define MAX_NOTE_AREAS 64
#define MAX_NOTE_AREA_SIZE MIB
#define MAX_SECTION_ALIGNMENT (64 * KIB)

static void choose_libelf_version(void)
{
	elf_version(EV_CURRENT);
}

static void start_libelf(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, choose_libelf_version);
}

static void read_build_id(struct elf_file *file, uint64_t offset, uint64_t size, uint64_t align,
			  unsigned *areas)
{
	if (file->build_id.size || size > MAX_NOTE_AREA_SIZE || ++*areas > MAX_NOTE_AREAS)
		return;

	Elf_Data *data = elf_getdata_rawchunk(file->elf, (int64_t)offset, size,
					      align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
	GElf_Nhdr note;

	for (size_t at = 0, name, id; data && (at = gelf_getnote(data, at, &note, &name, &id));) {
		const char *bytes = data->d_buf;

		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
		    memcmp(bytes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0) {
			file->build_id = build_id_of(bytes + id, note.n_descsz);
			return;
		}
	}
}

static struct error *read_segments(struct elf_file *file)
{
	unsigned note_areas = 0;
	size_t count;
	GElf_Phdr header;

	if (elf_getphdrnum(file->elf, &count))
		return NULL;
	if (count > MAX_SEGMENTS)
		return error_damaged("%s has more segments than the limit of %d", file->name,
				     MAX_SEGMENTS);
	for (size_t i = 0; i < count && gelf_getphdr(file->elf, (int)i, &header); i++) {
		struct elf_segment segment = { header.p_vaddr, header.p_offset, header.p_filesz,
					       header.p_flags & PF_X };

		if (header.p_type == PT_NOTE)
			read_build_id(file, segment.offset, segment.size, header.p_align,
				      &note_areas);
		if (header.p_type == PT_LOAD && segment.size &&
		    segment.size <= UINT64_MAX - MAX(segment.address, segment.offset))
			TRY_ALLOC(array_push(&file->segments, segment));
	}
	return NULL;
}

static void place_module_section(struct elf_section *section, uint64_t *next)
{
	uint64_t align = MIN(MAX(section->header.sh_addralign, 1), MAX_SECTION_ALIGNMENT);

	if (strncmp(section->name, ".init", strlen(".init")) == 0) {
		section->is_code = false;
		return;
	}
	section->address = roundup(*next, align);
	*next = section->address + section->header.sh_size;
}

static const char *section_name(const Elf_Data *names, size_t offset)
{
	if (!names || !names->d_buf || offset >= names->d_size)
		return "";

	const char *name = (const char *)names->d_buf + offset;

	return memchr(name, '\0', MIN(names->d_size - offset, MAX_SECTION_NAME)) ? name : "";
}

static struct error *read_sections(struct elf_file *file)
{
	const uint64_t code_flags = SHF_ALLOC | SHF_EXECINSTR;
	unsigned note_areas = 0;
	uint64_t module_size = 0;
	size_t count, names_index;

	if (elf_getshdrnum(file->elf, &count) || elf_getshdrstrndx(file->elf, &names_index))
		return NULL;

	const Elf_Data *names = elf_getdata(elf_getscn(file->elf, names_index), NULL);

	for (size_t i = 0; i < count; i++) {
		struct elf_section section;
		const GElf_Shdr *header = gelf_getshdr(elf_getscn(file->elf, i), &section.header);

		if (!header)
			break;
		section.name = section_name(names, header->sh_name);
		section.address = header->sh_addr;
		section.is_code = (header->sh_flags & code_flags) == code_flags;
		if (section.is_code && file->type == ET_REL)
			place_module_section(&section, &module_size);
		if (header->sh_size > UINT64_MAX - section.address)
			section.is_code = false;
		if (header->sh_type == SHT_NOTE)
			read_build_id(file, header->sh_offset, header->sh_size,
				      header->sh_addralign, &note_areas);
		TRY_ALLOC(array_push(&file->sections, section));
	}
	return NULL;
}

static struct error *read_headers(Elf *elf, const char *name, struct elf_file *result)
{
	AUTO_CLOSE_ELF struct elf_file file = { .elf = elf, .name = name };
	GElf_Ehdr header;

	*result = (struct elf_file){ 0 };
	if (!elf || elf_kind(elf) != ELF_K_ELF || !gelf_getehdr(elf, &header))
		return error_damaged("%s is not an ELF file", name);
	file.machine = header.e_machine;
	file.type = header.e_type;
	file.is_64bit = header.e_ident[EI_CLASS] == ELFCLASS64;
	file.is_big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
	/* Sections first: a separate debug file keeps program headers that no longer fit it. */
	TRY(read_sections(&file));
	TRY(read_segments(&file));
	*result = file;
	file = (struct elf_file){ 0 };
	return NULL;
}

struct error *elf_file_open(int fd, const char *name, struct elf_file *file)
{
	start_libelf();
	return read_headers(elf_begin(fd, ELF_C_READ, NULL), name, file);
}

struct error *elf_file_open_memory(const void *bytes, size_t size, const char *name,
				   struct elf_file *file)
{
	start_libelf();
	/* libelf writes to the bytes only when it is asked to change or decompress a section. */
	return read_headers(size ? elf_memory((char *)bytes, size) : NULL, name, file);
}

void elf_file_close(struct elf_file *file)
{
	elf_end(file->elf);
	array_free(&file->segments);
	array_free(&file->sections);
	*file = (struct elf_file){ 0 };
}

bool elf_file_offset_of(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
	array_for_each (segment, &file->segments) {
		if (address - segment->address < segment->size) {
			*offset = address - segment->address + segment->offset;
			return true;
		}
	}
	return false;
}

bool elf_file_address_of(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
	array_for_each (segment, &file->segments) {
		if (offset - segment->offset < segment->size) {
			*address = offset - segment->offset + segment->address;
			return true;
		}
	}
	return false;
}

bool elf_file_address_of_mapping(const struct elf_file *file, uint64_t offset, uint64_t size,
				 uint64_t *address)
{
	array_for_each (segment, &file->segments) {
		bool overlaps = offset < segment->offset ? segment->offset - offset < size
							 : offset - segment->offset < segment->size;

		if (segment->executable && overlaps) {
			*address = offset - segment->offset + segment->address;
			return true;
		}
	}
	return elf_file_address_of(file, offset, address);
}

const struct elf_section *elf_file_section(const struct elf_file *file, const char *name)
{
	array_for_each (section, &file->sections)
		if (strcmp(section->name, name) == 0)
			return section;
	return NULL;
}

Elf_Data *elf_file_section_data(const struct elf_file *file, const struct elf_section *section)
{
	if (!section || section->header.sh_type == SHT_NOBITS)
		return NULL;

	Elf_Data *data = elf_getdata(elf_getscn(file->elf, section - file->sections.items), NULL);

	return data && data->d_buf && data->d_size ? data : NULL;
}

struct reader elf_file_section_reader(const struct elf_file *file, const char *name)
{
	const struct elf_section *section = elf_file_section(file, name);
	Elf_Data *data = elf_file_section_data(file, section);

	return data ? reader_of(data->d_buf, data->d_size, file->name, section->address)
		    : reader_of(NULL, 0, file->name, 0);
}
