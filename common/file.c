/* Loops around short reads and writes. */
#include "common/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>

#include "common/text.h"

#include "common/array.h"
#include "common/units.h"

#define OPEN_FOLDERS 16 /* for nftw */

struct error *file_read_at(int fd, const char *name, uint64_t offset, void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(
			pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done)));

		if (got < 0)
			return error_errno("cannot read %s at offset %#" PRIx64, name,
					   offset + done);
		if (got == 0)
			return error_damaged("%s is cut short at offset %#" PRIx64, name,
					     offset + done);
		done += got;
	}
	return NULL;
}

struct error *file_write(int fd, const char *name, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t put =
			TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));

		if (put == 0)
			errno = EIO;
		if (put <= 0)
			return error_errno("cannot write %s", name);
		done += put;
	}
	return NULL;
}

struct error *file_read_all(const char *path, size_t most, char **bytes, size_t *size)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	AUTO_FREE char *text = NULL;
	size_t used = 0, capacity = 0;

	if (fd < 0)
		return error_errno("cannot open %s", path);
	for (ssize_t got = 1; got; used += got) {
		if (used > most)
			return error_new("%s is larger than the limit of %s", path,
					 format_size(most).text);
		if (capacity - used <= 4 * KIB)
			TRY_ALLOC(array_grow(&text, &capacity, used + 4 * KIB + 1, 1));
		got = TEMP_FAILURE_RETRY(read(fd, text + used, capacity - used - 1));
		if (got < 0)
			return error_errno("cannot read %s", path);
	}
	text[used] = '\0';
	*bytes = TAKE(text);
	if (size)
		*size = used;
	return NULL;
}

const char *temporary_folder(void)
{
	const char *folder = getenv("TMPDIR");

	if (folder && *folder)
		return folder;
	/* /tmp is often held in memory, and a trace can be larger than that. */
	return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status, (void)kind, (void)place;
	remove(path);
	return 0;
}

void remove_tree(const char *path)
{
	nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

struct error *temporary_file_failure(struct error *error)
{
	return error_hint(error, "try: set TMPDIR to a writable folder with enough room");
}

struct error *temporary_file_open(int *fd)
{
	const char *folder = temporary_folder();
	AUTO_FREE char *path = text_format("%s/cstrace-XXXXXX", folder);

	TRY_ALLOC(path);
	*fd = mkostemp(path, O_CLOEXEC);
	if (*fd < 0)
		return temporary_file_failure(
			error_errno("cannot make a temporary file in %s", folder));
	unlink(path);
	return NULL;
}
