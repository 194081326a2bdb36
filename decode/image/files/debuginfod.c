/*
 * The library is loaded on request, as elfutils loads it. It brings some thirty others for HTTP and
 * TLS, for which every command and every user of libcstrace would otherwise wait.
 */
#include "decode/image/files/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>

#include "common/advice.h"

struct debuginfod {
	void *library;
	debuginfod_client *client;
	typeof(debuginfod_find_debuginfo) *find[FETCHED_KINDS];
	bool has_failed;
};

struct error *debuginfod_open(struct debuginfod **result)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);

	if (!urls || !urls[strspn(urls, " ")])
		return error_hint(error_new(FLAG_DEBUGINFOD " has no server to ask"),
				  "set " DEBUGINFOD_URLS_ENV_VAR " to your distribution's");

	/* Its TLS library does not survive being unloaded, so it stays. */
	void *library = dlopen(DEBUGINFOD_SONAME, RTLD_NOW);

	if (!library)
		return error_hint(error_new("%s", dlerror()), "install the package libdebuginfod1");

	AUTO_FREE struct debuginfod *debuginfod = calloc(1, sizeof *debuginfod);

	TRY_ALLOC(debuginfod && (debuginfod->client = FUNCTION_OF(library, debuginfod_begin)()));
	debuginfod->library = library;
	debuginfod->find[FETCH_BINARY] = FUNCTION_OF(library, debuginfod_find_executable);
	debuginfod->find[FETCH_DEBUG_FILE] = FUNCTION_OF(library, debuginfod_find_debuginfo);
	*result = TAKE(debuginfod);
	return NULL;
}

void debuginfod_close(struct debuginfod *debuginfod)
{
	if (debuginfod)
		FUNCTION_OF(debuginfod->library, debuginfod_end)(debuginfod->client);
	free(debuginfod);
}

struct error *debuginfod_fetch(struct debuginfod *debuginfod, enum fetched_kind kind,
			       const struct build_id *id, struct notes *notes, char **path)
{
	*path = NULL;
	if (debuginfod->has_failed || !id->size)
		return NULL;

	int fd = debuginfod->find[kind](debuginfod->client, id->bytes, (int)id->size, path);

	if (fd >= 0)
		close(fd);
	if (fd >= 0 || fd == -ENOENT)
		return NULL;
	debuginfod->has_failed = true;
	return notes_add(notes,
			 "debuginfod failed for build ID %.8s, and was not asked again: %s; "
			 "check " DEBUGINFOD_URLS_ENV_VAR,
			 build_id_format(id).text, strerror(-fd));
}
