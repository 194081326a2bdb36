/* Whole reads and writes, with errors that name the file. */
#pragma once

#include "common/error.h"

/* Reads exactly `size` bytes at `offset`. A file that ends before is an ERROR_DAMAGED. */
MUST_CHECK struct error *file_read_at(int fd, const char *name, uint64_t offset, void *bytes,
				      size_t size);

MUST_CHECK struct error *file_write(int fd, const char *name, const void *bytes, size_t size);

/* TMPDIR, or else a folder on disk. */
const char *temporary_folder(void);

/* Opens a new file there, which has no name. */
MUST_CHECK struct error *temporary_file_open(int *fd);

/* Adds what to do about a failure to write such a file. */
ERROR_MAKER struct error *temporary_file_failure(struct error *error);

/* Removes what it can of a file, or of a folder with all in it. It follows no link. */
void remove_tree(const char *path);

/*
 * Reads a file of at most `most` bytes to its end, also one in /proc or /sys, and adds a NUL.
 * The caller frees `*bytes`. `size` may be NULL.
 */
MUST_CHECK struct error *file_read_all(const char *path, size_t most, char **bytes, size_t *size);
