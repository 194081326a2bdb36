/*
 * One running capture: the trace hardware, the sideband beside it, and the table of processes.
 * `record`, its snapshots, the daemon and the doctor's trial differ only in where the output goes
 * and in when they drain and stop. Use a session from one thread, and do not move it.
 */
#pragma once

#include "capture/filter/filter.h"
#include "capture/session/clock.h"
#include "capture/session/gates.h"
#include "capture/session/hotplug.h"
#include "capture/session/stack_copies.h"

struct session_setup {
	const char *holder; /* "cstrace record": what others are told holds the sink */
	struct notes *notes;
	int target;           /* a process, or for SCOPE_THREAD a thread; or 0 */
	bool target_is_new;   /* it has no other thread and no child yet */
	bool target_at_exec;  /* it is held at the end of an exec */
	uint64_t scan_period; /* the least time between two readings of /proc */
	uint64_t window;      /* of sampling; or 0 */
	uint64_t copy_room;   /* the memory for stack copies; 0 for the default */
};

/* Zero it, and call the functions below in their order. */
struct session {
	struct plan plan;
	struct event_list events; /* empty for a session with no sideband */
	struct filters filters;   /* the caller adds and places them */
	struct session_setup setup;

	struct id_list threads; /* of the target, when the events were opened */
	struct hotplug hotplug;
	struct feed *feed;
	struct backend *backend;
	struct gates *gates;         /* or NULL */
	struct stack_copies *copies; /* or NULL */
	struct processes processes;
	struct capture_output input, output; /* `input` passes the table, and leads to `output` */

	uint64_t began, stopped; /* the first start and the last stop; or 0 */
	uint64_t last_look, last_scan, last_sweep, last_measuring;
	struct clock_sample clock_sample; /* the last that succeeded; else zeros */
	bool missed_records;              /* so /proc must be read again */
};

/* These two change nothing on the machine. The topology must outlive the session. */
MUST_CHECK struct error *session_plan(struct session *session, const struct topology *topology,
				      const struct trace_request *request);
MUST_CHECK struct error *session_add_sideband(struct session *session,
					      struct event_request request);

/* Takes the hardware, and opens the events. An error's `number` is EBUSY if the sink is taken. */
MUST_CHECK struct error *session_open(struct session *session, const struct session_setup *setup);

/* Starts the sideband, and sends the processes that exist. All that follows goes there too. */
MUST_CHECK struct error *session_connect(struct session *session, struct capture_output output);

/* As gates_open(). Without the priority, `gates` stays NULL. */
MUST_CHECK struct error *session_open_gates(struct session *session, int alarm_fd);

/* Turns the trace on, unless every filter still waits for its code. After an error it is off. */
MUST_CHECK struct error *session_start(struct session *session);

/* Turns it off, which brings what the sinks hold into memory. */
MUST_CHECK struct error *session_stop(struct session *session);

bool session_is_tracing(const struct session *session);

/* Sends the sideband up to now. It makes no system call. */
MUST_CHECK struct error *session_read_sideband(struct session *session);

/* About how many bytes of trace that would make now, on a traced CPU. */
size_t session_cost_of_reading(const struct session *session);

/* Sends that, and the trace that is in memory. */
MUST_CHECK struct error *session_poll(struct session *session);

/* Sends a trailer entry of less than 64 KiB. A backlog keeps it if `time` is in its span. */
MUST_CHECK struct error *session_add_entry(struct session *session, enum trailer_tag tag,
					   uint64_t time, const void *fields, size_t size);

/* A stop, a start and a poll. The time between the first two is sent as a loss. */
MUST_CHECK struct error *session_drain(struct session *session);

/* Follows CPUs that return, makes up for lost records and forgets processes, each when it is due.
 */
MUST_CHECK struct error *session_tend(struct session *session, bool *cpu_returned);

/* Stops the trace and the sideband for good. A poll then sends the rest. */
MUST_CHECK struct error *session_end(struct session *session);

/* Restores the board, and leaves the session zeroed. Call it also after an error. */
MUST_CHECK struct error *session_close(struct session *session);

/* Whether `period` has passed since `*last`, which then becomes now. */
bool is_due(uint64_t *last, uint64_t period);
