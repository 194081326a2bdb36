/* Tells files from the kernel's names for other memory. */
#include "decode/image/files/paths.h"

bool path_is_anonymous(const char *path)
{
	static const char *const starts[] = {
		"//anon",         "[anon",       "[heap]", "[stack",     "/dev/zero",
		"/anon_hugepage", "/dev/ashmem", "/SYSV",  "/memfd:jit", "/memfd:/jit",
	};

	for (size_t i = 0; i < COUNT_OF(starts); i++)
		if (starts_with(path, starts[i]))
			return true;
	return !*path;
}

bool path_is_vdso(const char *path)
{
	return strcmp(path, "[vdso]") == 0;
}

bool path_stays_inside(const char *path)
{
	for (const char *dots = path; (dots = strstr(dots, "..")); dots++)
		if ((dots == path || dots[-1] == '/') && (dots[2] == '/' || !dots[2]))
			return false;
	return true;
}

int path_length(const char *path)
{
	static const char mark[] = " (deleted)";
	size_t length = strnlen(path, PATH_MAX), mark_length = strlen(mark);

	if (length > mark_length && strcmp(path + length - mark_length, mark) == 0)
		length -= mark_length;
	return (int)length;
}
