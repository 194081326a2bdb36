/* The state of one recording, for the files that make up the recorder. */
#pragma once

#include "capture/code/kernel.h"
#include "capture/jit/jit.h"
#include "capture/record/breach.h"
#include "capture/record/needed_files.h"
#include "capture/record/snapshot.h"
#include "capture/record/tally.h"
#include "capture/record/windows.h"
#include "capture/session/signals.h"
#include "capture/target/launch.h"
#include "capture/writer/queue.h"
#include "capture/writer/recording_files.h"

/* What the pointers lead to must outlive the recorder. */
struct record_settings {
	const char *output;
	struct stream_sender *stream; /* in its place; or NULL */
	char *const *command;         /* ends with NULL; or NULL */
	int pid;                      /* of a running process to trace; or 0 */
	struct trace_request trace;
	struct event_request events;
	const char *const *filters; /* trace.filter_count of them */
	uint64_t duration;          /* or 0 */
	uint64_t embed_limit;
	struct sampling sampling;
	bool jit;                  /* generated code is stored too */
	bool ignores_handled;      /* a snapshot goes on past a signal that has a handler */
	char *const *command_line; /* for the file's header */
};

struct recorder {
	struct record_settings settings;
	struct notes *notes;
	struct notes warnings; /* go to the file and to `notes` */
	size_t warnings_told, warnings_written;

	struct topology *topology;
	struct session session;

	struct signals signals;
	struct tracer tracer;
	struct launch launch;
	int own_pid;
	int target;    /* a process; or 0 */
	bool released; /* the command has been let run */

	struct recording_files files;
	struct writer *writer;
	struct write_queue *queue;
	struct capture_output file; /* the queue's input */
	struct kernel_code kernel;
	struct needed_files needed;
	struct jit *jit; /* or NULL */
	struct tally tally;
	struct capture_output store; /* leads to `file`; or for a snapshot, its backlog */
	struct snapshot snapshot;
	struct breach_watch breach; /* of the gates' holds */
	bool pauses_by_ptrace;
	struct windows windows;
	bool has_unflushed_trace;

	bool out_of_time;
	bool blames_machine; /* a step failed for the hardware or the kernel, not for a file or the
				command */
};

/* Whether the target stays under ptrace while it runs. */
static inline bool keeps_tracer(const struct recorder *recorder)
{
	return recorder->pauses_by_ptrace || recorder->tracer.stops_at_syscalls || recorder->jit;
}

/* Makes the file, and tells it of the machine and of the processes that exist. */
MUST_CHECK struct error *output_open(struct recorder *recorder);

/* Writes what a snapshot has kept, after the last of the trace has been delivered. */
MUST_CHECK struct error *output_snapshot(struct recorder *recorder);

/* Has all that has been learnt put on the disk. */
MUST_CHECK struct error *output_flush(struct recorder *recorder);

MUST_CHECK struct error *output_close(struct recorder *recorder);

/* Passes new warnings on to the user. */
MUST_CHECK struct error *tell_warnings(struct recorder *recorder);

/* Starts the gates, or failing that takes the target with ptrace. */
MUST_CHECK struct error *pauses_open(struct recorder *recorder);

/* Empties the sinks in a pause. Without gates, the tracer must have the target. */
MUST_CHECK struct error *drain_paused(struct recorder *recorder);

/* Whether so much sideband waits that it must be read with the trace off. */
bool needs_pause_to_read(const struct recorder *recorder);

/* Watches the sinks, the target and the CPUs until the recording should end. */
MUST_CHECK struct error *watch(struct recorder *recorder);
