/* Numbers, and not times, order the dumps: a board's clock often starts anew at each boot. */
#include "capture/daemon/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "common/units.h"

#define PREFIX "cstrace-"
#define SUFFIX ".data"
#define UNFINISHED ".cstrace-unfinished"

static const char *const kind_names[TRIGGER_KINDS] = {
	[TRIGGER_SIGNAL] = "signal",
	[TRIGGER_CRASH] = "crash",
	[TRIGGER_CALL] = "call",
};

struct old_dump {
	const char *name;
	uint64_t number, size;
};

struct old_dumps {
	ARRAY(struct old_dump);
	struct sysfs_names names;
};

static void old_dumps_free(struct old_dumps *dumps)
{
	array_free(dumps);
	sysfs_names_free(&dumps->names);
}

struct error *dump_folder_prepare(const char *path)
{
	struct sysfs_path partial = sysfs_path(path, ".");

	for (char *slash = partial.text; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		if (mkdir(partial.text, S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH) != 0 &&
		    errno != EEXIST)
			return error_errno("cannot create the dump folder %s", path);
	}
	if (access(partial.text, W_OK | X_OK) != 0)
		return error_errno("cannot write to the dump folder %s", path);
	return NULL;
}

static struct sysfs_path dump_path(const char *folder, uint64_t number, enum trigger_kind kind)
{
	return sysfs_path(folder, PREFIX "%06" PRIu64 "-%s" SUFFIX, number, kind_names[kind]);
}

/* 0 for any other file, so that renaming a dump keeps it. */
static uint64_t number_of(const char *name)
{
	if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
		return 0;

	uint64_t number = strtoull(name + strlen(PREFIX), NULL, 10);

	for (int kind = 0; kind < TRIGGER_KINDS; kind++)
		if (kind_names[kind] && strcmp(dump_path("", number, kind).text + 1, name) == 0)
			return number;
	return 0;
}

static int compare_numbers(const void *left, const void *right)
{
	return COMPARE(((const struct old_dump *)left)->number,
		       ((const struct old_dump *)right)->number);
}

static struct error *list_dumps(const char *folder, struct old_dumps *dumps)
{
	TRY(sysfs_list(folder, ".", &dumps->names));
	array_for_each (name, &dumps->names) {
		uint64_t number = number_of(*name);
		struct stat status;

		if (number && lstat(sysfs_path(folder, "%s", *name).text, &status) == 0)
			TRY_ALLOC(array_push(dumps,
					     (struct old_dump){ *name, number, status.st_size }));
	}
	array_sort(dumps, compare_numbers);
	return NULL;
}

/* Leaves room for one more of `size`, and gives the number that it should have. */
static struct error *make_room(const struct dump_folder *folder, uint64_t size, uint64_t *number)
{
	CLEANUP(old_dumps_free) struct old_dumps dumps = { 0 };

	TRY(list_dumps(folder->path, &dumps));
	*number = dumps.count ? array_last(&dumps)->number + 1 : 1;
	for (size_t newer = 1; newer <= dumps.count; newer++) {
		const struct old_dump *dump = &dumps.items[dumps.count - newer];
		struct sysfs_path path = sysfs_path(folder->path, "%s", dump->name);

		size += dump->size;
		if ((newer >= folder->most_count || size > folder->most_size) &&
		    unlink(path.text) != 0)
			return error_errno("cannot delete %s", path.text);
	}
	return NULL;
}

/* What a killed daemon left under that name goes first. */
static struct error *create(const char *path, int *fd)
{
	unlink(path);
	*fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
	return *fd < 0 ? error_errno("cannot create %s", path) : NULL;
}

static struct error *write_unfinished(const char *path, const char *spool_path,
				      struct dump_setup setup, struct notes *notes, uint64_t *size)
{
	AUTO_CLOSE int spool = -1, file = -1;

	TRY(create(spool_path, &spool));
	TRY(create(path, &file));
	setup.file = (struct named_file){ .fd = file, .name = path };
	setup.spool = (struct named_file){ .fd = spool, .name = spool_path };
	TRY(dump_write(&setup, notes));
	/* What follows a crash is often a reset. */
	if (fsync(file) != 0)
		return error_errno("cannot write %s", path);
	*size = lseek(file, 0, SEEK_END);
	if (*size > setup.size_limit)
		return error_hint(error_new("the dump takes %s, which is over the dump-size of %s",
					    format_size(*size).text,
					    format_size(setup.size_limit).text),
				  "raise dump-size, or lower buffer-size");
	return NULL;
}

static struct error *publish(const struct dump_folder *folder, const char *unfinished,
			     uint64_t size, enum trigger_kind kind, struct sysfs_path *path)
{
	uint64_t number = 0;

	TRY(make_room(folder, size, &number));
	*path = dump_path(folder->path, number, kind);
	if (rename(unfinished, path->text) != 0)
		return error_errno("cannot create %s", path->text);

	AUTO_CLOSE int fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	/* Not every file system can do this, and the dump is there either way. */
	if (fd >= 0)
		fsync(fd);
	return NULL;
}

struct error *dump_folder_add(const struct dump_folder *folder, struct dump_setup setup,
			      struct notes *notes, struct sysfs_path *path)
{
	struct sysfs_path unfinished = sysfs_path(folder->path, UNFINISHED);
	struct sysfs_path spool = sysfs_path(folder->path, UNFINISHED TRAILER_PART_SUFFIX);
	uint64_t size = 0;

	TRY(dump_folder_prepare(folder->path));
	setup.size_limit = folder->most_size;

	struct error *error = write_unfinished(unfinished.text, spool.text, setup, notes, &size);

	unlink(spool.text);
	error = error ?: publish(folder, unfinished.text, size, setup.trigger->kind, path);
	if (error)
		unlink(unfinished.text);
	return error;
}
