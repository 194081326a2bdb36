/*
 * Turns the trace hardware on and off, through perf or sysfs, and hands over what it captured.
 *
 * A sink can be read only while it is stopped, so a drain is backend_stop(), which brings the trace
 * into memory, then backend_start() and backend_deliver() in either order. Left alone, a sink wraps
 * and so keeps the last moments. Use a back end from one thread: perf ties the sink to it.
 */
#pragma once

#include "capture/backend/parts.h"

/*
 * Claims the devices, holds off deep idle, and tries a start, so that most failures show here.
 * The back end is then stopped and empty. An error's `number` is EBUSY if the sink is taken.
 */
MUST_CHECK struct error *backend_open(const struct backend_setup *setup, struct backend **backend);

const struct trace_description *backend_description(const struct backend *backend);

/* Limits the trace to these, at most the request's filter_count. Only while it is stopped. */
MUST_CHECK struct error *backend_set_ranges(struct backend *backend,
					    const struct address_range *ranges, size_t count);

/* Every source begins with a synchronisation. A CPU that is offline is passed over. */
MUST_CHECK struct error *backend_start(struct backend *backend);
MUST_CHECK struct error *backend_stop(struct backend *backend);
bool backend_is_running(const struct backend *backend);

/*
 * Sends the chunks and losses that are in memory, oldest first. Call it often also while running:
 * a TRBE and a thread's events give chunks by themselves. The time from a stop to the next start is
 * not sent as a loss, since only the caller knows whether it is one.
 */
MUST_CHECK struct error *backend_deliver(struct backend *backend,
					 const struct capture_output *output);

/* Whether a sink is so full that it should be drained now. */
bool backend_is_full(struct backend *backend);

/* That of a traced CPU's sink. */
const struct gauge *backend_gauge(const struct backend *backend, int cpu);

/* For another thread, with its copy of a gauge: whether that sink, or a ring, should be emptied. */
bool backend_needs_drain(const struct backend *backend, struct gauge *gauge);
int backend_percent_used(const struct backend *backend, struct gauge *gauge);

/* Short enough that the fastest trace does not get from the threshold to the end of that sink. */
uint64_t backend_look_period(const struct backend *backend, const struct gauge *gauge);

/* For when a traced CPU has gone offline. */
void backend_lose_cpu(struct backend *backend, int cpu);

/* Takes up a traced CPU that has been offline. ENODEV means that it is not ready, or gone again. */
MUST_CHECK struct error *backend_resume_cpu(struct backend *backend, int cpu);

/* Stops the trace and restores every setting. Accepts NULL. */
MUST_CHECK struct error *backend_close(struct backend *backend);
