/* Embeds the files of the target, or of each process that runs on a traced CPU, once each. */
#pragma once

#include "capture/code/copier.h"
#include "capture/session/session.h"

/* Fill in the first three fields, and zero the rest. */
struct needed_files {
	struct session *session;
	struct copier *copier;
	struct notes *warnings;
	struct map files; /* by mapped_file_key() */
};

/* Takes each record that the session sends. */
MUST_CHECK struct error *needed_files_see(struct needed_files *needed, const struct record *record);

/* For when the trace begins: those that run then have had their switch records already. */
MUST_CHECK struct error *needed_files_add_running(struct needed_files *needed);

void needed_files_free(struct needed_files *needed);
