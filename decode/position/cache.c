/* A file is its content, its key, and a checksum of both. It is renamed into place when whole. */
#include "decode/position/cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <zlib.h>

#include "common/array.h"
#include "common/file.h"
#include "common/text.h"

#define CACHE_LIMIT (256 * MIB)
#define CHECKSUM_STEP (4 * MIB)

/* NULL if the user has no home. */
static char *cache_folder(void)
{
	const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");

	if (cache && *cache == '/')
		return text_format("%s/cstrace/positions", cache);
	return home && *home == '/' ? text_format("%s/.cache/cstrace/positions", home) : NULL;
}

static char *path_of(const struct packer *key)
{
	AUTO_FREE char *folder = key ? cache_folder() : NULL;

	return folder ? text_format("%s/%08lx", folder, crc32_z(0, key->bytes, key->size)) : NULL;
}

static size_t ending_size(const struct cache_file *file)
{
	return (file->key ? file->key->size : 0) + sizeof file->checksum;
}

static bool map_file(struct cache_file *file, int fd)
{
	void *mapped = mmap(NULL, file->size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (mapped == MAP_FAILED)
		return false;
	file->mapped = mapped;
	file->content = reader_of(mapped, file->size - ending_size(file), "the index", 0);
	return true;
}

/* Little of a large one is needed afterwards, so its pages are let go. */
static bool is_whole(const struct cache_file *file)
{
	uint8_t *bytes = file->mapped;
	uint64_t size = file->size - sizeof file->checksum;
	uint32_t checksum = 0;

	for (uint64_t at = 0; at < size; at += CHECKSUM_STEP) {
		checksum = crc32_z(checksum, bytes + at, MIN(size - at, CHECKSUM_STEP));
		if (size > CHECKSUM_STEP)
			madvise(bytes + at, MIN(size - at, CHECKSUM_STEP), MADV_DONTNEED);
	}
	return memcmp(bytes + size, &checksum, sizeof checksum) == 0 &&
	       memcmp(file->content.end, file->key->bytes, file->key->size) == 0;
}

bool cache_find(const struct packer *key, struct cache_file *file)
{
	AUTO_FREE char *path = path_of(key);
	AUTO_CLOSE int fd = path ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
	struct stat status;

	*file = (struct cache_file){ .key = key };
	if (fd < 0 || fstat(fd, &status) != 0 || status.st_uid != geteuid())
		return false;
	file->size = status.st_size;
	if (file->size < ending_size(file) || !map_file(file, fd) || !is_whole(file)) {
		cache_close(file);
		return false;
	}
	futimens(fd, NULL);
	return true;
}

static bool make_folders_for(char *path)
{
	struct statvfs disk = { 0 };

	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, S_IRWXU);
		statvfs(path, &disk);
		*slash = '/';
	}
	return (uint64_t)disk.f_bavail * disk.f_frsize >= CACHE_LIMIT;
}

struct error *cache_begin(const struct packer *key, struct cache_file *file)
{
	AUTO_FREE char *path = path_of(key);
	AUTO_FREE char *temporary = path ? text_format("%s-XXXXXX", path) : NULL;
	int fd = temporary && make_folders_for(temporary) ? mkostemp(temporary, O_CLOEXEC) : -1;

	*file = (struct cache_file){ .key = key };
	if (fd >= 0)
		file->temporary_path = TAKE(temporary);
	else
		TRY(temporary_file_open(&fd));
	if ((file->stream = fdopen(fd, "w")))
		return NULL;
	close(fd);
	return error_no_memory();
}

static struct error *write_bytes(struct cache_file *file, const void *bytes, size_t size)
{
	if (!size)
		return NULL;
	file->checksum = crc32_z(file->checksum, bytes, size);
	file->size += size;
	if (fwrite(bytes, size, 1, file->stream) == 1)
		return NULL;
	return error_errno("cannot write an index to %s",
			   file->temporary_path ?: temporary_folder());
}

struct error *cache_write(struct cache_file *file, struct packer *bytes)
{
	TRY(packer_check(bytes));
	TRY(write_bytes(file, bytes->bytes, bytes->size));
	bytes->size = 0;
	return NULL;
}

struct cached {
	char name[NAME_MAX + 1];
	struct stat status;
};

static int newest_first(const void *one, const void *other)
{
	const struct cached *a = one, *b = other;

	return COMPARE(b->status.st_mtime, a->status.st_mtime);
}

/* Removes those that were used longest ago. */
static void prune(void)
{
	AUTO_FREE char *path = cache_folder();
	AUTO_ARRAY ARRAY(struct cached) files = { 0 };
	DIR *folder = path ? opendir(path) : NULL;
	uint64_t size = 0;

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		struct cached file;

		snprintf(file.name, sizeof file.name, "%s", entry->d_name);
		if (fstatat(dirfd(folder), file.name, &file.status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISREG(file.status.st_mode) && !array_push(&files, file))
			break;
	}
	array_sort(&files, newest_first);
	array_for_each (file, &files)
		if ((size += file->status.st_size) > CACHE_LIMIT)
			unlinkat(dirfd(folder), file->name, 0);
	closedir(folder);
}

struct error *cache_finish(struct cache_file *file)
{
	AUTO_FREE char *path = path_of(file->key);

	if (file->key)
		TRY(write_bytes(file, file->key->bytes, file->key->size));
	TRY(write_bytes(file, &(uint32_t){ file->checksum }, sizeof file->checksum));
	if (fflush(file->stream) != 0 || !map_file(file, fileno(file->stream)))
		return error_errno("cannot write an index to %s",
				   file->temporary_path ?: temporary_folder());
	if (path && file->temporary_path && rename(file->temporary_path, path) == 0) {
		free(TAKE(file->temporary_path));
		prune();
	}
	return NULL;
}

void cache_close(struct cache_file *file)
{
	if (file->mapped)
		munmap(file->mapped, file->size);
	if (file->temporary_path)
		unlink(file->temporary_path);
	free(file->temporary_path);
	close_stream(&file->stream);
	*file = (struct cache_file){ 0 };
}
