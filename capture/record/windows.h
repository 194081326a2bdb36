/* --sample: the trace is on for one window in every period. */
#pragma once

#include "capture/session/session.h"

struct sampling {
	uint64_t window, period; /* both 0 to trace all the time */
};

/* Reads "5ms/50ms" into a struct sampling. */
MUST_CHECK struct error *sampling_parse(const char *text, void *sampling);

/* Set `sampling` and zero the rest. */
struct windows {
	struct sampling sampling;
	uint64_t count;
	bool is_open;
	uint64_t origin, opened; /* when the first period and the last window began */
	uint64_t due;            /* when it closes, or the next one opens */
};

/* Opens a window now. */
MUST_CHECK struct error *windows_open(struct windows *windows, struct session *session);

/* Opens or closes one, if that is due. */
MUST_CHECK struct error *windows_follow(struct windows *windows, struct session *session);

/* Records the window that is open, if one is, as having ended at the session's last stop. */
MUST_CHECK struct error *windows_end(struct windows *windows, struct session *session);

/* How long windows_follow() can wait; UNKNOWN_TIME without sampling. */
uint64_t windows_time_left(const struct windows *windows);
