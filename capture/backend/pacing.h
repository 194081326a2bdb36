/*
 * How often the trace of the perf back end has a timestamp. Left alone, the driver asks for one at
 * every cycle, and they take most of the trace.
 */
#pragma once

#include "capture/claim/claim.h"
#include "capture/plan/plan.h"

/* What a trace event needs beyond the plan's settings. A zeroed one adds nothing. */
struct pacing {
	uint64_t config, config2;
};

/* Call it while none of the plan's events is open. `claim` is NULL without the right to one. */
MUST_CHECK struct error *pacing_set_up(const struct plan *plan, struct claim *claim,
				       struct notes *notes, struct pacing *pacing);
