/* Finds the files that a snapshot names, which was often written on another machine. */
#pragma once

#include "decode/input/recording.h"

/*
 * Tries the name as it is; then with slashes for backslashes, in any letter case; then its last
 * part alone in the folder. Only a regular file counts. `*path` lives as long as the recording, and
 * is NULL if there is none. A file outside the folder is named in a note.
 */
MUST_CHECK struct error *snapshot_find(struct recording *recording, const char *folder,
				       const char *name, const char **path);

bool snapshot_has_file(const char *folder, const char *name);
