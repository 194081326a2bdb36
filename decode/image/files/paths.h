/* What the paths in mapping records mean. */
#pragma once

#include <string.h>

#include "common/base.h"

/* Memory that no file holds: the work of a JIT compiler, as a rule. */
bool path_is_anonymous(const char *path);

bool path_is_vdso(const char *path);

/* Whether it stays inside any folder that it is appended to. */
bool path_stays_inside(const char *path);

/* Its length without the " (deleted)" that the kernel adds. */
int path_length(const char *path);

static inline const char *path_base(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static inline bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}
