/* The tables behind the look-ups of sideband.h. */
#pragma once

#include "common/map.h"
#include "decode/sideband/sideband.h"

/* The lives of one thread ID, oldest first. */
struct lives {
	ARRAY(struct thread *) threads;
};

struct cpu_runs {
	ARRAY(uint32_t) runs; /* indexes into sideband.runs, in order */
};

struct sideband_index {
	struct map lives;            /* tid -> struct lives */
	ARRAY(struct cpu_runs) cpus; /* by CPU */
};

/* Frees all but the strings and sample data, which the storage owns. */
void sideband_free(struct sideband *sideband);
