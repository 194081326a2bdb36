/*
 * What the kernel said beside the trace: threads, mappings, context switches and events.
 *
 * Every list is sorted by `time`. In a recording without times (see recording.has_times), `time`
 * is the record's place in the file: it still orders records and chunks, but is never shown.
 */
#pragma once

#include "common/array.h"
#include "common/build_id.h"

struct thread_name {
	uint64_t time;
	const char *name;
};

/* One life of a thread ID: an ID that is used again gives a new thread. */
struct thread {
	uint32_t index;              /* dense, for tables of the caller's own */
	int pid, tid;                /* either may be UNKNOWN_ID */
	const char *name;            /* its last name, or NULL */
	const struct thread *leader; /* the first thread of its process, maybe itself; or NULL */
	const struct thread *parent; /* the thread that made it, or NULL */
	uint64_t start, end;         /* 0 if it was there before, UNKNOWN_TIME if it outlived us */
	bool is_target; /* the user asked for it; true of all when there is no target */
	ARRAY(struct thread_name) names;
	ARRAY(uint64_t) execs; /* when it replaced its program */
	ARRAY(uint32_t) runs;  /* indexes into sideband.runs, in order */
};

struct mapping_record {
	uint64_t time;
	const struct thread *thread; /* that made it; NULL for the kernel and its modules */
	uint64_t start, size, offset;
	const char *path;
	struct build_id build_id; /* from the record, the build-ID section or the trailer */
	uint32_t major, minor;
	uint64_t inode;
	bool executable;
	bool synthesised; /* the recorder read it from /proc: it was made at some time before */
};

/* A stay of one thread on one CPU, from switch records. The idle task has none. */
struct run {
	uint64_t start, end; /* cut to the recording's start and end */
	const struct thread *thread;
	int cpu;        /* UNKNOWN_ID if the records name none, as with perf's --per-thread */
	bool preempted; /* it left while runnable; only told if sideband.tells_preemption */
};

/* One of the events that were opened. */
struct event {
	uint32_t type; /* as in perf_event_attr */
	uint64_t config, sample_type;
	const char *name; /* "sched:sched_switch", "minor-faults"; NULL if the file does not say */
};

struct sample {
	uint64_t time, ip, address, period;
	const struct thread *thread; /* or NULL */
	const struct event *event;
	int cpu;
	bool in_kernel;
	uint32_t raw_size, chain_size;
	const uint8_t *raw;    /* a tracepoint's fields */
	const uint64_t *chain; /* innermost first, with perf's context markers */
};

struct time_span {
	uint64_t start, end;
};

struct sideband {
	ARRAY(struct thread *) threads; /* by index */
	ARRAY(struct mapping_record) mappings;
	ARRAY(struct run) runs; /* by start */
	ARRAY(struct event) events;
	ARRAY(struct sample) samples;
	ARRAY(struct time_span) pauses; /* the recorder held the target still */
	uint64_t lost_records;          /* dropped by the kernel */
	bool tells_preemption;
	struct sideband_index *index; /* private to the look-ups below */
};

/* Safe to call from several threads. */

/* The life of `tid` nearest to `time` (the first, for UNKNOWN_TIME). NULL if it has none. */
const struct thread *sideband_thread(const struct sideband *sideband, int tid, uint64_t time);

/* How many lives `tid` has: with one, the time does not matter. */
size_t sideband_thread_lives(const struct sideband *sideband, int tid);

/* The last run on `cpu` that started at or before `time`, else its first. NULL if it has none. */
const struct run *sideband_run_at(const struct sideband *sideband, int cpu, uint64_t time);

/* The run that followed on the same CPU, or NULL. */
const struct run *sideband_run_after(const struct sideband *sideband, const struct run *run);

/* The thread's last run that started at or before `time`, or NULL. */
const struct run *sideband_thread_run_at(const struct sideband *sideband,
					 const struct thread *thread, uint64_t time);

/* The name that it had then, or NULL. */
const char *thread_name_at(const struct thread *thread, uint64_t time);
