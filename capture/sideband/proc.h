/* The processes that exist, from /proc, told as the records that the kernel would have sent. */
#pragma once

#include "capture/output.h"

struct id_list {
	int *items; /* as in array.h */
	size_t count, capacity;
};

#define AUTO_IDS CLEANUP(id_list_free)
void id_list_free(struct id_list *ids);

/* A thread's line in /proc. */
struct task_status {
	char name[64];
	char state; /* 'R', 'S', 'Z'... */
	int parent, threads;
};

/* False if there is no such thread. */
bool proc_read_status(int tid, struct task_status *status);

/* The process that a thread belongs to, or UNKNOWN_ID. */
int proc_process_of(int tid);

/* False once all its threads have ended, even if nobody has waited for it. */
bool proc_is_alive(int pid);

/* These append. The family is the process and its descendants, without the calling process. */
MUST_CHECK struct error *proc_list_threads(int pid, struct id_list *tids);
MUST_CHECK struct error *proc_list_family(int pid, struct id_list *pids);
MUST_CHECK struct error *proc_list_family_threads(int pid, struct id_list *tids);

struct proc_scan {
	const struct capture_output *output;
	uint64_t time;      /* at which it began; 0 for what was there before the recording */
	bool data_mappings; /* and not only the executable ones */
	int skipped;        /* a process that proc_scan_all() leaves out, or 0 */
};

/* Sends FORK, COMM and MMAP2 records. Processes may come and go meanwhile. */
MUST_CHECK struct error *proc_scan_all(const struct proc_scan *scan);

/* The same for one process. With `at_exec` it is told as having just replaced its program. */
MUST_CHECK struct error *proc_scan_process(const struct proc_scan *scan, int pid, bool at_exec);
