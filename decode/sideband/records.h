/*
 * What the sideband is made of.
 *
 * In a recording without times (see recording.has_times), `time` is the record's place in the file:
 * it still orders records and chunks, but is never shown.
 */
#pragma once

#include "common/build_id.h"

/* One life of a thread ID: an ID that is used again gives a new thread. */
struct thread {
	uint32_t index;              /* dense, for tables of the caller's own */
	int pid, tid;                /* either may be UNKNOWN_ID */
	const char *name;            /* its last name, or NULL */
	const struct thread *leader; /* the first thread of its process, maybe itself; or NULL */
	const struct thread *parent; /* the thread that made it, or NULL */
	uint64_t start, end;         /* 0 if it was there before, UNKNOWN_TIME if it outlived us */
	bool is_target;   /* the user asked for it; true of all when there is no target */
	bool is_user;     /* it or an ancestor has mappings, as a kernel thread has not */
	bool is_recorder; /* of the cstrace that paused the recording to drain */
	struct thread_history *history; /* private; NULL if the sideband does not know the thread */
};

/* The thread that stands for its process. */
static inline const struct thread *thread_process(const struct thread *thread)
{
	return thread->leader ?: thread;
}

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

/* At equal times, in the order in which they can happen to one process. */
enum memory_change_kind {
	MEMORY_FORK, /* a new process starts with the memory of its thread's parent */
	MEMORY_EXEC,
	MEMORY_MAPPING,
};

/* A change to the memory of the thread's process. */
struct memory_change {
	uint64_t time;
	enum memory_change_kind kind;
	const struct thread *thread;
	const struct mapping_record *mapping; /* or NULL */
};

/* What a thread does between two runs, in a recording with gates. */
enum wait {
	WAIT_ASLEEP, /* or not known */
	WAIT_FOR_CPU,
	WAIT_FOR_RECORDER, /* without which it would not have left its CPU */
};

/* A stay of one thread on one CPU, from switch records. The idle task has none. */
struct run {
	uint64_t start, end; /* cut to the recording's start and end */
	const struct thread *thread;
	int cpu;        /* UNKNOWN_ID if the records name none, as with perf's --per-thread */
	bool preempted; /* it left while runnable; only told if sideband_tells_preemption() */
	bool follows_idle;
	uint8_t wait;         /* enum wait: the one that follows */
	uint64_t held_before; /* private: the time for which gates had held the thread */
};

/* One of the events that were opened. */
struct event {
	uint32_t index; /* dense */
	uint32_t type;  /* as in perf_event_attr */
	uint64_t config, sample_type;
	const char *name; /* "sched:sched_switch", "minor-faults"; NULL if the file does not say */
};

struct task_id {
	int pid, tid;
};

struct sample {
	uint64_t time, ip, address, period;
	union {
		struct task_id task;         /* until the replay */
		const struct thread *thread; /* or NULL */
	};
	uint32_t event; /* its index */
	uint32_t order; /* set by the sideband */
	int cpu;
	bool in_kernel;
	uint32_t raw_size, chain_size;
	const uint8_t *raw;    /* a tracepoint's fields */
	const uint64_t *chain; /* innermost first, with perf's context markers */
};

struct time_span {
	uint64_t start, end;
};

/* It holds no time, and joins any other. */
#define NO_SPAN ((struct time_span){ UNKNOWN_TIME, 0 })

static inline void span_join(struct time_span *span, struct time_span other)
{
	*span = (struct time_span){ MIN(span->start, other.start), MAX(span->end, other.end) };
}

enum task_record_kind {
	TASK_SEEN, /* the thread exists; with a CPU, it was running there */
	TASK_FORK,
	TASK_EXIT,
	TASK_NAME,
	TASK_EXEC,
	TASK_MAP,
	TASK_SWITCH_IN,
	TASK_SWITCH_OUT,
	TASK_PREEMPT,
};

/* What one record says of a task, before the threads are known. */
struct task_record {
	uint64_t time;  /* 0: it describes what was there when the recording began */
	uint32_t order; /* set by the sideband */
	int16_t cpu;
	uint8_t kind;
	struct task_id task;
	union {
		struct task_id parent; /* FORK */
		const char *name;      /* NAME, EXEC */
		size_t mapping;        /* MAP: set by the sideband */
		struct thread *thread; /* SEEN, EXIT and switches: set by the replay */
	};
};

/* A process or thread that the user asked to trace. */
struct target_task {
	int id;
	bool whole_process; /* `id` is a process, with its threads and children; else one thread */
	bool inherited;     /* also what it creates */
};
