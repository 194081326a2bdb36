/* A trace unit's sysfs settings: noting them for the restore, and programming them. */
#pragma once

#include "capture/claim/claim.h"
#include "capture/output.h"
#include "capture/plan/plan.h"

#define FIRST_KERNEL_ADDRESS (1ULL << 63)
#define TIMESTAMP_CYCLES 0x1000 /* between two timestamps */

struct address_range {
	uint64_t start, end; /* the end is not in it */
};

/* Notes every setting that either back end will change. A perf event overwrites them too. */
MUST_CHECK struct error *unit_keep_settings(struct claim *claim, const struct plan *plan,
					    const struct trace_unit *unit);

/* Writes every setting that the trace relies on: earlier users leave theirs behind. */
MUST_CHECK struct error *unit_program(const struct plan *plan, const struct trace_unit *unit,
				      struct notes *notes);

/* With no range, all addresses are traced. */
MUST_CHECK struct error *unit_program_ranges(const struct plan *plan, const struct trace_unit *unit,
					     const struct address_range *ranges, size_t count);

/* Also notes what a perf event with the `autofdo` configuration overwrites. */
MUST_CHECK struct error *unit_keep_strobing(struct claim *claim, const struct trace_unit *unit);
