/*
 * Unpacks the binaries that a recording holds, into a folder for perf's --symfs.
 *
 * A file goes to its recorded path if that is free and stays inside the folder. Otherwise it goes
 * to the build-ID cache that perf keeps in a --symfs folder. No link is made, so none can lead
 * outside.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/text.h"
#include "decode/image/files/paths.h"
#include "decode/output/output.h"

#define COPY_SIZE (256 * KIB)
#define MAX_DEPTH 64
#define ANYONE (S_IRWXU | S_IRWXG | S_IRWXO) /* the umask decides */

/* Makes the folders that lead to it. -1 with errno set if that fails, or the file exists. */
static int create_file(int folder, char *path)
{
	int depth = 0;

	for (char *slash = path; (slash = strchr(slash, '/')); slash++) {
		if (++depth > MAX_DEPTH) {
			errno = ENAMETOOLONG;
			return -1;
		}
		*slash = '\0';

		bool failed = mkdirat(folder, path, ANYONE) && errno != EEXIST;

		*slash = '/';
		if (failed)
			return -1;
	}
	return openat(folder, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, ANYONE);
}

static struct error *copy_content(const struct recording *recording, const struct stored_code *file,
				  int fd)
{
	AUTO_FREE void *buffer = malloc(COPY_SIZE);

	TRY_ALLOC(buffer);
	for (uint64_t done = 0, size; done < file->size; done += size) {
		size = MIN(file->size - done, COPY_SIZE);
		TRY(file_read_at(file->fd, recording->path, file->offset + done, buffer, size));
		TRY(file_write(fd, "the symfs folder", buffer, size));
	}
	return NULL;
}

/* Takes `path`, which is NULL if memory was short. A path that cannot be had is no error. */
static struct error *write_at(int folder, char *path, const struct recording *recording,
			      const struct stored_code *file, bool *written)
{
	AUTO_FREE char *owned = path;

	TRY_ALLOC(path);

	int fd = create_file(folder, path);

	*written = fd >= 0;
	if (fd < 0 && (errno == EEXIST || errno == ENOTDIR || errno == EISDIR || errno == ENOENT ||
		       errno == ENAMETOOLONG))
		return NULL;
	if (fd < 0)
		return error_errno("cannot write %s in the symfs folder", path);

	struct error *error = copy_content(recording, file, fd);

	if (close(fd) && !error)
		return error_errno("cannot write %s in the symfs folder", path);
	return error;
}

static struct error *write_file(int folder, const struct recording *recording,
				const struct stored_code *file, struct notes *notes)
{
	AUTO_FREE char *recorded = strndup(file->name, path_length(file->name));
	struct build_id_text id = build_id_format(&file->build_id);
	bool is_vdso = path_is_vdso(file->name), at_path = false, in_cache = false;

	TRY_ALLOC(recorded);
	if (path_stays_inside(recorded))
		TRY(write_at(folder, strdup(recorded + strspn(recorded, "/")), recording, file,
			     &at_path));
	/* perf looks for the vDSO nowhere else. */
	if (file->build_id.size && (is_vdso || !at_path))
		TRY(write_at(folder,
			     text_format(".debug/.build-id/%.2s/%s/%s", id.text, id.text + 2,
					 is_vdso ? "vdso" : "elf"),
			     recording, file, &in_cache));
	if (at_path || (is_vdso && in_cache))
		return NULL;
	if (file->build_id.size)
		return notes_add(
			notes,
			"%s (build ID %.8s) cannot have its path, and is kept by its build ID",
			recorded, id.text);
	return notes_add(notes, "%s is left out: it cannot have its path, and has no build ID",
			 recorded);
}

static struct error *write_symfs(struct job *job)
{
	const struct recording *recording = job->recording;
	struct notes *notes = &job->notes;
	AUTO_CLOSE int folder = open(job->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	bool has_any = false;

	if (folder < 0)
		return error_errno("cannot open %s", job->folder);
	array_for_each (file, &recording->code) {
		if (file->kind == CODE_KERNEL_TEXT)
			TRY(notes_add(notes, "the kernel's code is left out: it is no ELF file"));
		if (file->kind != CODE_FILE)
			continue;
		if (file->fd >= 0)
			TRY(write_file(folder, recording, file, notes));
		else
			TRY(notes_add(notes, "%s is left out: the recording only names it",
				      file->name));
		has_any |= file->fd >= 0;
	}
	if (has_any)
		return NULL;
	return error_hint(
		error_new("%s holds no binaries", recording->path),
		"only cstrace record stores them; for a recording by perf, use perf archive");
}

const struct output symfs_export = {
	.name = "symfs",
	.help = "a folder of the binaries in the recording, for perf --symfs",
	.needs = { STAGE_RECORDING },
	.write = write_symfs,
	.usual_name = "symfs",
	.is_folder = true,
};
