/* Forgiving look-ups of file names. */
#include "decode/input/snapshot/paths.h"

#include <dirent.h>
#include <limits.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

static bool is_regular(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* Respells the last part of `path`, which starts at `part`, as its folder has it. */
static bool match_case(char *path, char *part)
{
	if (access(path, F_OK) == 0)
		return true;
	part[-1] = '\0';
	DIR *folder = opendir(*path ? path : "/");
	bool found = false;

	part[-1] = '/';
	if (!folder)
		return false;
	for (const struct dirent *entry; !found && (entry = readdir(folder));) {
		found = strcasecmp(entry->d_name, part) == 0;
		if (found)
			memcpy(part, entry->d_name, strlen(part));
	}
	closedir(folder);
	return found;
}

static bool join(char *path, const char *folder, const char *name)
{
	const char *separator = *folder && folder[strlen(folder) - 1] == '/' ? "" : "/";

	return snprintf(path, PATH_MAX, "%s%s%s", folder, separator, name) < PATH_MAX;
}

static bool find_loosely(char *path, const char *folder, const char *name)
{
	if (!join(path, folder, name))
		return false;
	char *part = path + strlen(path) - strlen(name);

	for (char *end; *(end = part + strcspn(part, "/\\")); part = end + 1) {
		*end = '\0';
		if (!match_case(path, part))
			return false;
		*end = '/';
	}
	return match_case(path, part) && is_regular(path);
}

static bool find_file(char *path, const char *folder, const char *name)
{
	const char *last = name + strlen(name), *base = *name == '/' ? "" : folder;
	const char *relative = name + (*name == '/');

	while (last > name && !strchr("/\\", last[-1]))
		last--;
	return (join(path, base, relative) && is_regular(path)) ||
	       find_loosely(path, base, relative) || find_loosely(path, folder, last);
}

bool snapshot_has_file(const char *folder, const char *name)
{
	char path[PATH_MAX];

	return find_file(path, folder, name);
}

/* Once links are followed. */
static bool is_outside(const char *folder, const char *path)
{
	AUTO_FREE char *real_folder = realpath(folder, NULL);
	AUTO_FREE char *real_path = realpath(path, NULL);

	if (!real_folder || !real_path)
		return false;
	size_t length = strlen(real_folder);

	return strncmp(real_path, real_folder, length) != 0 ||
	       (length > 1 && real_path[length] != '/');
}

struct error *snapshot_find(struct recording *recording, const char *folder, const char *name,
			    const char **path)
{
	char found[PATH_MAX];

	*path = NULL;
	if (!find_file(found, folder, name))
		return NULL;
	TRY_ALLOC(*path = storage_string(recording->storage, found, SIZE_MAX));
	if (is_outside(folder, found))
		return notes_add(&recording->notes,
				 "the snapshot uses %s, which is outside its folder", found);
	return NULL;
}
