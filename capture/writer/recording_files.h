/* The two files of a recording: FILE, and FILE.part until it is whole. */
#pragma once

#include "common/place.h"

#define OLD_FILE_SUFFIX ".old"

/* A zeroed one is closed. */
struct recording_files {
	struct named_file file, spool;
};

/* Finds what would keep a recording from `path`, and changes nothing. */
MUST_CHECK struct error *recording_files_check(const char *path);

/* Makes both files with mode 0600. An earlier recording becomes FILE.old. `path` must stay. */
MUST_CHECK struct error *recording_files_create(const char *path, struct recording_files *files);

/* Those at the far end of a stream. */
struct recording_files recording_files_of_stream(struct stream_sender *stream);

/* Adds to an error what is left of a recording at `path` that was not finished. */
ERROR_MAKER struct error *recording_files_hint(struct error *error, const char *path);

/* Removes the spool if the recording is `whole` and safely stored. */
MUST_CHECK struct error *recording_files_close(struct recording_files *files, bool whole);
