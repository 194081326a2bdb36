/* Recognises an input by its content, and hands it to its reader. */
#include <libgen.h>
#include <strings.h>
#include <sys/stat.h>

#include "common/advice.h"
#include "common/file.h"
#include "common/perf_format.h"
#include "decode/input/readers.h"
#include "decode/sideband/fill.h"

static struct error *check_options(const struct recording *recording,
				   const struct input_options *options)
{
	if (options->buffer && recording->kind != INPUT_SNAPSHOT)
		return error_usage(FLAG_BUFFER
				   " chooses a buffer of a snapshot folder, and %s is none",
				   recording->path);
	if ((options->protocol || options->framing || options->register_count) &&
	    recording->kind != INPUT_DUMP)
		return error_usage(FLAG_PROTOCOL ", " FLAG_FRAMING " and " FLAG_REGISTER
						 " describe a bare dump, and %s describes itself",
				   recording->path);
	return NULL;
}

static struct error *read_as_snapshot(struct recording *recording, const char *folder,
				      const struct input_options *options)
{
	recording->kind = INPUT_SNAPSHOT;
	TRY(check_options(recording, options));
	return snapshot_read(recording, folder, options);
}

static struct error *read_folder(struct recording *recording, const char *folder,
				 const struct input_options *options)
{
	const char *path = storage_format(recording->storage, "%s/" PERF_DIRECTORY_HEADER, folder);
	struct input_file file;

	TRY_ALLOC(path);
	if (access(folder, R_OK | X_OK))
		return error_errno("cannot open %s", folder);
	if (is_snapshot(folder))
		return read_as_snapshot(recording, folder, options);
	if (access(path, F_OK))
		return error_hint(
			error_new("%s is a folder with no recording in it", folder),
			"a snapshot has the file " SNAPSHOT_INDEX
			", and a perf.data directory has the file " PERF_DIRECTORY_HEADER);
	recording->kind = INPUT_PERF_DATA;
	TRY(check_options(recording, options));
	TRY(storage_open(recording->storage, path, &file));
	return perf_read(recording, &file, folder);
}

static struct error *read_file(struct recording *recording, const char *path,
			       const struct input_options *options)
{
	AUTO_FREE char *copy = strdup(path);
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
	char magic[PERF_FILE_MAGIC_SIZE] = "";
	struct input_file file;
	uint64_t start;

	TRY_ALLOC(copy);
	if (strcasecmp(name, SNAPSHOT_INDEX) == 0)
		return read_as_snapshot(recording, dirname(copy), options);
	TRY(storage_open_stream(recording->storage, path, &file));
	recording->path = file.name;
	if (!file.size)
		return error_new("%s is empty", file.name);
	TRY(file_read_at(file.fd, file.name, 0, magic, MIN(file.size, sizeof magic)));
	if (memcmp(magic, PERF_FILE_MAGIC_SWAPPED, sizeof magic) == 0)
		return error_new("%s comes from a big-endian machine, which is not supported",
				 file.name);

	bool is_perf = memcmp(magic, PERF_FILE_MAGIC, sizeof magic) == 0;

	if (!is_perf && !stream_find(&file, &start)) {
		recording->kind = INPUT_DUMP;
		TRY(check_options(recording, options));
		return dump_read(recording, &file, options);
	}
	recording->kind = INPUT_PERF_DATA;
	TRY(check_options(recording, options));
	if (!is_perf)
		return stream_read(recording, &file, start);
	return perf_read(recording, &file,
			 strcmp(name, PERF_DIRECTORY_HEADER) == 0 ? dirname(copy) : NULL);
}

static int compare_losses(const void *left, const void *right)
{
	const struct loss *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->end, b->end) ?: COMPARE(a->cpu, b->cpu) ?:
	       COMPARE(a->cause, b->cause) ?: COMPARE(a->offset, b->offset);
}

static int compare_cpus(const void *left, const void *right)
{
	const struct recorded_cpu *a = left, *b = right;

	return COMPARE(a->cpu, b->cpu);
}

static struct error *read_input(struct recording *recording, const char *path,
				const struct input_options *options)
{
	struct stat status;

	TRY_ALLOC(recording->storage = storage_new());
	TRY_ALLOC(recording->sideband = sideband_new());
	TRY_ALLOC(recording->path = storage_string(recording->storage, path, SIZE_MAX));
	if (strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
		TRY(read_folder(recording, path, options));
	else
		TRY(read_file(recording, path, options));
	array_sort(&recording->losses, compare_losses);
	array_sort(&recording->cpus, compare_cpus);
	array_for_each (chunk, &recording->chunks)
		recording->trace_bytes += chunk->size;
	return NULL;
}

struct error *recording_open(const char *path, const struct input_options *options,
			     struct recording **recording)
{
	struct recording *opened = calloc(1, sizeof *opened);

	TRY_ALLOC(opened);
	struct error *error = read_input(opened, path, options ?: &(struct input_options){ 0 });

	if (error)
		recording_close(TAKE(opened));
	*recording = opened;
	return error;
}
