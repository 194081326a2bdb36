/* The trailer entries that say on what a recording was made, and how. */
#pragma once

#include "capture/plan/plan.h"
#include "capture/writer/writer.h"

/* The facts, the CPUs, a first clock pair and the vDSO. `command` ends with NULL, or is NULL. */
MUST_CHECK struct error *write_preface(struct writer *writer, const struct plan *plan,
				       char *const *command);

/* Stores the lines from `*written` on as notes for the reader, and counts them there. */
MUST_CHECK struct error *write_warnings(struct writer *writer, const struct notes *warnings,
					size_t *written);
