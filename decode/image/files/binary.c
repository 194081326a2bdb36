/* Maps files into memory. */
#include "decode/image/files/binary.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

struct error *only_if_out_of_memory(struct error *error)
{
	if (error == error_no_memory())
		return error;
	error_free(error);
	return NULL;
}

int open_regular_file(const char *path)
{
	struct stat status;

	/* Opening a device can have effects, so look first. */
	if (stat(path, &status))
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = S_ISDIR(status.st_mode) ? EISDIR : ESPIPE;
		return -1;
	}
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

/* Consumes `*made`. */
static struct error *finish(struct binary **made, const char *name, struct binary **result)
{
	struct binary *binary = *made;

	TRY_ALLOC(binary->name = strdup(name));
	if (binary->size >= SELFMAG && memcmp(binary->bytes, ELFMAG, SELFMAG) == 0)
		TRY(only_if_out_of_memory(elf_file_open_memory(binary->bytes, binary->size,
							       binary->name, &binary->elf)));
	*result = TAKE(*made);
	return NULL;
}

struct error *binary_open_part(int fd, const char *name, uint64_t offset, uint64_t size,
			       struct binary **result)
{
	uint64_t lead = offset % sysconf(_SC_PAGESIZE);
	struct stat status;

	if (fstat(fd, &status))
		return error_errno("cannot read %s", name);
	if (offset >= (uint64_t)status.st_size || !size)
		return error_new("%s is empty", name);
	size = MIN(size, status.st_size - offset);

	AUTO_BINARY struct binary *binary = calloc(1, sizeof *binary);

	TRY_ALLOC(binary);

	uint8_t *mapped = mmap(NULL, lead + size, PROT_READ, MAP_PRIVATE, fd, offset - lead);

	if (mapped == MAP_FAILED)
		return error_errno("cannot map %s", name);
	*binary = (struct binary){
		.bytes = mapped + lead, .size = size, .mapped = mapped, .mapped_size = lead + size
	};
	return finish(&binary, name, result);
}

struct error *binary_open(const char *path, struct binary **binary)
{
	AUTO_CLOSE int fd = open_regular_file(path);

	if (fd < 0 && errno == ESPIPE)
		return error_new("%s is not a regular file", path);
	if (fd < 0)
		return error_errno("cannot open %s", path);
	return binary_open_part(fd, path, 0, UINT64_MAX, binary);
}

struct error *binary_adopt(void *bytes, size_t size, const char *name, struct binary **result)
{
	AUTO_BINARY struct binary *binary = calloc(1, sizeof *binary);

	if (!binary) {
		free(bytes);
		return error_no_memory();
	}
	*binary = (struct binary){ .bytes = bytes, .size = size, .allocated = bytes };
	return finish(&binary, name, result);
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	elf_file_close(&binary->elf);
	if (binary->mapped)
		munmap(binary->mapped, binary->mapped_size);
	free(binary->allocated);
	free(binary->name);
	free(binary);
}

void binary_release(struct binary **variable)
{
	binary_free(*variable);
}

bool binary_is_elf(const struct binary *binary)
{
	return binary && binary->elf.elf;
}

bool binary_is_for_arm(const struct binary *binary)
{
	return binary->elf.machine == EM_AARCH64 || binary->elf.machine == EM_ARM;
}

bool binary_has_code(const struct binary *binary)
{
	bool lacks_some = false;

	array_for_each (section, &binary->elf.sections) {
		if (section->is_code && section->header.sh_type != SHT_NOBITS)
			return true;
		lacks_some |= section->is_code;
	}
	return !lacks_some;
}
