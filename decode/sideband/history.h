/*
 * Builds the sideband from what happened to tasks. A file holds each CPU's records in turn, so
 * they are first collected, and then replayed in order of time.
 */
#pragma once

#include "decode/input/recording.h"

enum happening_kind {
	HAPPENING_SEEN, /* the thread exists; with a CPU, it was running there */
	HAPPENING_FORK,
	HAPPENING_EXIT,
	HAPPENING_NAME,
	HAPPENING_EXEC,
	HAPPENING_MAP,
	HAPPENING_SWITCH_IN,
	HAPPENING_SWITCH_OUT,
	HAPPENING_PREEMPT,
};

struct task_id {
	int pid, tid;
};

struct happening {
	uint64_t time;  /* 0: it describes what was there when the recording began */
	uint32_t order; /* set by history_add() */
	int16_t cpu;
	uint8_t kind;
	struct task_id task;
	union {
		struct task_id parent; /* FORK */
		const char *name;      /* NAME, EXEC */
		size_t mapping;        /* MAP: set by history_add_mapping() */
		struct thread *thread; /* SEEN, EXIT and switches: set by the replay */
	};
};

/* What a sample lacks until the threads are known. */
struct sample_key {
	uint64_t time;
	struct task_id task;
	uint32_t sample, event;
};

/* A process or thread that the user asked to trace. */
struct target {
	int id;
	bool whole_process; /* `id` is a process, with its threads and children; else one thread */
	bool inherited;     /* also what it creates */
};

/* A zeroed one is empty. */
struct history {
	ARRAY(struct happening) happenings;
	ARRAY(struct mapping_record) mappings;
	ARRAY(struct sample_key) sample_keys;
	ARRAY(struct target) targets;
	bool has_switches;      /* they were asked for: no record means no switch */
	bool cpu_wide_switches; /* of every thread, also after its exit record */
};

MUST_CHECK struct error *history_add(struct history *history, struct happening happening);

/* The task's pid is UNKNOWN_ID for the kernel. */
MUST_CHECK struct error *history_add_mapping(struct history *history, struct task_id task,
					     const struct mapping_record *mapping);

/* `event` indexes sideband.events. */
MUST_CHECK struct error *history_add_sample(struct history *history, struct sideband *sideband,
					    struct task_id task, uint32_t event,
					    const struct sample *sample);

/* Fills the recording's sideband. Its start, end and events must be final. */
MUST_CHECK struct error *history_replay(struct history *history, struct recording *recording);

void history_free(struct history *history);

/* The part of the replay that makes runs, from sorted happenings whose threads are set. */
MUST_CHECK struct error *history_make_runs(const struct history *history,
					   struct recording *recording);
