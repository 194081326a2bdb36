/* record --ssh, on the host: runs the recorder on a board, and keeps the recording here. */
#pragma once

#include "common/error.h"

struct ssh_setup {
	const char *host;       /* as ssh takes it */
	const char *output;     /* a path; or NULL to pass the stream to standard output */
	char *const *arguments; /* of the board's cstrace, ending with NULL */
	bool sudo;
};

struct ssh_outcome {
	int status;       /* of the board's cstrace, as a shell gives it */
	bool has_started; /* cstrace ran there */
	bool has_recording, is_root;
};

/* It takes over the process's signals, and passes those that would end it on to the board. */
MUST_CHECK struct error *ssh_record(const struct ssh_setup *setup, struct ssh_outcome *outcome);
