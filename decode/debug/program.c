/* Lists the mappings of one space, and opens their files. */
#include "decode/debug/program.h"

#include "common/reader.h"
#include "common/text.h"
#include "decode/debug/companion.h"
#include "decode/output/format.h"

#define COMPANION_NAME "/[cstrace]"

static bool holds(const struct space *space, const struct step *step)
{
	return step->kind != ITEM_RANGES || space_find(space, step->address) == step->mapping;
}

/* Near a change the time may tell the wrong space, but the range tells its mapping. */
static const struct space *space_of(struct code *code, const struct step *step)
{
	uint64_t until;
	const struct space *by_time =
		code_space(code, MAX(step->source, 0), step->thread, step->time, &until);
	const struct space *space = by_time;

	for (uint64_t time = 0; !holds(space, step); time = until) {
		if (time == UNKNOWN_TIME)
			return by_time;
		space = code_space(code, MAX(step->source, 0), step->thread, time, &until);
	}
	return space;
}

static bool is_mapped(const struct space *space, const struct mapping *mapping)
{
	return space_find(space, mapping->start) == mapping;
}

static const struct mapping *mapping_of(const struct program *program, const struct image *image)
{
	map_for_each (entry, &program->mappings)
		if (((const struct mapping *)entry->pointer)->region->image == image)
			return entry->pointer;
	return NULL;
}

struct error *program_compare(const struct program *program, const struct step *range,
			      enum code_change *change)
{
	*change = CODE_SAME;
	if (range->mapping->region->image->is_generated || holds(program->space, range))
		return NULL;
	const struct space *space = space_of(program->code, range);
	const struct mapping *own = mapping_of(program, program->objects.items->image);

	if (holds(space, range))
		*change = own && !is_mapped(space, own) ? CODE_OTHER_PROGRAM : CODE_OTHER_LIBRARIES;
	return NULL;
}

static void forget_code(struct program *program)
{
	array_for_each (object, &program->objects) {
		elf_file_close(&object->elf);
		free(object->name);
	}
	program->objects.count = 0;
	map_free(&program->mappings);
	packer_free(&program->companion);
}

static char *safe_path(const char *name)
{
	char *path = NULL;
	size_t size;
	FILE *out = open_memstream(&path, &size);

	if (!out)
		return NULL;
	fputs(*name == '/' ? "" : "/", out);
	print_safely(out, name);
	if (fclose(out) != 0)
		free(TAKE(path));
	return path;
}

static struct error *add_object(struct program *program, struct object object, const char *name)
{
	TRY_ALLOC(array_push(&program->objects, object));
	struct object *added = array_last(&program->objects);

	TRY_ALLOC(added->name = safe_path(name));
	return elf_file_open_memory(object.file.bytes, object.file.size, added->name, &added->elf);
}

static bool has_object(const struct program *program, const struct image *image)
{
	array_for_each (object, &program->objects)
		if (object->image == image)
			return true;
	return false;
}

static bool is_relocatable(struct image_file file)
{
	struct reader header = reader_of(file.bytes, file.size, "an ELF header", 0);

	read_bytes(&header, EI_NIDENT); /* the type follows, in either class */
	return read_u16(&header) == ET_REL;
}

/* gdb cannot be told where the sections of a kernel module lie, so that goes in the companion. */
static struct error *add_mapping(struct program *program, const struct mapping *mapping,
				 struct mapping_list *fileless)
{
	const struct image *image = mapping->region->image;
	struct map_entry *entry = map_add(&program->mappings, mapping->region->index);

	TRY_ALLOC(entry);
	entry->pointer = (void *)mapping;
	if (image->is_generated || has_object(program, image))
		return NULL;
	TRY(mapping_load(program->code, mapping));
	const struct image_file file = image_file(program->code, image);

	if (!mapping->region->bytes)
		return NULL;
	if (!file.size || is_relocatable(file)) {
		TRY_ALLOC(array_push(fileless, mapping));
		return NULL;
	}
	return add_object(program,
			  (struct object){ image, .file = file,
					   .bias = mapping->start - mapping->region->file_address },
			  image->name);
}

static int likeness_to_executable(const struct object *object)
{
	if (!object->image || object->image->is_kernel || image_is_library(object->image))
		return object->image != NULL;
	return 2 + (object->elf.type == ET_EXEC || elf_file_section(&object->elf, ".interp"));
}

static void put_executable_first(struct program *program)
{
	struct object *first = program->objects.items;

	array_for_each (object, &program->objects) {
		if (likeness_to_executable(object) > likeness_to_executable(first)) {
			struct object other = *first;

			*first = *object;
			*object = other;
		}
	}
}

struct error *program_follow(struct program *program, const struct step *step)
{
	if (program->space && holds(program->space, step))
		return NULL;
	const struct code_tables tables = code_tables(program->code);
	AUTO_ARRAY struct mapping_list fileless = { 0 };

	program->space = space_of(program->code, step);
	forget_code(program);
	for (size_t i = 0; i < tables.mapping_count; i++)
		if (is_mapped(program->space, tables.mappings[i]))
			TRY(add_mapping(program, tables.mappings[i], &fileless));
	TRY(companion_make(program->code, &fileless, &program->companion));
	TRY(add_object(
		program,
		(struct object){ .file = { program->companion.bytes, program->companion.size } },
		COMPANION_NAME));
	put_executable_first(program);
	return NULL;
}

const struct object *program_object_at(const struct program *program, uint64_t address)
{
	const struct mapping *mapping = space_find(program->space, address);

	array_for_each (object, &program->objects)
		if (mapping && object->image == mapping->region->image)
			return object;
	return NULL;
}

uint64_t program_address_of(const struct program *program, uint64_t place)
{
	const struct mapping *mapping = map_pointer(&program->mappings, place >> 32);

	return mapping ? mapping->start + (uint32_t)place : UNKNOWN_ADDRESS;
}

/* What lies in a section that the program may have written to is not known. */
static const struct elf_section *section_at(const struct object *object, uint64_t address)
{
	array_for_each (section, &object->elf.sections)
		if (section->header.sh_flags & SHF_ALLOC && !(section->header.sh_flags & SHF_TLS) &&
		    address - object->bias - section->header.sh_addr < section->header.sh_size)
			return section;
	return NULL;
}

struct error *program_read(const struct program *program, uint64_t address, struct reader *bytes)
{
	const struct mapping *mapping = space_find(program->space, address);
	uint64_t most = UINT64_MAX;

	*bytes = reader_of("", 0, "", 0);
	array_for_each (object, &program->objects) {
		const struct elf_section *section = section_at(object, address);

		if (!section)
			continue;
		const GElf_Shdr *header = &section->header;
		struct reader file = reader_of(object->file.bytes, object->file.size, "", 0);
		uint64_t offset = address - object->bias - header->sh_addr;

		if (header->sh_type == SHT_NOBITS && !object->image)
			continue;
		if (header->sh_type == SHT_NOBITS ||
		    (header->sh_flags & SHF_WRITE && !section->is_code))
			return NULL;
		most = header->sh_size - offset;
		read_bytes(&file, header->sh_offset + offset);
		*bytes = read_part(&file, most);
	}
	if (!mapping)
		return NULL;
	TRY(mapping_load(program->code, mapping));
	uint64_t offset = address - mapping->start;

	if (mapping->region->bytes && offset < mapping->region->size)
		*bytes = reader_of(mapping->region->bytes + offset,
				   MIN(most, mapping->region->size - offset), "", 0);
	return NULL;
}

static bool names_debug_file(const struct object *object, const char *path)
{
	struct reader link = elf_file_section_reader(&object->elf, ".gnu_debuglink");
	const char *tail = strstr(path, "/.build-id/");
	struct build_id_text id = build_id_format(&object->elf.build_id);
	AUTO_FREE char *wanted = text_format("/.build-id/%.2s/%s.debug", id.text, id.text + 2);

	if (tail)
		return object->elf.build_id.size && wanted && strcmp(tail, wanted) == 0;
	return reader_left(&link) && strcmp(base_name(path), read_string(&link)) == 0;
}

struct image_file program_file(const struct program *program, const char *path)
{
	array_for_each (object, &program->objects)
		if (strcmp(object->name, path) == 0)
			return object->file;
	array_for_each (object, &program->objects)
		if (object->image && names_debug_file(object, path))
			return image_debug_file(program->code, object->image);
	return (struct image_file){ 0 };
}

void program_free(struct program *program)
{
	forget_code(program);
	array_free(&program->objects);
}
