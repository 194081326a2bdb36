/*
 * What the kernel said beside the trace: threads, mappings, context switches and events. It is
 * asked, never read, and safe to ask from several threads. What it returns lives as long as it.
 */
#pragma once

#include "common/spill.h"
#include "decode/sideband/records.h"

struct sideband;

/* For the tables of others that grow with it. */
struct spill *sideband_spill(const struct sideband *sideband);

struct sideband_counts {
	size_t threads, mappings, runs, events, samples;
	uint64_t lost_records; /* dropped by the kernel */
};

struct sideband_counts sideband_counts(const struct sideband *sideband);

/* Threads and events by index, and the rest in order of time. NULL past the last. */
const struct thread *sideband_nth_thread(const struct sideband *sideband, size_t n);
const struct event *sideband_nth_event(const struct sideband *sideband, size_t n);
const struct mapping_record *sideband_nth_mapping(const struct sideband *sideband, size_t n);
const struct memory_change *sideband_nth_change(const struct sideband *sideband, size_t n);
const struct sample *sideband_nth_sample(const struct sideband *sideband, size_t n);
const struct run *sideband_nth_run(const struct sideband *sideband, size_t n);
const struct run *thread_nth_run(const struct thread *thread, size_t n);
const char *thread_nth_name(const struct thread *thread, size_t n);

/* for_each_nth (sample, sideband_nth_sample, sideband), in which `sample_n` is its number. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a declared name takes no parentheses. */
#define for_each_nth(item, nth, owner)                                                             \
	for (size_t item##_n = 0, item##_once = 1; item##_once; item##_once = 0)                   \
		for (__auto_type item = nth(owner, 0); item; item = nth(owner, ++item##_n))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Threads. */

/* The life of `tid` nearest to `time` (the first, for UNKNOWN_TIME). NULL if it has none. */
const struct thread *sideband_thread(const struct sideband *sideband, int tid, uint64_t time);

/* How many lives `tid` has: with one, the time does not matter. */
size_t sideband_thread_lives(const struct sideband *sideband, int tid);

/* False for a placeholder, which the decoder makes up for a thread that only the trace shows. */
static inline bool thread_is_recorded(const struct thread *thread)
{
	return thread->history;
}

/* The name that it had then, or NULL. */
const char *thread_name_at(const struct thread *thread, uint64_t time);

/* How often it had replaced its program by `time`; for UNKNOWN_TIME, in all. */
size_t thread_execs_by(const struct thread *thread, uint64_t time);

/* When it did so for the nth time, from 0. UNKNOWN_TIME past the last. */
uint64_t thread_exec_time(const struct thread *thread, size_t n);

/* Runs. */

bool sideband_tells_preemption(const struct sideband *sideband);

/* The last run on `cpu` that started at or before `time`, else its first. NULL if it has none. */
const struct run *sideband_run_at(const struct sideband *sideband, int cpu, uint64_t time);

/* The run that followed on the same CPU, or NULL. */
const struct run *sideband_run_after(const struct sideband *sideband, const struct run *run);

/* How many of the thread's runs started at or before `time`. */
size_t thread_runs_begun(const struct thread *thread, uint64_t time);

/* The thread's last run that started at or before `time`, or NULL. */
const struct run *thread_run_at(const struct thread *thread, uint64_t time);

/* Pauses, in which the recorder held the traced CPUs with gates, or else the target with ptrace. */

bool sideband_has_gates(const struct sideband *sideband);
bool is_under_ptrace(const struct sideband *sideband, const struct thread *thread);

/* The last that started by `time`, or NULL. */
const struct time_span *sideband_pause_before(const struct sideband *sideband, uint64_t time);

/* Whether the recorder was stopping `thread` with ptrace, or about to, at `time`. */
bool is_paused(const struct sideband *sideband, const struct thread *thread, uint64_t time);

/* The part of the time from `start` to `end` for which `thread` was not held. */
uint64_t unpaused(const struct sideband *sideband, const struct thread *thread, uint64_t start,
		  uint64_t end);

/* How long `thread` was on a CPU between the two times, by the switch records, and not held. */
uint64_t time_on_cpu(const struct sideband *sideband, const struct thread *thread, uint64_t start,
		     uint64_t end);
