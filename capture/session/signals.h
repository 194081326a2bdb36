/* Takes the signals that would end the recorder, so that it can finish its file and restore. */
#pragma once

#include <signal.h>

#include "common/error.h"

struct signals {
	bool taken;
	int fd;
	sigset_t original_mask;
	int ending;         /* the last signal that asks us to end; the caller clears it */
	bool from_terminal; /* or from our own outlet; so the command has got it too */
};

/* Call it before any thread is made. */
MUST_CHECK struct error *signals_take(struct signals *signals);

/*
 * Sleeps for `time` (UNKNOWN_TIME: for ever), or until a child changes, `ending` is set, or
 * `other_fd`, which may be -1, can be read.
 */
MUST_CHECK struct error *signals_wait(struct signals *signals, uint64_t time, int other_fd,
				      bool *child_changed);

/* Accepts a zeroed one. Signals that have come meanwhile are dropped. */
void signals_give_back(struct signals *signals);
