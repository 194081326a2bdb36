/* How the sideband is kept. Only this folder may look. */
#pragma once

#include "common/map.h"
#include "common/spill.h"
#include "decode/sideband/records.h"

struct thread_name {
	uint64_t time;
	const char *name;
};

struct run_list {
	ARRAY(const struct run *); /* in order */
};

struct thread_history {
	ARRAY(struct thread_name) names;
	ARRAY(uint64_t) execs;
	struct run_list runs;
	bool is_gate; /* or the thread that drains for them */
};

/* The lives of one thread ID, oldest first. */
struct lives {
	ARRAY(struct thread *) threads;
};

struct pause {
	struct time_span span;
	uint64_t earlier; /* the length of those before it */
};

struct pause_list {
	ARRAY(struct pause);
};

struct cpu_history {
	struct run_list runs;
	struct pause_list holds; /* with gates: the pauses, and the gates' runs */
};

struct sideband {
	struct spill
		*spill; /* holds each array that has items for every switch, sample or mapping */
	ARRAY(struct thread *) threads; /* by index */
	struct map lives;               /* tid -> struct lives */
	ARRAY(struct mapping_record) mappings;
	ARRAY(struct memory_change) changes;
	ARRAY(struct run) runs;         /* by start */
	ARRAY(struct cpu_history) cpus; /* by CPU */
	ARRAY(struct event) events;
	ARRAY(struct sample) samples;
	struct pause_list pauses;
	int recorder; /* its pid, or 0 */
	uint64_t lost_records;
	bool has_switches, cpu_wide_switches, tells_preemption, has_gates;

	/* Until the replay. */
	ARRAY(struct task_record) records;
	ARRAY(struct mapping_record) unsorted_mappings;
	ARRAY(struct target_task) targets;
	ARRAY(int) gates;
};

/* The part of the replay that makes runs, from sorted records whose threads are set. */
MUST_CHECK struct error *sideband_make_runs(struct sideband *sideband, struct time_span whole);

/* The part that follows it: when each thread was held. */
MUST_CHECK struct error *sideband_place_pauses(struct sideband *sideband);
