/* The kernel's records beside the trace, from every CPU, merged into one stream in time order. */
#pragma once

#include "capture/sideband/events.h"
#include "capture/sideband/proc.h"
#include "common/cpu_list.h"

struct feed;

/* What the pointers lead to must outlive the feed. */
struct feed_setup {
	const struct event_list *events;
	struct cpu_list present, online, traced;
	/* Mappings, switches and the scheduler's events come from all processes. Needs privilege.
	 */
	bool whole_cpus;
	/* The threads that the other events are for. If there is none, they are for all. */
	const struct id_list *threads;
	bool inherit;     /* and those that these create */
	size_t ring_size; /* 0: what the sideband needs */
};

/* The events are opened, so the kernel's text is as it will be, but send nothing yet. */
MUST_CHECK struct error *feed_open(const struct feed_setup *setup, struct feed **feed);

MUST_CHECK struct error *feed_start(struct feed *feed);
MUST_CHECK struct error *feed_stop(struct feed *feed);

/*
 * While it is muted, the kernel drops the records. That is for whole CPUs' events alone: a thread's
 * would wait for a lock that the thread may have.
 */
void feed_mute(const struct feed *feed, bool is_muted);

/* Sends all records up to now. It makes no system call, so it can be called often. */
MUST_CHECK struct error *feed_read(struct feed *feed, const struct capture_output *output);

/* How many bytes of records wait for that. */
size_t feed_unread(const struct feed *feed);

/*
 * The kernel drops a CPU's events when it goes offline. This opens them anew, and so should follow
 * a feed_read(). The error's `number` is ENODEV if the CPU is not ready yet, or has gone again.
 */
MUST_CHECK struct error *feed_reopen_cpu(struct feed *feed, int cpu);

/* Accepts NULL. */
void feed_close(struct feed *feed);
