/* Removes the draft of an export when a signal ends the program. */
#pragma once

#include <pthread.h>
#include <signal.h>

#include "common/error.h"

/* Zeroed, it is not watching. It must not move. */
struct interruption_watch {
	char *draft;
	sigset_t signals;
	pthread_t thread;
};

/* Holds the signals back until a start or a stop, so that none comes as a draft is made. */
void interruption_defer(struct interruption_watch *watch, const char *path);

/* Call it before any other thread is started. `draft` is copied. */
MUST_CHECK struct error *interruption_watch_start(struct interruption_watch *watch,
						  const char *draft);

void interruption_watch_stop(struct interruption_watch *watch);
