/* Starts gdb, connected to a socket that only it can reach. */
#pragma once

#include "common/error.h"

struct gdb {
	int pid;
	int connection; /* -1 if it ended without connecting */
};

/* `arguments` end with NULL, and follow ours. From here on, Ctrl-C is gdb's alone. */
MUST_CHECK struct error *gdb_start(char **arguments, struct gdb *gdb);

/* Closes the connection, and returns its exit status. */
int gdb_finish(struct gdb *gdb);
