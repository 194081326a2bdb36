/*
 * record --jit: stores the code that the target generates. Each of its threads has a breakpoint at
 * every function that flushes code, and waits there under ptrace until the code is copied.
 */
#pragma once

#include "capture/output.h"
#include "capture/target/tracer.h"
#include "capture/writer/spool.h"
#include "common/notes.h"

struct jit;

/* What the pointers lead to must outlive it. */
struct jit_setup {
	struct tracer *tracer; /* it has all threads of the target, and follows new ones */
	struct spool *spool;
	uint64_t limit; /* on the code that is stored; names may take as much again */
	struct notes *warnings;
};

/* It becomes the tracer's watcher. Close it also after an error. */
MUST_CHECK struct error *jit_open(const struct jit_setup *setup, struct jit **jit);

/* These two accept NULL. The first takes the sideband's records. */
MUST_CHECK struct error *jit_see(struct jit *jit, const struct record *record);

/* Removes the breakpoints, and stores the names. Call it before the tracer lets go. */
MUST_CHECK struct error *jit_end(struct jit *jit);

/* Accepts NULL. */
void jit_close(struct jit *jit);
