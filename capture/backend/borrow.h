/* Taking the hardware that a plan needs, in a way that can be undone. */
#pragma once

#include "capture/claim/claim.h"
#include "capture/plan/plan.h"

/*
 * Claims the plan's devices, refuses (EBUSY) if another tool is using any, and notes every setting
 * that the plan's back end will change. `*claim` may be set also after an error, and stays NULL
 * without the right to change settings.
 */
MUST_CHECK struct error *borrow_hardware(const struct plan *plan, const char *command,
					 struct claim **claim);

ERROR_MAKER struct error *error_sink_busy(const char *name);

/* For kernels that take the first sink whose enable_sink is set: sets it on `chosen` alone. */
MUST_CHECK struct error *select_sink(const struct plan *plan, const struct sink *chosen);

/* For when the devices looked free, and the driver gives no reason. Its `number` is EBUSY too. */
ERROR_MAKER struct error *error_start_refused(const char *sink);
