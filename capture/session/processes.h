/*
 * The table of processes: which are the target's, which have run on a traced CPU, and the records
 * that describe each (forks, names, mappings and exits). A record is kept for as long as it is
 * true. For a backlog it stays after that, while the trace may hold something that it explains.
 */
#pragma once

#include "capture/code/held_files.h"
#include "common/cpu_list.h"

struct kept_record {
	struct record record;   /* its bytes follow */
	uint64_t order;         /* of arrival */
	uint64_t needed_until;  /* once it is no longer true: when its process was last traced */
	struct held_file *file; /* or NULL */
	uint64_t file_version;  /* when it was mapped */
	uint64_t bytes[];
};

struct kept_records {
	struct kept_record **items; /* as in array.h */
	size_t count, capacity;
};

#define AUTO_KEPT_RECORDS CLEANUP(kept_records_free)

/* Frees the list alone. */
static inline void kept_records_free(struct kept_records *records)
{
	array_free(records);
}

struct known_process {
	int pid;
	uint64_t last_traced; /* or 0 */
	bool has_ended, is_target;
	bool is_needed;              /* the files that it maps go into the recording */
	struct kept_records records; /* those that are true, oldest first */
};

/* Fill in the fields before the gap, and zero the rest. */
struct processes {
	struct cpu_list traced;
	bool follows_children; /* those of a target are targets */
	bool keeps_past;       /* else only what tells the files of each process is kept */
	bool holds_files;
	struct trace_span span; /* that the trace may cover; the backlog keeps it up to date */

	struct map by_pid;
	struct kept_records past;
	struct map running; /* from a traced CPU to its process */
	struct map files;
	uint64_t arrivals; /* grows with each record that is kept */
	size_t past_size;  /* in bytes */
};

bool describes_a_process(const struct record *record);

MUST_CHECK struct error *processes_add_target(struct processes *processes, int pid);
bool processes_is_target(const struct processes *processes, int pid);

/* Takes records of every type, in the order of their times. */
MUST_CHECK struct error *processes_see(struct processes *processes, const struct record *record);

/* Forgets the processes that had ended at the last sweep already. */
MUST_CHECK struct error *processes_sweep(struct processes *processes);

/* Drops the past records that explain nothing from `time` on. */
void processes_forget(struct processes *processes, uint64_t time);

/* Appends what explains the span, oldest first: every name, and the mappings of those who ran. */
MUST_CHECK struct error *processes_list(const struct processes *processes, struct trace_span span,
					struct kept_records *list);

/* Sends them. Those from before the span are told as having always been there. */
MUST_CHECK struct error *processes_replay(const struct processes *processes, struct trace_span span,
					  const struct capture_output *output);

void processes_free(struct processes *processes);

/* These give "" if it is not known, and accept NULL. */
const char *process_name(const struct known_process *process);
const char *process_program(const struct known_process *process);
