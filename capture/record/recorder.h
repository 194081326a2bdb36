/*
 * One recording from start to end, as `cstrace record` makes it. Call the steps in order, up to the
 * first that fails; then always recorder_finish(), recorder_wait() and recorder_free().
 * It takes over the process's signals, children and CPU affinity.
 */
#pragma once

#include "capture/record/state.h"

/* NULL when memory is short. The steps add to `notes` what the user should be told. */
MUST_CHECK struct recorder *recorder_new(const struct record_settings *settings,
					 struct notes *notes);

/* Checks the settings against the machine, and decides how to trace. */
MUST_CHECK struct error *recorder_plan(struct recorder *recorder);

/* Takes the hardware, makes the file and starts the trace. The command has not run yet. */
MUST_CHECK struct error *recorder_start(struct recorder *recorder);

/* Lets the command run, and records until the target ends, the time is up or a signal comes. */
MUST_CHECK struct error *recorder_run(struct recorder *recorder);

/* Restores the board and finishes the file. `*summary`, which the caller frees, may stay NULL. */
MUST_CHECK struct error *recorder_finish(struct recorder *recorder, char **summary);

/*
 * Waits for the command, after ending it if the recording was ended by time or by a signal.
 * Returns its status as a shell gives it, or UNKNOWN_ID if there is none or it was never let run.
 */
int recorder_wait(struct recorder *recorder);

void recorder_free(struct recorder *recorder);
