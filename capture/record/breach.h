/* Finds from the switch records whether a thread that was asked for ran while the trace was off. */
#pragma once

#include "capture/output.h"
#include "capture/plan/plan.h"
#include "common/map.h"

/* Zero it. */
struct breach_watch {
	struct trace_span off; /* the last time for which the trace was off */
	bool is_breached;
	struct map arrivals; /* from a traced CPU that runs such a thread to the time since when */
};

/* Takes each record, in order. */
MUST_CHECK struct error *breach_see(struct breach_watch *watch, const struct plan *plan,
				    const struct record *record, bool is_wanted);

/* For when the records up to the end of `off` have been seen. Then it starts afresh. */
bool breach_take(struct breach_watch *watch);

void breach_watch_free(struct breach_watch *watch);
