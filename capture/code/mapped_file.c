/* Trying the ways through /proc to a mapped file, and checking where each leads. */
#include "capture/code/mapped_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "capture/topology/sysfs.h"
#include "common/advice.h"

/* Odd, so that no two inodes of one device have one key. */
#define SPREADING_FACTOR 0x9e3779b97f4a7c15ULL

uint64_t mapped_file_key(const struct mapped_file *file)
{
	return file->inode * SPREADING_FACTOR ^ makedev(file->major, file->minor);
}

bool mapped_file_of(const struct record *record, struct mapped_file *file)
{
	const struct mmap2_record *mapping = RECORD_AS(mmap2_record, record);

	if (record->header->type != PERF_RECORD_MMAP2 ||
	    record->header->misc & PERF_RECORD_MISC_MMAP_DATA || !mapping->inode ||
	    mapping->path[0] != '/')
		return false;
	*file = (struct mapped_file){ mapping->major, mapping->minor, mapping->inode,
				      mapping->path };
	return true;
}

static bool is_link_to(const char *link, const char *path)
{
	char target[PATH_MAX] = "";

	return readlink(link, target, sizeof target - 1) > 0 && strcmp(target, path) == 0;
}

/*
 * Devices are not compared: on btrfs and overlayfs, stat tells of another than the record. Old
 * overlayfs has another inode number too, so a mapping's own link is also believed for its name.
 */
static int open_checked(const char *path, const struct mapped_file *file, bool is_the_mapping)
{
	/* O_PATH first, since opening whatever is there now could block, or start a device. */
	AUTO_CLOSE int found = open(path, O_PATH | O_CLOEXEC);
	struct stat status;

	if (found < 0 || fstat(found, &status) != 0 || !S_ISREG(status.st_mode))
		return -1;
	if (status.st_ino != file->inode && !(is_the_mapping && is_link_to(path, file->path)))
		return -1;
	return open(sysfs_path("/proc/self/fd", "%d", found).text, O_RDONLY | O_CLOEXEC);
}

int open_file_of(const struct record *record, int relative)
{
	const struct mmap2_record *mapping = RECORD_AS(mmap2_record, record);
	struct mapped_file file;

	if (!mapped_file_of(record, &file))
		return -1;

	struct sysfs_path path =
		sysfs_path("/proc", "%d/map_files/%" PRIx64 "-%" PRIx64, mapping->pid,
			   mapping->start, mapping->start + mapping->size);
	int fd = open_checked(path.text, &file, true);

	if (fd < 0)
		fd = open_checked(sysfs_path("/proc", "%d/exe", mapping->pid).text, &file, false);
	for (int i = 0; i < 2 && fd < 0; i++) {
		path = sysfs_path("/proc", "%d/root%s", i ? relative : mapping->pid, file.path);
		fd = open_checked(path.text, &file, false);
	}
	return fd < 0 ? open_checked(file.path, &file, false) : fd;
}

struct error *warn_of_unreadable(struct notes *warnings, const char *path)
{
	return notes_add(warnings,
			 "cannot read %s, so its code may not be in the recording; " ADVICE_SYMFS,
			 path);
}
