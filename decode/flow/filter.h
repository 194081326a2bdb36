/* Which threads, CPUs and times of the flow are selected. */
#pragma once

#include "decode/input/recording.h"

/* Zeroed, it selects the recording's target. */
struct flow_filter {
	bool by_pid, by_tid, all_processes;
	int pid, tid;
	struct cpu_list cpus;          /* empty: all */
	uint64_t start_time, end_time; /* the end is exclusive; 0: none */
};

static inline bool filter_selects_thread(const struct flow_filter *filter,
					 const struct recording *recording,
					 const struct thread *thread)
{
	if (filter->by_pid || filter->by_tid)
		return (!filter->by_pid || thread->pid == filter->pid) &&
		       (!filter->by_tid || thread->tid == filter->tid);
	return filter->all_processes ||
	       (!thread->is_recorder && (!recording->hides_others || thread->is_target));
}
