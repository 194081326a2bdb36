/*
 * The flight recorder: it keeps the trace on, and writes a dump when it is asked or triggered.
 * It takes over the process's signals, children, priority and CPU affinity.
 */
#pragma once

#include "capture/daemon/server.h"
#include "capture/daemon/writers.h"
#include "capture/session/signals.h"

#define DEFAULT_DUMP_FOLDER "/var/lib/cstrace"

/* What the pointers lead to must stay until other settings have taken their place. */
struct daemon_settings {
	struct flight_settings flight;
	struct trigger_settings triggers;
	const char *socket, *group; /* the group may be NULL */
	struct dump_folder folder;
	uint64_t dump_interval; /* the least time between two automatic dumps of one kind */
	uint64_t embed_limit;
	char *const *command_line; /* for the dumps' headers */
};

enum daemon_wish {
	DAEMON_GO_ON,
	DAEMON_RELOAD,
	DAEMON_END,
};

struct daemon {
	struct daemon_settings settings;
	struct notes *notes;
	struct signals signals;
	struct flight flight;
	struct triggers triggers;
	struct server server;
	struct writers *writers;
	struct dump_counts counts;
	uint64_t last_dumps[TRIGGER_KINDS]; /* or 0 */
	bool told_of_skipping[TRIGGER_KINDS];
	uint64_t last_tending;
	char *last_complaint;
};

/* Starts tracing. The daemon's log goes to `notes`. Close it also after an error. */
MUST_CHECK struct error *daemon_open(const struct daemon_settings *settings, struct notes *notes,
				     struct daemon **daemon);

/* Waits briefly, and deals with what has happened. After an error it cannot go on. */
MUST_CHECK struct error *daemon_step(struct daemon *daemon, enum daemon_wish *wish);

/* After an error the old settings hold. The backlog stays unless what is traced changes. */
MUST_CHECK struct error *daemon_reconfigure(struct daemon *daemon,
					    const struct daemon_settings *settings);

/* Restores the board, and waits for the dumps that are being written. Accepts NULL. */
MUST_CHECK struct error *daemon_close(struct daemon *daemon);

/* Closes the flight, if it is open, and opens one with these settings. */
MUST_CHECK struct error *daemon_replace_flight(struct daemon *daemon,
					       const struct flight_settings *settings, bool start);

/* The answers to `cstrace ctl status`. */
void status_show_text(FILE *out, const struct daemon *daemon);
void status_show_json(FILE *out, const struct daemon *daemon);
