/* An arena, a table of strings and a list of descriptors, all released at once. */
#include "decode/input/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "common/array.h"
#include "common/file.h"
#include "common/map.h"
#include "common/text.h"
#include "common/units.h"
#include "decode/input/limits.h"

#define BLOCK_SIZE (64 * KIB)
#define COPY_SIZE (256 * KIB)

struct recording_storage {
	ARRAY(void *) blocks;
	uint8_t *next; /* the free part of the last shared block */
	size_t left;
	struct map strings; /* by hash */
	struct map files;   /* the address of a stored path -> struct input_file */
	ARRAY(int) fds;
};

struct recording_storage *storage_new(void)
{
	return calloc(1, sizeof(struct recording_storage));
}

void storage_free(struct recording_storage *storage)
{
	if (!storage)
		return;
	array_for_each (block, &storage->blocks)
		free(*block);
	array_for_each (fd, &storage->fds)
		close(*fd);
	array_free(&storage->blocks);
	array_free(&storage->fds);
	map_free(&storage->strings);
	map_free(&storage->files);
	free(storage);
}

static void *add_block(struct recording_storage *storage, size_t size)
{
	void *block = malloc(size);

	if (block && array_push(&storage->blocks, block))
		return block;
	free(block);
	return NULL;
}

void *storage_alloc(struct recording_storage *storage, size_t size)
{
	if (size > BLOCK_SIZE / 8)
		return add_block(storage, size);
	size = roundup(MAX(size, 1), sizeof(uint64_t));
	if (size > storage->left) {
		uint8_t *block = add_block(storage, BLOCK_SIZE);

		if (!block)
			return NULL;
		storage->next = block;
		storage->left = BLOCK_SIZE;
	}
	storage->next += size;
	storage->left -= size;
	return storage->next - size;
}

void *storage_copy(struct recording_storage *storage, const void *bytes, size_t size)
{
	void *copy = storage_alloc(storage, size);

	return copy ? memcpy(copy, bytes, size) : NULL;
}

static uint64_t fnv1a(const char *text, size_t length)
{
	uint64_t hash = 0xcbf29ce484222325;

	for (size_t i = 0; i < length; i++)
		hash = (hash ^ (uint8_t)text[i]) * 0x100000001b3;
	return hash;
}

const char *storage_string(struct recording_storage *storage, const char *text, size_t most)
{
	size_t length = most == SIZE_MAX ? strlen(text) : strnlen(text, most);

	for (uint64_t key = fnv1a(text, length);; key++) {
		struct map_entry *entry = map_add(&storage->strings, key);

		if (!entry)
			return NULL;
		char *known = entry->pointer;

		if (known && (strncmp(known, text, length) != 0 || known[length]))
			continue;
		if (!known && (known = storage_alloc(storage, length + 1))) {
			memcpy(known, text, length);
			known[length] = '\0';
			entry->pointer = known;
		}
		return known;
	}
}

const char *storage_format(struct recording_storage *storage, const char *format, ...)
{
	AUTO_FREE char *text = TEXT_OF_ARGUMENTS(format);

	return text ? storage_string(storage, text, strlen(text)) : NULL;
}

static struct error *keep_descriptor(struct recording_storage *storage, int fd)
{
	if (array_push(&storage->fds, fd))
		return NULL;
	close(fd);
	return error_no_memory();
}

size_t storage_open_files(const struct recording_storage *storage)
{
	return storage->fds.count;
}

struct error *storage_open(struct recording_storage *storage, const char *path,
			   struct input_file *file)
{
	const char *name = storage_string(storage, path, SIZE_MAX);
	struct stat status;

	TRY_ALLOC(name);
	const struct input_file *known = map_pointer(&storage->files, (uintptr_t)name);

	if (known) {
		*file = *known;
		return NULL;
	}
	/* Looked at first, because merely opening a device can act on it. */
	if (stat(path, &status))
		return error_errno("cannot open %s", path);
	if (!S_ISREG(status.st_mode))
		return error_new("cannot read %s: it is not a regular file", path);
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0) {
		struct error *error = error_errno("cannot open %s", path);

		if (error->number == EACCES && status.st_uid != geteuid())
			return error_hint(error,
					  "it belongs to another user; try: sudo chown $USER %s",
					  path);
		return error;
	}
	TRY(keep_descriptor(storage, fd));
	*file = (struct input_file){ fd, name, status.st_size };
	struct map_entry *entry = map_add(&storage->files, (uintptr_t)name);

	TRY_ALLOC(entry && (entry->pointer = storage_copy(storage, file, sizeof *file)));
	return NULL;
}

static struct error *spool_stream(struct recording_storage *storage, int fd, const char *name,
				  struct input_file *spool)
{
	AUTO_FREE uint8_t *buffer = malloc(COPY_SIZE);

	TRY_ALLOC(buffer);
	TRY(spool_open(storage, name, spool));
	for (;;) {
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, buffer, COPY_SIZE));

		if (got < 0)
			return error_errno("cannot read %s", name);
		if (got == 0)
			return NULL;
		TRY(spool_append(spool, buffer, got));
	}
}

static struct error *open_standard_input(struct recording_storage *storage, struct input_file *file)
{
	const char *name = "standard input";
	struct stat status;

	if (fstat(STDIN_FILENO, &status))
		return error_errno("cannot read %s", name);
	if (S_ISCHR(status.st_mode))
		return error_hint(error_new("%s is neither a pipe nor a file", name),
				  "try: perf record -e cs_etm//u -o - COMMAND | cstrace report -");
	if (!S_ISREG(status.st_mode) || lseek(STDIN_FILENO, 0, SEEK_CUR) != 0)
		return spool_stream(storage, STDIN_FILENO, name, file);
	int fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		return error_errno("cannot read %s", name);
	*file = (struct input_file){ fd, name, status.st_size };
	return keep_descriptor(storage, fd);
}

struct error *storage_open_stream(struct recording_storage *storage, const char *path,
				  struct input_file *file)
{
	struct stat status;

	if (strcmp(path, "-") == 0)
		return open_standard_input(storage, file);
	if (stat(path, &status) || !S_ISFIFO(status.st_mode))
		return storage_open(storage, path, file);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return error_errno("cannot open %s", path);
	return spool_stream(storage, fd, path, file);
}

struct error *storage_load(struct recording_storage *storage, const struct input_file *file,
			   uint64_t offset, size_t size, const char **bytes)
{
	if (size > MAX_SECTION_SIZE)
		return error_new("%s has %s of metadata in one piece, above the limit of %s",
				 file->name, format_size(size).text,
				 format_size(MAX_SECTION_SIZE).text);
	char *copy = storage_alloc(storage, size + 1);

	TRY_ALLOC(copy);
	TRY(file_read_at(file->fd, file->name, offset, copy, size));
	copy[size] = '\0';
	*bytes = copy;
	return NULL;
}

struct error *spool_open(struct recording_storage *storage, const char *name,
			 struct input_file *spool)
{
	int fd;

	TRY_ALLOC(name = storage_string(storage, name, SIZE_MAX));
	TRY(temporary_file_open(&fd));
	*spool = (struct input_file){ fd, name, 0 };
	return keep_descriptor(storage, fd);
}

struct error *spool_append(struct input_file *spool, const void *bytes, size_t size)
{
	if (size > MAX_SPOOL_SIZE - spool->size)
		return error_new("%s is larger than the limit of %s", spool->name,
				 format_size(MAX_SPOOL_SIZE).text);
	struct error *error = file_write(spool->fd, "a temporary file", bytes, size);

	if (error)
		return temporary_file_failure(error);
	spool->size += size;
	return NULL;
}

struct error *spool_copy(struct input_file *spool, const struct input_file *from, uint64_t offset,
			 uint64_t size)
{
	AUTO_FREE uint8_t *buffer = malloc(MIN(size + 1, COPY_SIZE));

	TRY_ALLOC(buffer);
	for (uint64_t done = 0; done < size; done += COPY_SIZE) {
		size_t part = MIN(size - done, COPY_SIZE);

		TRY(file_read_at(from->fd, from->name, offset + done, buffer, part));
		TRY(spool_append(spool, buffer, part));
	}
	return NULL;
}
