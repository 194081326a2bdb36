/* Chooses the process to debug, and the place to start at. */
#pragma once

#include "decode/debug/replay.h"

/*
 * For a job that has not been started, whose options may choose a process, a thread, a time and a
 * call. By default it starts at the last crash, or else at the last instruction of all.
 * Call replay_close() also after an error.
 */
MUST_CHECK struct error *replay_open(struct job *job, struct replay *replay);
