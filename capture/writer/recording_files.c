/* Creating a recording's files without destroying what was there. */
#include "capture/writer/recording_files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "common/text.h"
#include "common/trailer.h"

static struct error *with_output_hint(struct error *error)
{
	return error_hint(error, "name a file on a writable disk with -o FILE");
}

struct error *recording_files_check(const char *path)
{
	AUTO_FREE char *copy = strdup(path);
	struct stat status;

	TRY_ALLOC(copy);
	if (!*path || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
		return with_output_hint(
			error_new("cannot record to '%s': it is no regular file", path));
	if (faccessat(AT_FDCWD, dirname(copy), W_OK | X_OK, AT_EACCESS) != 0)
		return with_output_hint(error_errno("cannot create %s", path));
	return NULL;
}

/* An unfinished recording needs its spool, so the two move together. */
static struct error *keep_old(const char *path, const char *spool)
{
	AUTO_FREE char *old = text_format("%s" OLD_FILE_SUFFIX, path);
	AUTO_FREE char *old_spool = text_format("%s" OLD_FILE_SUFFIX TRAILER_PART_SUFFIX, path);

	TRY_ALLOC(old && old_spool);
	if (rename(path, old) != 0) {
		if (errno != ENOENT)
			return error_errno("cannot keep the existing %s as %s", path, old);
		unlink(spool);
	} else if (rename(spool, old_spool) != 0) {
		if (errno != ENOENT)
			return error_errno("cannot keep the existing %s as %s", spool, old_spool);
		unlink(old_spool);
	}
	return NULL;
}

static int create(const char *path)
{
	return open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

struct error *recording_files_create(const char *path, struct recording_files *files)
{
	AUTO_FREE char *spool = text_format("%s" TRAILER_PART_SUFFIX, path);

	TRY_ALLOC(spool);
	TRY(recording_files_check(path));
	TRY(keep_old(path, spool));

	int fd = create(path);

	if (fd < 0)
		return with_output_hint(error_errno("cannot create %s", path));

	int spool_fd = create(spool);

	if (spool_fd < 0) {
		struct error *error = with_output_hint(error_errno("cannot create %s", spool));

		close(fd);
		unlink(path);
		return error;
	}
	*files = (struct recording_files){ { .fd = fd, .name = path },
					   { .fd = spool_fd, .name = TAKE(spool) } };
	return NULL;
}

struct recording_files recording_files_of_stream(struct stream_sender *stream)
{
	return (struct recording_files){ { -1, stream->name, stream, STREAM_FILE },
					 { -1, stream->name, stream, STREAM_PART } };
}

struct error *recording_files_hint(struct error *error, const char *path)
{
	return error_hint(error,
			  "%s decodes as far as it goes; keep %s" TRAILER_PART_SUFFIX " beside it",
			  path, path);
}

struct error *recording_files_close(struct recording_files *files, bool whole)
{
	struct error *error = NULL;

	if (!files->file.name)
		return NULL;
	if (files->file.stream)
		return whole ? stream_send(files->file.stream, STREAM_END, 0, NULL, 0) : NULL;
	/* A network file system may tell of a full disk only now. */
	if (close(files->file.fd) != 0)
		error = error_errno("cannot write %s", files->file.name);
	close(files->spool.fd);
	if (whole && !error)
		unlink(files->spool.name);
	free((char *)files->spool.name);
	*files = (struct recording_files){ 0 };
	return error;
}
