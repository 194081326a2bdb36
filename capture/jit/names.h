/* The names that some runtimes give their generated code, in the files that they write for perf. */
#pragma once

#include "capture/jit/copies.h"

/* Whether a mapped file is a jitdump, which its writer maps so that a profiler learns of it. */
bool is_jitdump(const char *path);

/*
 * Stores those of the jitdump that is open as `jitdump`, or with -1 those of /tmp/perf-PID.map if
 * there is one. What is malformed is passed over.
 */
MUST_CHECK struct error *names_store(struct copy_store *store, int pid, int jitdump);
