/* The capture that the daemon keeps running: a session whose output is a backlog. */
#pragma once

#include "capture/backlog/backlog.h"

struct flight_settings {
	struct trace_request trace;
	struct event_request events;
	uint64_t sideband_size;
};

/* A zeroed one is closed. It must not be moved while it is open. */
struct flight {
	struct topology *topology;
	struct session session;
	struct backlog *backlog;
	struct cpu_list awaited; /* these could not be planned for, being offline */
	uint64_t stop_before_last;
};

/* Whether the same flight serves both. */
bool flight_settings_equal(const struct flight_settings *a, const struct flight_settings *b);

/* Finds the mistakes that can be found without touching the hardware. */
MUST_CHECK struct error *flight_check(const struct flight_settings *settings);

/* Takes the hardware, but does not start it. Close the flight also after an error. */
MUST_CHECK struct error *flight_open(const struct flight_settings *settings, struct notes *notes,
				     struct flight *flight);

/* A start drops what was kept before. After a stop, the backlog holds all the trace. */
MUST_CHECK struct error *flight_start(struct flight *flight);
MUST_CHECK struct error *flight_stop(struct flight *flight);

/* Brings the sinks' trace into the backlog, and goes on tracing. */
MUST_CHECK struct error *flight_drain(struct flight *flight);

/* Does all that must be done within each backlog_period(). */
MUST_CHECK struct error *flight_tend(struct flight *flight, bool *cpu_returned);

/* Whether a CPU has come online that only a new flight can trace. */
bool flight_is_outgrown(const struct flight *flight);

/* Restores the board. */
MUST_CHECK struct error *flight_close(struct flight *flight);
