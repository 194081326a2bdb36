/* Making TRAILER_CODE entries. */
#include "capture/code/embed.h"

#include <sys/auxv.h>
#include <sys/stat.h>

#include "elf/file.h"

#define VDSO_PATH "[vdso]"

static void pack_code_fields(struct packer *fields, const struct mapped_file *file,
			     const struct build_id *id, uint64_t content_size)
{
	pack_u32(fields, file->major);
	pack_u32(fields, file->minor);
	pack_u64(fields, file->inode);
	pack_u32(fields, id->size);
	pack_bytes(fields, id->bytes, BUILD_ID_SIZE);
	pack_u64(fields, content_size);
	pack_string(fields, file->path);
}

/* Code can also be mapped from what is no ELF file, and so has no ID. */
static struct build_id build_id_after(struct error *opening, const struct elf_file *elf)
{
	struct build_id id = opening ? (struct build_id){ 0 } : elf->build_id;

	error_free(opening);
	return id;
}

struct error *embed_file(struct writer *writer, int fd, const struct mapped_file *file,
			 uint64_t limit, bool *whole)
{
	AUTO_CLOSE_ELF struct elf_file elf = { 0 };
	AUTO_PACKER struct packer fields = { 0 };
	struct build_id id = build_id_after(elf_file_open(fd, file->path, &elf), &elf);
	struct stat status;

	if (fstat(fd, &status) != 0)
		return error_errno("cannot read %s", file->path);
	*whole = (uint64_t)status.st_size <= limit;

	struct content content = { { .fd = fd, .name = file->path },
				   0,
				   *whole ? status.st_size : 0 };

	pack_code_fields(&fields, file, &id, content.size);
	TRY(writer_add_build_id(writer, file->path, &id, false));
	return spool_add_content(writer_spool(writer), TRAILER_CODE, &fields, content);
}

struct error *embed_vdso(struct writer *writer)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number. */
	const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	AUTO_CLOSE_ELF struct elf_file elf = { 0 };
	AUTO_PACKER struct packer fields = { 0 };

	if (!image || image->e_ident[EI_CLASS] != ELFCLASS64)
		return NULL;

	/* The section headers come last in it. */
	size_t size = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;
	AUTO_FREE void *copy = malloc(size);

	TRY_ALLOC(copy);
	memcpy(copy, image, size);

	struct build_id id =
		build_id_after(elf_file_open_memory(copy, size, VDSO_PATH, &elf), &elf);

	elf_file_close(&elf);
	pack_code_fields(&fields, &(struct mapped_file){ .path = VDSO_PATH }, &id, size);
	pack_bytes(&fields, image, size);
	TRY(writer_add_build_id(writer, VDSO_PATH, &id, false));
	return spool_add(writer_spool(writer), TRAILER_CODE, &fields);
}
