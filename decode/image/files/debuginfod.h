/* Fetches files by build ID from the servers in DEBUGINFOD_URLS, into libdebuginfod's cache. */
#pragma once

#include "common/build_id.h"
#include "common/notes.h"

struct debuginfod;

enum fetched_kind {
	FETCH_BINARY,
	FETCH_DEBUG_FILE,
	FETCHED_KINDS,
};

MUST_CHECK struct error *debuginfod_open(struct debuginfod **debuginfod);

/* Accepts NULL. */
void debuginfod_close(struct debuginfod *debuginfod);

/*
 * `*path` came from malloc, or is NULL if no server has the file. After a failure, which adds a
 * note, the servers are not asked again.
 */
MUST_CHECK struct error *debuginfod_fetch(struct debuginfod *debuginfod, enum fetched_kind kind,
					  const struct build_id *id, struct notes *notes,
					  char **path);
