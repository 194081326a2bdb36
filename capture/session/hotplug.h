/* Notices CPUs that come back online, also after being offline for less time than between looks. */
#pragma once

#include "capture/backend/backend.h"
#include "capture/sideband/feed.h"

struct watched_cpu {
	int number;
	bool watched;       /* our events on it work */
	int probe;          /* a file that the kernel removes when it goes offline; or -1 */
	uint64_t last_look; /* the last time at which it was not running unwatched */
};

struct hotplug {
	const struct plan *plan;
	int online_fd;
	ARRAY(struct watched_cpu) cpus;
};

/* Moves the calling thread to the CPUs that are not traced, if one of them is online. */
void avoid_traced_cpus(const struct plan *plan);

/* Call it before the feed and the back end are opened. */
MUST_CHECK struct error *hotplug_open(const struct plan *plan, struct hotplug *hotplug);

/*
 * Takes up each CPU that has returned, in the feed and in the back end, and sends the time for
 * which it was not watched as a loss. Then `*returned` is set, and records may have been missed.
 */
MUST_CHECK struct error *hotplug_follow(struct hotplug *hotplug, struct feed *feed,
					struct backend *backend,
					const struct capture_output *output, bool *returned);

/* Accepts a zeroed one. */
void hotplug_close(struct hotplug *hotplug);
