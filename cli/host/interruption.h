/* Removes the draft of an export when a signal ends the program. */
#pragma once

#include <pthread.h>
#include <signal.h>

#include "decode/output/export/destination.h"

/* Zeroed, it is not watching. It must not move. */
struct interruption_watch {
	char *draft;
	sigset_t signals;
	pthread_t thread;
};

/* Opens the destination, and watches its draft. Call it before any other thread is started. */
MUST_CHECK struct error *interruption_open(struct interruption_watch *watch,
					   struct destination *destination, const char *path,
					   bool is_folder);

void interruption_watch_stop(struct interruption_watch *watch);
