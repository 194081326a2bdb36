/* Works out which share of the selected threads' running time was decoded. */
#pragma once

#include "decode/flow/account.h"
#include "decode/flow/engine/piece.h"
#include "decode/flow/filter.h"
#include "decode/flow/sideband_gaps.h"

/* How far one source's flow is accounted for. Zeroed, it is at the start. */
struct source_progress {
	uint32_t chunks;            /* those before its current one, and that one */
	uint64_t until;             /* a time in that chunk */
	bool in_gap;                /* since then */
	const struct thread *blind; /* in a gap for want of code, whose it is; else NULL */
};

/* Set the first three fields, and zero the rest. */
struct completeness {
	const struct decoding *decoding;
	const struct flow_filter *filter;
	const struct sideband_gaps *sideband_gaps;

	struct source_progress *sources;
	uint64_t lost;          /* running time, in the gaps that the trace shows */
	struct time_span holes; /* that made it, for whoever wants to know */
	bool is_unknowable;     /* some such gaps have no times */
};

MUST_CHECK struct error *completeness_start(struct completeness *completeness);

/* Takes each entry of the merge, in order, once it has its thread. */
void completeness_see(struct completeness *completeness, const struct chunk *chunk,
		      const struct entry *entry);

/* In place of that, for a batch with times that directly follows another of its source. */
static inline void completeness_run_on(struct completeness *completeness, const struct item *batch)
{
	completeness->sources[batch->source].until = batch->end_time;
}

/* For a gap that it has just seen: whether a selected thread ran between its start and `end`. */
bool completeness_gap_is_selected(const struct completeness *completeness, uint32_t source,
				  uint64_t end);

/* After the last entry, for an account whose gaps are summed: sets its completeness and running
 * time. */
void completeness_sum(struct completeness *completeness, struct account *account);

void completeness_free(struct completeness *completeness);
