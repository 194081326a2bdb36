/* The gaps that only the sideband shows: time on untraced CPUs, and trace that was lost. */
#pragma once

#include "decode/input/recording.h"

struct sideband_gap {
	uint64_t start, end;
	uint64_t place;              /* the time by which it is ordered among the ranges */
	const struct thread *thread; /* or NULL */
	int cpu;                     /* or UNKNOWN_ID */
	const struct run *run;       /* on an untraced CPU; else NULL, and there is a loss */
	const struct loss *loss;
};

struct sideband_gaps {
	ARRAY(struct sideband_gap) list; /* by place */
};

MUST_CHECK struct error *sideband_gaps_find(const struct recording *recording,
					    struct sideband_gaps *gaps);
