/* Writes what a flight's backlog holds as an ordinary recording. */
#pragma once

#include "capture/daemon/flight.h"
#include "capture/trigger/triggers.h"
#include "common/place.h"

struct dump_setup {
	const struct flight *flight; /* which has just been drained, or is stopped */
	const struct trigger *trigger;
	struct named_file file, spool; /* empty */
	uint64_t embed_limit;
	uint64_t size_limit; /* code that would take the file past it is left out */
	char *const *command_line;
};

/* `notes` gets a line such as "1.2 MiB of trace from CPUs 0,3-5", and then any warnings. */
MUST_CHECK struct error *dump_write(const struct dump_setup *setup, struct notes *notes);
