/*
 * The driver keeps one set of settings for a trace unit, which sysfs shows and each perf event
 * overwrites. A plain event is therefore a way back to the defaults that needs no right to write
 * them, and the only way back to a `cyc_threshold` of 0, which sysfs refuses.
 */
#pragma once

#include "capture/plan/plan.h"

/* The CPUs whose units a claim could not restore. Ask before any setting is changed. */
struct cpu_list units_needing_reset(const struct plan *plan);

/* Does what it can. The trace must be off, and the plan's own events closed. */
void units_reset(const struct plan *plan, const struct cpu_list *cpus);
