/* record --snapshot: the sink is left to wrap, and the recording ends at the target's first crash.
 */
#pragma once

#include "capture/backlog/backlog.h"
#include "capture/trigger/triggers.h"

/* A zeroed one is closed, as in any other recording, and then these do nothing. */
struct snapshot {
	struct session *session;
	struct backlog *backlog;
	struct triggers triggers;
	struct trigger crash; /* its `pid` is 0 until there is one */
};

/*
 * Call it before the first record, and close it also after an error. With `handled`, a fault is a
 * crash also if the program has a handler for it.
 */
MUST_CHECK struct error *snapshot_open(struct session *session, bool handled,
				       struct snapshot *snapshot);

/* From now on a crash holds the traced CPUs, lest a handler or another thread overwrite it. */
MUST_CHECK struct error *snapshot_guard(struct snapshot *snapshot);

/* Whether a process of the target has crashed. The sideband must have been read up to `time`. */
bool snapshot_has_crash(struct snapshot *snapshot, uint64_t time);

MUST_CHECK struct error *snapshot_tend(struct snapshot *snapshot, bool cpu_returned);

void snapshot_close(struct snapshot *snapshot);
