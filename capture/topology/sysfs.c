/* Reads, writes and lists the small files of /sys and /proc. */
#include "capture/topology/sysfs.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>

#include "common/file.h"
#include "common/text.h"

#define MOST_BUSY_TRIES 400
#define BUSY_WAIT_US 5000

#define LARGEST_TEXT MIB

struct sysfs_path sysfs_path(const char *folder, const char *name_format, ...)
{
	struct sysfs_path path;
	size_t used = snprintf(path.text, sizeof path.text, "%s/", folder);

	if (used < sizeof path.text) {
		va_list arguments;

		va_start(arguments, name_format);
		used += vsnprintf(path.text + used, sizeof path.text - used, name_format,
				  arguments);
		va_end(arguments);
	}
	if (used >= sizeof path.text)
		path.text[0] = '\0';
	return path;
}

struct sysfs_path sysfs_resolve(const char *folder, const char *name)
{
	struct sysfs_path path;

	if (!realpath(sysfs_path(folder, "%s", name).text, path.text))
		path.text[0] = '\0';
	return path;
}

bool sysfs_exists(const char *folder, const char *name)
{
	return access(sysfs_path(folder, "%s", name).text, F_OK) == 0;
}

struct sysfs_line sysfs_line(const char *folder, const char *name)
{
	struct sysfs_line line = { "" };
	AUTO_CLOSE int fd = open(sysfs_path(folder, "%s", name).text, O_RDONLY | O_CLOEXEC);

	if (fd >= 0 && TEMP_FAILURE_RETRY(read(fd, line.text, sizeof line.text - 1)) > 0)
		line.text[strcspn(line.text, "\n")] = '\0';
	return line;
}

struct error *sysfs_read_text(const char *folder, const char *name, char **text)
{
	size_t size;

	TRY(file_read_all(sysfs_path(folder, "%s", name).text, LARGEST_TEXT, text, &size));
	if (size && (*text)[size - 1] == '\n')
		(*text)[size - 1] = '\0';
	return NULL;
}

static bool to_number(const char *text, uint64_t *number)
{
	char *end;

	errno = 0;
	uint64_t value = strtoull(text, &end, strncmp(text, "0x", 2) == 0 ? 16 : 10);

	if (errno || end == text || (*end && !isspace((unsigned char)*end)))
		return false;
	*number = value;
	return true;
}

struct error *sysfs_read_number(const char *folder, const char *name, uint64_t *number)
{
	AUTO_FREE char *text = NULL;

	TRY(sysfs_read_text(folder, name, &text));
	if (!to_number(text, number))
		return error_new("%s/%s holds '%.40s', which is no number", folder, name, text);
	return NULL;
}

int64_t sysfs_number_or(const char *folder, const char *name, int64_t fallback)
{
	uint64_t number;

	return to_number(sysfs_line(folder, name).text, &number) ? (int64_t)number : fallback;
}

struct error *sysfs_read_cpus(const char *folder, const char *name, struct cpu_list *cpus)
{
	AUTO_FREE char *text = NULL;

	TRY(sysfs_read_text(folder, name, &text));
	struct error *mistake = cpu_list_parse(text, cpus);

	if (!mistake)
		return NULL;
	/* A new error, since the user typed nothing wrong. */
	struct error *error = error_new("%s/%s: %s", folder, name, mistake->message);

	error_free(mistake);
	return error;
}

struct error *sysfs_write(const char *folder, const char *name, const char *format, ...)
{
	struct sysfs_path path = sysfs_path(folder, "%s", name);
	AUTO_FREE char *text = TEXT_OF_ARGUMENTS(format);

	TRY_ALLOC(text);
	AUTO_CLOSE int fd = open(path.text, O_WRONLY | O_TRUNC | O_CLOEXEC);

	if (fd < 0 || TEMP_FAILURE_RETRY(write(fd, text, strlen(text))) < 0)
		return error_errno("cannot write '%.*s' to %s", (int)strcspn(text, "\n"), text,
				   path.text);
	return NULL;
}

struct error *sysfs_write_when_free(const char *folder, const char *name, const char *value)
{
	for (int tries = 1;; tries++) {
		struct error *error = sysfs_write(folder, name, "%s\n", value);

		if (!error || error->number != EBUSY || tries == MOST_BUSY_TRIES)
			return error;
		error_free(error);
		usleep(BUSY_WAIT_US);
	}
}

static void close_folder(DIR **folder)
{
	if (*folder)
		closedir(*folder);
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

struct error *sysfs_list(const char *folder, const char *name, struct sysfs_names *names)
{
	struct sysfs_path path = sysfs_path(folder, "%s", name);
	CLEANUP(close_folder) DIR *stream = opendir(path.text);

	if (!stream && (errno == ENOENT || errno == ENOTDIR))
		return NULL;
	if (!stream)
		return error_errno("cannot list %s", path.text);
	for (const struct dirent *entry; (entry = readdir(stream));) {
		if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
			continue;
		AUTO_FREE char *copy = strdup(entry->d_name);

		TRY_ALLOC(copy && array_reserve(names, names->count + 1));
		names->items[names->count++] = TAKE(copy);
	}
	array_sort(names, compare_names);
	return NULL;
}

void sysfs_names_free(struct sysfs_names *names)
{
	array_for_each (name, names)
		free(*name);
	array_free(names);
}

int sysfs_name_index(const char *name, const char *prefix)
{
	size_t length = strlen(prefix);

	if (strncmp(name, prefix, length) != 0 || !isdigit((unsigned char)name[length]))
		return UNKNOWN_ID;
	char *end;
	long index = strtol(name + length, &end, 10);

	return *end || index > INT_MAX ? UNKNOWN_ID : (int)index;
}

int64_t proc_number_or(const char *root, const char *file, const char *key, int base,
		       int64_t fallback)
{
	AUTO_FCLOSE FILE *stream = fopen(sysfs_path(root, "%s", file).text, "re");
	char line[256], *end;

	while (stream && fgets(line, sizeof line, stream)) {
		if (strncmp(line, key, strlen(key)) != 0)
			continue;
		int64_t number = strtoll(line + strlen(key), &end, base);

		return end == line + strlen(key) ? fallback : number;
	}
	return fallback;
}
