/*
 * Holds a program's threads still with ptrace. Unlike SIGSTOP, its parent does not see that, and
 * the kernel lets it run on when the recorder dies. Use a tracer from one thread.
 */
#pragma once

#include "common/error.h"
#include "common/map.h"

struct tracer_stop {
	int tid;
	bool is_exec;
	int signal; /* that it is about to get, or 0; a watcher may take it away */
	bool steps; /* a watcher may have it go on with a single step */
};

/* Is told of each thread as it stops, and of each that ends. */
struct tracer_watcher {
	struct error *(*stopped)(void *context, struct tracer_stop *stop);
	struct error *(*ended)(void *context, int tid);
	void *context; /* NULL if there is no watcher */
};

/* A zeroed one has no thread. */
struct tracer {
	struct map threads;
	struct tracer_watcher watcher;
	bool follows;           /* new threads and children are taken on */
	bool stops_at_syscalls; /* so that nothing runs between a new mapping and our seeing it */
	bool releasing;
	int child;        /* a child of this process, traced or not; or 0 */
	bool child_ended; /* and then has `child_status`, as waitpid gives it */
	int child_status;
	bool child_at_exec;
};

/* The error's `number` is ESRCH if there is no such thread. */
MUST_CHECK struct error *tracer_seize(struct tracer *tracer, int tid);

/* Seizes every thread of a running process and of its descendants. */
MUST_CHECK struct error *tracer_seize_family(struct tracer *tracer, int pid);

/*
 * Notes the threads that have stopped or ended; with `wait`, it first waits for one. The stopped
 * ones stay so until tracer_resume(), which must follow soon.
 */
MUST_CHECK struct error *tracer_collect(struct tracer *tracer, bool wait);

/* When it returns, no thread runs its own code. SIGCHLD must be blocked. */
MUST_CHECK struct error *tracer_pause(struct tracer *tracer);

/* Lets the stopped threads go on, each with the signal that it was about to get. */
void tracer_resume(struct tracer *tracer);

/* Lets go of every thread. One that is deep in the kernel is let go by a later resume. */
MUST_CHECK struct error *tracer_release(struct tracer *tracer);

void tracer_free(struct tracer *tracer);
