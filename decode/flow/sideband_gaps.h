/* The gaps that only the sideband shows: time on untraced CPUs, and trace that was lost. */
#pragma once

#include "decode/input/recording.h"

struct sideband_gap {
	uint64_t start, end;
	uint64_t place;              /* the time by which it is ordered among the ranges */
	const struct thread *thread; /* or NULL */
	int cpu;                     /* or UNKNOWN_ID */
	const struct run *run;       /* that it is a part of, or NULL */
	const struct loss *loss;     /* NULL for a run on an untraced CPU */
};

struct sideband_gaps {
	ARRAY(struct sideband_gap) list; /* by place */
	struct spill *spill;             /* that holds it */
	struct cpu_list traced;
};

MUST_CHECK struct error *sideband_gaps_find(const struct recording *recording,
					    struct sideband_gaps *gaps);

struct loss_sum {
	uint64_t count, time, bytes;
};

/* As the recorder counted them: a drain in a pause that held is no loss. */
struct loss_sum sum_losses(const struct recording *recording, enum loss_cause cause);
