/* Makes, keeps and removes the draft of an export. */
#include "decode/output/export/destination.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/text.h"

#define MOST_DRAFT_TRIES 100

static struct error *cannot_write(const struct destination *destination)
{
	return error_errno("cannot write %s", destination->path);
}

/* A rename would replace a link itself, where the user means what it points to. */
static struct error *find_final_path(struct destination *destination)
{
	char *path = realpath(destination->path, NULL);

	if (!path)
		TRY_ALLOC(path = strdup(destination->path));
	for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
		path[--length] = '\0';
	destination->final_path = path;
	return *path ? NULL : error_usage("the output's name is empty");
}

/* `*made` is a descriptor for a file, and 0 for a folder. */
static struct error *make_draft(struct destination *destination, bool is_folder, int *made)
{
	TRY(find_final_path(destination));
	const char *path = destination->final_path;

	for (int attempt = 0; attempt < MOST_DRAFT_TRIES; attempt++) {
		AUTO_FREE char *draft =
			text_format("%.*s.cstrace-%d-%d", (int)(basename(path) - path), path,
				    getpid(), attempt);

		TRY_ALLOC(draft);
		*made = is_folder
				? mkdir(draft, ACCESSPERMS)
				: open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
		if (*made >= 0) {
			destination->draft = TAKE(draft);
			return NULL;
		}
		if (errno != EEXIST)
			return cannot_write(destination);
	}
	return cannot_write(destination);
}

bool destination_needs_draft(const char *path)
{
	struct stat old;

	return strcmp(path, "-") != 0 && (stat(path, &old) != 0 || S_ISREG(old.st_mode));
}

struct error *destination_open_file(struct destination *destination, const char *path)
{
	struct stat old;
	bool exists = stat(path, &old) == 0;
	int fd = -1;

	*destination = (struct destination){ .path = path };
	if (strcmp(path, "-") == 0) {
		*destination = (struct destination){ .path = "the output", .stream = stdout };
		return NULL;
	}
	if (!destination_needs_draft(path)) {
		destination->stream = fopen(path, "we");
		return destination->stream ? NULL : cannot_write(destination);
	}
	TRY(make_draft(destination, false, &fd));
	if (!(destination->stream = fdopen(fd, "w"))) {
		close(fd);
		return error_no_memory();
	}
	return exists && fchmod(fd, old.st_mode & ACCESSPERMS) != 0 ? cannot_write(destination)
								    : NULL;
}

static bool is_empty_folder(const char *path)
{
	DIR *folder = opendir(path);
	const struct dirent *entry;

	if (!folder)
		return false;
	do
		entry = readdir(folder);
	while (entry && (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..")));
	closedir(folder);
	return !entry;
}

struct error *destination_open_folder(struct destination *destination, const char *path)
{
	int made;

	*destination = (struct destination){ .path = path };
	if (strcmp(path, "-") == 0)
		return error_usage("this format is a folder, which cannot go to standard output");
	if (access(path, F_OK) == 0 && !is_empty_folder(path))
		return error_hint(error_new("%s exists, and is not an empty folder", path),
				  "remove it, or give -o another name");
	return make_draft(destination, true, &made);
}

struct error *destination_keep(struct destination *destination)
{
	FILE *stream = destination->stream;

	if (stream && (fflush(stream) != 0 || ferror(stream)))
		return cannot_write(destination);
	destination->stream = NULL;
	if (stream && stream != stdout && fclose(stream) != 0)
		return cannot_write(destination);
	if (destination->draft && rename(destination->draft, destination->final_path) != 0)
		return cannot_write(destination);
	free(TAKE(destination->draft));
	return NULL;
}

void remove_draft(const char *draft)
{
	/* Another thread may still be adding files. */
	for (int attempt = 0; attempt < MOST_DRAFT_TRIES && access(draft, F_OK) == 0; attempt++)
		remove_tree(draft);
}

void destination_close(struct destination *destination)
{
	if (destination->stream && destination->stream != stdout)
		fclose(destination->stream);
	if (destination->draft)
		remove_draft(destination->draft);
	free(destination->draft);
	free(destination->final_path);
	*destination = (struct destination){ 0 };
}
