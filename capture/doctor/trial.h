/* One trial of the self-test: this thread runs a tiny loop on one CPU, traced into one sink. */
#pragma once

#include "capture/doctor/evidence.h"
#include "capture/topology/topology.h"
#include "common/packer.h"

struct trial {
	struct expectation expected;
	struct evidence evidence;
	struct packer bytes; /* as the sink delivered them */
};

#define AUTO_TRIAL CLEANUP(trial_free)

static inline void trial_free(struct trial *trial)
{
	packer_free(&trial->bytes);
}

/* Uses the back end that `record` would, and puts everything back, also after an error. */
MUST_CHECK struct error *trial_run(const struct topology *topology, const struct cpu *cpu,
				   const struct sink *sink, struct trial *trial);
