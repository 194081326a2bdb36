/*
 * Fills a sideband. A file holds each CPU's records in turn, so they are first collected, and then
 * replayed in order of time. Strings and sample data are borrowed, and must outlive it.
 */
#pragma once

#include "common/error.h"
#include "decode/sideband/sideband.h"

/* An empty one, which can be asked as it is. NULL when memory is short. */
MUST_CHECK struct sideband *sideband_new(void);

/* Accepts NULL. */
void sideband_free(struct sideband *sideband);

MUST_CHECK struct error *sideband_add_record(struct sideband *sideband, struct task_record record);

/* The task's pid is UNKNOWN_ID for the kernel. */
MUST_CHECK struct error *sideband_add_mapping(struct sideband *sideband, struct task_id task,
					      const struct mapping_record *mapping);

MUST_CHECK struct error *sideband_add_event(struct sideband *sideband, struct event event);
void sideband_name_event(struct sideband *sideband, size_t event, const char *name);
MUST_CHECK struct error *sideband_add_sample(struct sideband *sideband, struct sample sample);
MUST_CHECK struct error *sideband_add_target(struct sideband *sideband, struct target_task target);
MUST_CHECK struct error *sideband_add_pause(struct sideband *sideband, struct time_span pause);

/* A thread of the recorder: the gate of `cpu`, or with UNKNOWN_ID the one that drains. */
MUST_CHECK struct error *sideband_add_gate(struct sideband *sideband, struct task_id task, int cpu);

void sideband_add_lost(struct sideband *sideband, uint64_t records);

/*
 * Switch records were asked for, so that no record means no switch. CPU-wide ones tell of every
 * thread, also after its exit record.
 */
void sideband_expect_switches(struct sideband *sideband, bool cpu_wide);

/* Call it once, after all of the above. `whole` is the recording's first and last time. */
MUST_CHECK struct error *sideband_replay(struct sideband *sideband, struct time_span whole);

/* For the nth mapping of a replayed sideband, if its record has none. */
void sideband_give_build_id(struct sideband *sideband, size_t n, const struct build_id *id);
