/*
 * The driver keeps one set of settings for a trace unit, which sysfs shows and each perf event
 * overwrites. A plain event is therefore a way back to the defaults that needs no right to write
 * them, and the only way back to a `cyc_threshold` of 0, which sysfs refuses.
 */
#pragma once

#include "capture/plan/plan.h"

/* The CPUs whose units a claim could not restore. Ask before any setting is changed. */
struct cpu_list units_needing_reset(const struct plan *plan);

/*
 * Runs an event on each of these CPUs. The trace must be off, and the plan's own
 * events closed. With a configuration's ID in `config2`, it lasts longer than a counter can count.
 */
MUST_CHECK struct error *units_run_briefly(const struct plan *plan, const struct cpu_list *cpus,
					   uint64_t config2);
