/* Gives images their state and regions their bytes, on first use. */
#include "decode/image/files/load.h"

#include "common/advice.h"
#include "decode/image/files/find.h"
#include "decode/image/files/kernel.h"
#include "decode/image/files/module.h"
#include "decode/image/symbols.h"

#define COMPARED_SIZE (4 * KIB)

/* A running kernel has patched a few instructions; under KASLR, or in another, most differs. */
static bool is_dump_of(const struct binary *vmlinux, const struct stored_code *dump,
		       const struct binary *file)
{
	uint64_t offset, same = 0;

	if (!vmlinux || !elf_file_offset_of(&vmlinux->elf, dump->address, &offset) ||
	    offset >= vmlinux->size || dump->offset >= file->size)
		return false;

	uint64_t size = MIN(MIN(vmlinux->size - offset, file->size - dump->offset),
			    MIN(dump->size, COMPARED_SIZE));

	for (uint64_t i = 0; i < size; i++)
		same += vmlinux->bytes[offset + i] == file->bytes[dump->offset + i];
	return same > size * 3 / 4;
}

static struct error *load_dump(struct code *code, struct image_entry *image)
{
	const struct stored_code *dump = image->stored;
	AUTO_BINARY struct binary *binary = NULL;

	if (image->given) {
		image_is_in(image, image->given, false);
		return NULL;
	}
	/* All of the file: a dump may be a part of an ELF file, which then gives it symbols. */
	if (dump->fd >= 0)
		TRY(only_if_out_of_memory(
			binary_open_part(dump->fd, THE_RECORDING, 0, UINT64_MAX, &binary)));
	if (!binary)
		return image_is_missing(
			image, code_text(code, "the dump %s is missing or empty", dump->name),
			ADVICE_ADD_DUMP);

	const struct binary *kept = code_keep_binary(code, &binary);

	TRY_ALLOC(kept);
	image_is_in(image, kept, true);
	if (is_dump_of(code->given.vmlinux, dump, kept)) {
		image->text = kept;
		image->binary = code->given.vmlinux;
	}
	return NULL;
}

static struct error *load_module(struct code *code, struct image_entry *image)
{
	if (image->stored) {
		image_is_live(image);
		return NULL;
	}
	image->slide = image->key.base;
	TRY(find_file(code, image));
	if (!image->binary)
		return NULL;
	TRY(kallsyms_read(code));
	if (!code->kernel.symbols.count && code->kernel.image)
		TRY(image_load_locked(code, code->kernel.image));
	return module_link(code, image);
}

static struct error *load_by_origin(struct code *code, struct image_entry *image)
{
	switch (image->key.origin) {
	case ORIGIN_FILE:
		return find_file(code, image);
	case ORIGIN_GIVEN:
		image_is_in(image, image->given, false);
		return NULL;
	case ORIGIN_DUMP:
		return load_dump(code, image);
	case ORIGIN_KERNEL:
		return kernel_load(code, image);
	case ORIGIN_MODULE:
		return load_module(code, image);
	case ORIGIN_GENERATED:
		image_is_live(image);
		return NULL;
	case ORIGIN_ANONYMOUS:
		break;
	}
	return image_is_missing(
		image,
		code_text(code,
			  "code in anonymous memory (%s), as a JIT compiler makes, is not recorded",
			  image->key.name),
		code->recording->generated.copies.count ? ADVICE_MORE_CODE : ADVICE_JIT);
}

struct error *image_load_locked(struct code *code, struct image_entry *image)
{
	if (atomic_load_explicit(&image->loaded, memory_order_relaxed))
		return NULL;
	TRY(load_by_origin(code, image));
	atomic_store_explicit(&image->loaded, true, memory_order_release);
	return NULL;
}

struct error *image_load(struct code *code, struct image *image)
{
	if (atomic_load_explicit(&image_entry(image)->loaded, memory_order_acquire))
		return NULL;
	pthread_mutex_lock(&code->lock);

	struct error *error = image_load_locked(code, image_entry(image));

	pthread_mutex_unlock(&code->lock);
	return error;
}

/* Up to `most` bytes from `offset`. */
static void take_bytes(struct region_entry *region, const struct binary *binary, uint64_t offset,
		       uint64_t most)
{
	offset = MIN(offset, binary->size);
	region->region.bytes = binary->bytes + offset;
	region->region.size = MIN(MIN(region->size, most), MIN(binary->size - offset, UINT32_MAX));
}

static struct error *load_live_text(struct code *code, struct region_entry *region)
{
	const struct stored_code *text = region->live_text;
	AUTO_BINARY struct binary *binary = NULL;

	TRY(only_if_out_of_memory(
		binary_open_part(text->fd, text->name, text->offset, text->size, &binary)));
	if (!binary)
		return NULL;

	const struct binary *kept = code_keep_binary(code, &binary);

	TRY_ALLOC(kept);
	take_bytes(region, kept, region->offset - text->address, UINT64_MAX);
	return NULL;
}

/* There may be more copies than a process can have mappings, so they share one. */
static struct error *load_generated(struct code *code, struct region_entry *region)
{
	const struct stored_code *copy = region->live_text;

	if (!code->generated) {
		AUTO_BINARY struct binary *binary = NULL;

		TRY(binary_open_part(copy->fd, THE_RECORDING, 0, UINT64_MAX, &binary));
		TRY_ALLOC(code->generated = code_keep_binary(code, &binary));
	}
	take_bytes(region, code->generated, copy->offset + (region->offset - copy->address),
		   UINT64_MAX);
	return NULL;
}

/* The kernel is one mapping, which goes on for as long as its segments keep their distance. */
static void load_from_vmlinux(struct region_entry *region, const struct binary *vmlinux)
{
	uint64_t address = region->region.file_address, offset, end = address;

	if (!elf_file_offset_of(&vmlinux->elf, address, &offset))
		return;
	array_for_each (segment, &vmlinux->elf.segments)
		if (segment->address - segment->offset == address - offset)
			end = MAX(end, segment->address + segment->size);
	take_bytes(region, vmlinux, offset, end - address);
}

static struct error *load_region(struct code *code, struct region_entry *region)
{
	struct image_entry *image = image_entry(region->region.image);
	uint64_t *address = &region->region.file_address;

	TRY(image_load_locked(code, image));
	*address = image->image.is_kernel ? region->offset - image->slide
					  : region->offset + image->key.base;
	if (image->image.state != IMAGE_FOUND)
		return NULL;
	if (image->image.is_generated)
		return load_generated(code, region);
	if (region->live_text)
		return load_live_text(code, region);
	if (image->key.origin == ORIGIN_KERNEL) {
		load_from_vmlinux(region, image->binary);
	} else if (image->key.origin == ORIGIN_MODULE) {
		take_bytes(region, image->text, region->offset - image->key.base, UINT64_MAX);
	} else if (image->text) {
		take_bytes(region, image->text, region->offset, UINT64_MAX);
	} else {
		take_bytes(region, image->binary, region->offset, UINT64_MAX);
		elf_file_address_of_mapping(&image->binary->elf, region->offset, region->size,
					    address);
	}
	return NULL;
}

struct error *mapping_load(struct code *code, const struct mapping *mapping)
{
	struct region_entry *region = region_entry(mapping->region);
	struct error *error = NULL;

	if (likely(atomic_load_explicit(&region->loaded, memory_order_acquire)))
		return NULL;
	pthread_mutex_lock(&code->lock);
	if (!atomic_load_explicit(&region->loaded, memory_order_relaxed)) {
		error = load_region(code, region);
		atomic_store_explicit(&region->loaded, !error, memory_order_release);
	}
	pthread_mutex_unlock(&code->lock);
	return error;
}

struct image_file image_file(struct code *code __attribute__((unused)), const struct image *image)
{
	const struct binary *binary = image_entry(image)->binary;

	return binary_is_elf(binary) ? (struct image_file){ binary->bytes, binary->size }
				     : (struct image_file){ NULL, 0 };
}

bool image_is_loaded(const struct image *image)
{
	return image_entry(image)->loaded;
}
