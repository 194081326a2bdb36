/* Serves a replay to gdb, in its remote protocol. */
#pragma once

#include "decode/debug/replay.h"

/* Returns when gdb leaves, or the input ends. */
MUST_CHECK struct error *serve_gdb(struct replay *replay, int in, int out);
