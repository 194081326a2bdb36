/* Can this machine trace, and if not, what to do: a verdict and a fix for each known obstacle. */
#pragma once

#include "capture/doctor/exam.h"

/* Only reads files, below the topology's root. */
MUST_CHECK struct error *doctor_examine(const struct topology *topology,
					struct diagnosis *diagnosis);

/*
 * Traces a tiny loop on each CPU into each of its sinks, unless `diagnosis` has an error, and adds
 * what arrived. It moves the calling thread from CPU to CPU, and restores all that it changes.
 */
MUST_CHECK struct error *doctor_self_test(const struct topology *topology,
					  struct diagnosis *diagnosis);

/* The caller checks `out` for write errors. */
void diagnosis_show_text(FILE *out, const struct diagnosis *diagnosis,
			 const struct topology *topology);
void diagnosis_show_json(FILE *out, const struct diagnosis *diagnosis,
			 const struct topology *topology);

/*
 * Adds to a failure to start tracing the finding that accounts for it, if there is one. Call it
 * once the board is restored, or it finds the caller's own settings. Consumes `error`; accepts
 * NULL.
 */
MUST_CHECK struct error *doctor_explain(const char *root, struct error *error);
