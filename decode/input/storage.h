/* What a recording owns until it is closed: memory, open files and temporary files. */
#pragma once

#include "common/error.h"

struct recording_storage;

/* A regular file that is read with pread. */
struct input_file {
	int fd;
	const char *name; /* for messages */
	uint64_t size;
};

/* Each of these gives NULL when memory is short. */
MUST_CHECK struct recording_storage *storage_new(void);
MUST_CHECK void *storage_alloc(struct recording_storage *storage, size_t size); /* 8-aligned */
MUST_CHECK void *storage_copy(struct recording_storage *storage, const void *bytes, size_t size);
MUST_CHECK const char *storage_format(struct recording_storage *storage, const char *format, ...)
	PRINTF_LIKE(2, 3);

/* The text up to a NUL or `most` bytes. Equal texts share one copy, so pointers can be compared. */
MUST_CHECK const char *storage_string(struct recording_storage *storage, const char *text,
				      size_t most);

/* Accepts NULL. */
void storage_free(struct recording_storage *storage);

#define AUTO_STORAGE CLEANUP(storage_release)

static inline void storage_release(struct recording_storage **storage)
{
	storage_free(*storage);
}

/* Refuses all but a regular file, without waiting on a FIFO. A path is opened only once. */
MUST_CHECK struct error *storage_open(struct recording_storage *storage, const char *path,
				      struct input_file *file);

/* The same for what the user named: it may also be "-" or a pipe, which is copied to its end. */
MUST_CHECK struct error *storage_open_stream(struct recording_storage *storage, const char *path,
					     struct input_file *file);

size_t storage_open_files(const struct recording_storage *storage);

/* Reads a part of a file into the storage, and adds a NUL. */
MUST_CHECK struct error *storage_load(struct recording_storage *storage,
				      const struct input_file *file, uint64_t offset, size_t size,
				      const char **bytes);

/* A new, empty temporary file that has no name in the file system. */
MUST_CHECK struct error *spool_open(struct recording_storage *storage, const char *name,
				    struct input_file *spool);
MUST_CHECK struct error *spool_append(struct input_file *spool, const void *bytes, size_t size);
MUST_CHECK struct error *spool_copy(struct input_file *spool, const struct input_file *from,
				    uint64_t offset, uint64_t size);
