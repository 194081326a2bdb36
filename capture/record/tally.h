/* What was recorded and what was lost, counted for the recorder's last line. */
#pragma once

#include "capture/output.h"
#include "capture/plan/plan.h"
#include "common/map.h"

struct loss_count {
	uint64_t count, time;
};

/* A zeroed one is empty. */
struct tally {
	uint64_t trace_bytes, chunks, wraps, trbe_stops, samples, lost_records, pauses, windows,
		duration;
	struct loss_count losses[TRAILER_LOSS_RING_FULL + 1]; /* by cause */
	uint64_t untraced_time; /* of the target, on CPUs not traced */
	struct cpu_list untraced_cpus;

	struct map arrivals; /* from a CPU that runs the target to the time since when */
	int on_traced_cpus;
	uint64_t busy_since; /* that number has not been 0 */
	bool overlaps;       /* since then it has been above 1, where that loses trace */
};

MUST_CHECK struct error *tally_record(struct tally *tally, const struct plan *plan,
				      const struct record *record, bool of_target);

/* Whether threads have overlapped, and by `time` all have left their CPUs or the recording is over.
 */
bool tally_take_overlap(struct tally *tally, uint64_t time, bool is_over, struct trace_loss *loss);

void tally_chunk(struct tally *tally, const struct trace_chunk *chunk);
void tally_loss(struct tally *tally, const struct trace_loss *loss);

/* Such as "1.2 MiB of trace from CPUs 0,3-5 in 2.0 s; nothing lost". The caller frees it. */
MUST_CHECK struct error *tally_describe(const struct tally *tally, const struct plan *plan,
					char **text);

void tally_free(struct tally *tally);
