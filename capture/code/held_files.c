/* One descriptor for each file, however many mappings use it. */
#include "capture/code/held_files.h"

#include <sys/stat.h>

/* Further files are opened only for a dump. This leaves room below the usual limit of 4096. */
#define MOST_HELD_FILES 3072

static struct held_file *hold(struct map *files, uint64_t key, const struct record *record)
{
	AUTO_CLOSE int fd = files->count < MOST_HELD_FILES ? open_file_of(record, 0) : -1;
	AUTO_FREE struct held_file *held = fd < 0 ? NULL : malloc(sizeof *held);
	struct map_entry *entry = held ? map_add(files, key) : NULL;

	if (!entry)
		return NULL;
	*held = (struct held_file){ .key = key, .fd = fd };
	fd = -1;
	return entry->pointer = TAKE(held);
}

struct held_file *held_file_take(struct map *files, const struct record *record)
{
	struct mapped_file file;

	if (!mapped_file_of(record, &file))
		return NULL;

	uint64_t key = mapped_file_key(&file);
	struct held_file *held = map_pointer(files, key) ?: hold(files, key, record);

	if (held)
		held->users++;
	return held;
}

void held_file_release(struct map *files, struct held_file *held)
{
	if (!held || --held->users)
		return;
	map_remove(files, held->key);
	close(held->fd);
	free(held);
}

uint64_t file_version(int fd)
{
	struct stat status;

	if (fstat(fd, &status) != 0)
		return 0;
	return status.st_mtim.tv_sec * NS_PER_SECOND + status.st_mtim.tv_nsec + status.st_size;
}
