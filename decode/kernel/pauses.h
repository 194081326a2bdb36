/* Time as the target would have seen it, had the recorder never held it still. */
#pragma once

#include "common/error.h"
#include "decode/input/recording.h"

struct pause {
	uint64_t start, end;
	uint64_t earlier; /* the length of those before it */
};

struct pauses {
	ARRAY(struct pause) all;
};

MUST_CHECK struct error *pauses_init(struct pauses *pauses, const struct recording *recording);

/* The part of the time from `start` to `end` for which `thread` was not held. */
uint64_t unpaused(const struct pauses *pauses, const struct thread *thread, uint64_t start,
		  uint64_t end);

/* Whether the recorder was holding `thread`, or about to, at `time`. */
bool is_paused(const struct pauses *pauses, const struct thread *thread, uint64_t time);

/* How long `thread` was on a CPU between the two times, by the switch records, and not held. */
uint64_t time_on_cpu(const struct pauses *pauses, const struct sideband *sideband,
		     const struct thread *thread, uint64_t start, uint64_t end);

static inline const struct run *thread_run(const struct sideband *sideband,
					   const struct thread *thread, size_t index)
{
	return &sideband->runs.items[thread->runs.items[index]];
}
