/* Decides what each --image file stands for, or where it lies. */
#include "decode/image/files/given.h"

#include <inttypes.h>

#include "common/advice.h"
#include "common/units.h"
#include "decode/image/files/kernel.h"
#include "decode/image/files/module.h"
#include "decode/image/files/paths.h"

#define SMALLEST_PAGE (4 * KIB)

static struct error *open_binary(struct code *code, const char *path, const struct binary **result)
{
	AUTO_BINARY struct binary *binary = NULL;

	TRY(binary_open(path, &binary));
	TRY_ALLOC(*result = code_keep_binary(code, &binary));
	if (binary_is_elf(*result) && !binary_is_for_arm(*result))
		return error_hint(error_new("%s is not built for Arm", path),
				  "give the file that ran on the board");
	return NULL;
}

/* A file's name may hold an @ too. */
static struct error *open_file(struct code *code, const char *argument, struct given_file *file)
{
	const char *at = access(argument, F_OK) == 0 ? NULL : strrchr(argument, '@');

	if (at && strchr(at, '/'))
		at = NULL;

	AUTO_FREE char *path = at ? strndup(argument, at - argument) : strdup(argument);

	TRY_ALLOC(path);
	TRY(open_binary(code, path, &file->binary));
	file->has_address = at;

	struct error *error = at ? parse_number(at + 1, UINT64_MAX, &file->address) : NULL;

	return error ? error_context(error, FLAG_IMAGE " %s", argument) : NULL;
}

static bool has_same_id(const struct binary *binary, const struct build_id *id)
{
	return id->size && build_id_equal(id, &binary->elf.build_id);
}

/* A module is recorded as its path, or as "[name]" with underscores for hyphens. */
static bool is_module_named(const char *file, const char *recorded)
{
	if (*recorded++ != '[')
		return false;
	for (; *file && (*file == *recorded || (*file == '-' && *recorded == '_')); file++)
		recorded++;
	return strcmp(recorded, "]") == 0 && (strcmp(file, ".ko") == 0 || strcmp(file, ".so") == 0);
}

static bool has_same_name(const struct binary *binary, const char *recorded)
{
	const char *own = path_base(binary->name), *other = path_base(recorded);
	size_t length = path_length(other);

	return (strlen(own) == length && memcmp(own, other, length) == 0) ||
	       is_module_named(own, recorded);
}

/* Whether a program that is linked to a fixed address would be mapped just as `record` says. */
static bool has_same_place(const struct binary *binary, const struct mapping_record *record)
{
	uint64_t address;

	return binary->elf.type == ET_EXEC && record->thread && !path_is_anonymous(record->path) &&
	       elf_file_address_of_mapping(&binary->elf, record->offset, record->size, &address) &&
	       address == record->start;
}

static bool is_kernel(const struct code *code, const struct binary *binary)
{
	if (!binary_is_elf(binary) || binary->elf.type == ET_REL)
		return false;
	for_each_nth (record, sideband_nth_mapping, code->recording->sideband)
		if (kernel_record_is_main(record) && has_same_id(binary, &record->build_id))
			return true;
	return starts_with(path_base(binary->name), "vmlinux");
}

static struct error *match_to_input(const struct recording *recording, struct given_file *file)
{
	const struct binary *binary = file->binary;

	array_for_each (dump, &recording->code)
		if (dump->kind == CODE_DUMP && dump->size && !binary_is_elf(binary))
			file->serves |= has_same_name(binary, dump->name);
	for_each_nth (record, sideband_nth_mapping, recording->sideband)
		if (record->executable)
			file->serves |= has_same_id(binary, &record->build_id) ||
					has_same_name(binary, record->path);
	if (file->serves)
		return NULL;
	for_each_nth (record, sideband_nth_mapping, recording->sideband)
		if (record->executable && has_same_place(binary, record) &&
		    !(file->aliases.count &&
		      strcmp(*array_last(&file->aliases), record->path) == 0))
			TRY_ALLOC(array_push(&file->aliases, record->path));
	file->serves = file->aliases.count;
	return NULL;
}

struct error *given_open(struct code *code, const struct code_options *options)
{
	struct given *given = &code->given;

	if (options->vmlinux) {
		TRY(open_binary(code, options->vmlinux, &given->vmlinux));
		if (!given->vmlinux->elf.segments.count)
			return error_hint(
				error_new(FLAG_VMLINUX " %s is not a linked ELF file",
					  options->vmlinux),
				"give the vmlinux of the kernel's build, not its Image or vmlinuz");
	}
	for (size_t i = 0; i < options->image_count; i++) {
		TRY_ALLOC(array_push(&given->files, (struct given_file){ 0 }));

		struct given_file *file = array_last(&given->files);

		TRY(open_file(code, options->images[i], file));
		if (file->has_address)
			continue;
		if (code->recording->kind == INPUT_PERF_DATA && is_kernel(code, file->binary)) {
			given->vmlinux = given->vmlinux ?: file->binary;
			file->serves = true;
		} else {
			TRY(match_to_input(code->recording, file));
		}
	}
	return NULL;
}

void given_free(struct given *given)
{
	array_for_each (file, &given->files)
		array_free(&file->aliases);
	array_free(&given->files);
}

static struct error *image_for(struct code *code, const struct binary *binary, enum origin origin,
			       uint64_t base, struct image_entry **image)
{
	struct image_key key = { .origin = origin,
				 .name = binary->name,
				 .build_id = binary->elf.build_id,
				 .base = base };

	TRY(catalog_image(&code->catalog, &key, image));
	(*image)->given = binary;
	return NULL;
}

static struct error *place_segments(struct code *code, const struct given_file *file,
				    range_tree *tree)
{
	const struct elf_file *elf = &file->binary->elf;
	uint64_t lowest = UINT64_MAX;
	bool has_code = false;
	struct image_entry *image;

	array_for_each (segment, &elf->segments) {
		lowest = MIN(lowest, segment->address / SMALLEST_PAGE * SMALLEST_PAGE);
		has_code |= segment->executable;
	}
	if (!has_code || !binary_has_code(file->binary))
		return error_hint(error_new(FLAG_IMAGE " %s holds no code", elf->name),
				  ADVICE_NOT_DEBUG_FILE);

	uint64_t bias = file->has_address ? file->address - lowest : 0;

	TRY(image_for(code, file->binary, ORIGIN_GIVEN, bias, &image));
	array_for_each (segment, &elf->segments)
		if (segment->executable)
			TRY(catalog_place(&code->catalog, tree,
					  placement_at(image, segment->address + bias,
						       segment->size, segment->offset),
					  NULL));
	return NULL;
}

static struct error *place_whole(struct code *code, const struct given_file *file, range_tree *tree)
{
	const struct binary *binary = file->binary;
	bool is_module = binary_is_elf(binary);
	struct image_entry *image;

	if (!file->has_address)
		return error_hint(
			error_usage(FLAG_IMAGE " %s does not say where it is loaded: it is %s",
				    binary->name, is_module ? "not linked" : "not an ELF file"),
			ADVICE_TRY_PLACING, binary->name);
	TRY(image_for(code, binary, is_module ? ORIGIN_MODULE : ORIGIN_GIVEN, file->address,
		      &image));
	return catalog_place(&code->catalog, tree,
			     is_module ? placement_at(image, file->address,
						      module_text_size(binary), file->address)
				       : placement_at(image, file->address, binary->size, 0),
			     NULL);
}

static struct error *place_file(struct code *code, const struct given_file *file, range_tree *tree)
{
	const struct elf_file *elf = &file->binary->elf;

	if (!binary_is_elf(file->binary) || elf->type == ET_REL)
		return place_whole(code, file, tree);
	if (!file->has_address && elf->type == ET_DYN && elf->segments.count &&
	    elf->segments.items[0].address == 0) {
		bool has_mappings = code->recording->kind == INPUT_PERF_DATA;

		TRY(notes_add(&code->notes, "%s can be loaded anywhere, %s; " ADVICE_PLACE_FILE,
			      elf->name,
			      has_mappings
				      ? "and is not used, since no mapping has its name or build ID"
				      : "and is taken to be at address 0",
			      elf->name));
		if (has_mappings)
			return NULL;
	}
	return place_segments(code, file, tree);
}

struct error *given_place(struct code *code, range_tree *tree)
{
	array_for_each (file, &code->given.files)
		if (!file->serves)
			TRY(place_file(code, file, tree));
	return NULL;
}

struct error *given_check_override(struct code *code, const struct mapping *override,
				   const struct image_entry *hidden)
{
	const struct image *own = override->region->image, *other = &hidden->image;

	if (!other->build_id.size || build_id_equal(&own->build_id, &other->build_id) ||
	    (own->is_kernel && hidden->key.origin == ORIGIN_KERNEL))
		return NULL;
	return notes_add(&code->notes,
			 "%s (%s%.8s) is used at %#" PRIx64 " as " FLAG_IMAGE
			 " says, but %s (build ID %.8s) was there",
			 own->name, own->build_id.size ? "build ID " : "no build ID",
			 build_id_format(&own->build_id).text, override->start, other->name,
			 build_id_format(&other->build_id).text);
}

static bool is_alias(const struct given_file *file, const char *name)
{
	array_for_each (alias, &file->aliases)
		if (strcmp(*alias, name) == 0)
			return true;
	return false;
}

static void offer(const struct given_file *file, struct image_entry *image)
{
	const struct binary *binary = file->binary;
	const struct build_id *id = &image->key.build_id;

	if (image->given && has_same_id(image->given, id) && binary_has_code(image->given))
		return;
	if (has_same_id(binary, id) || has_same_name(binary, image->key.name) ||
	    is_alias(file, image->key.name))
		image->given = binary;
}

void given_assign(struct code *code)
{
	array_for_each (file, &code->given.files) {
		array_for_each (each, &code->catalog.images) {
			struct image_entry *image = image_entry(*each);

			if (file->serves && image->key.origin != ORIGIN_GIVEN &&
			    image->key.origin != ORIGIN_KERNEL)
				offer(file, image);
		}
	}
}
