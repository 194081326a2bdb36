/* The bytes of one file, or of a part of the recording, with its ELF headers if it has them. */
#pragma once

#include "elf/file.h"

struct binary {
	char *name; /* its path, for people */
	const uint8_t *bytes;
	size_t size;
	struct elf_file elf; /* zeroed if it is no ELF file */
	void *mapped, *allocated;
	size_t mapped_size;
};

#define AUTO_BINARY CLEANUP(binary_release)

/* Opens a regular file to read, and never a FIFO or a device. -1 with errno set otherwise. */
int open_regular_file(const char *path);

MUST_CHECK struct error *binary_open(const char *path, struct binary **binary);

/* Up to `size` bytes from `offset`: fewer if the file ends first. */
MUST_CHECK struct error *binary_open_part(int fd, const char *name, uint64_t offset, uint64_t size,
					  struct binary **binary);

/* Takes `bytes`, which came from malloc, also when it fails. */
MUST_CHECK struct error *binary_adopt(void *bytes, size_t size, const char *name,
				      struct binary **binary);

/* Both accept NULL. */
void binary_free(struct binary *binary);
void binary_release(struct binary **variable);

/* Accepts NULL. */
bool binary_is_elf(const struct binary *binary);

bool binary_is_for_arm(const struct binary *binary);

/* False of a separate debug file, which has the build ID and the headers of code that it lacks. */
bool binary_has_code(const struct binary *binary);

/* Passes on only a shortage of memory: any other reason makes a file unusable, and no more. */
MUST_CHECK struct error *only_if_out_of_memory(struct error *error);
