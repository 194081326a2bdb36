/* Works out the gaps from the switch records and the losses. */
#include "decode/flow/sideband_gaps.h"

#include "common/map.h"
#include "common/partition.h"

/* Times are inexact, so failing a known place the middle is the safest among the thread's ranges.
 */
static struct error *add(struct sideband_gaps *gaps, struct sideband_gap gap)
{
	gap.end = MAX(gap.start, gap.end);
	gap.place = gap.place ? MIN(MAX(gap.place, gap.start), gap.end)
			      : gap.start + (gap.end - gap.start) / 2;
	TRY(spill_push(gaps->spill, &gaps->list, gap));
	return NULL;
}

static struct cpu_list traced_cpus(const struct recording *recording)
{
	struct cpu_list traced = { 0 };

	array_for_each (source, &recording->sources)
		cpu_list_add(&traced, source->cpu);
	array_for_each (cpu, &recording->cpus)
		if (!cpu->traced)
			cpu_list_remove(&traced, cpu->cpu);
	return traced;
}

static bool has_target(const struct sideband *sideband)
{
	for_each_nth (thread, sideband_nth_thread, sideband)
		if (!thread->is_target)
			return true;
	return false;
}

static bool was_ever_traced(const struct thread *thread, const struct cpu_list *traced)
{
	for_each_nth (run, thread_nth_run, thread)
		if (cpu_list_has(traced, run->cpu))
			return true;
	return false;
}

static bool has_untraced_cpu(const struct recording *recording)
{
	array_for_each (cpu, &recording->cpus)
		if (!cpu->traced)
			return true;
	return false;
}

/*
 * perf's per-thread switch records name no CPU. A trace unit always says something as it starts, so
 * a run from which no chunk came, before the thread next ran, was on a CPU without one.
 */
static bool gave_no_trace(const struct recording *recording, const struct map *traced_runs,
			  const struct run *run)
{
	return has_untraced_cpu(recording) && !map_find(traced_runs, (uintptr_t)run);
}

/* The set of the runs that a chunk of their own thread ended in or followed. */
static struct error *find_traced_runs(const struct recording *recording, struct map *runs)
{
	array_for_each (chunk, &recording->chunks) {
		const struct run *run =
			chunk->thread ? thread_run_at(chunk->thread, chunk->end) : NULL;

		if (run)
			TRY_ALLOC(map_add(runs, (uintptr_t)run));
	}
	return NULL;
}

/*
 * A thread that nobody asked for has no flow to break until it has come to a traced CPU. The
 * recorder's own helpers start elsewhere, for one.
 */
static struct error *add_untraced_runs(const struct recording *recording,
				       const struct cpu_list *traced, struct sideband_gaps *gaps)
{
	const struct sideband *sideband = recording->sideband;
	CLEANUP(map_free) struct map traced_runs = { 0 };
	bool targeted = recording->hides_others || has_target(sideband);

	TRY(find_traced_runs(recording, &traced_runs));
	for_each_nth (thread, sideband_nth_thread, sideband) {
		bool is_of_interest = (recording->traces_kernel || thread->is_user) &&
				      was_ever_traced(thread, traced);

		if (!is_of_interest && !(targeted && thread->is_target))
			continue;
		bool has_flow = !targeted || thread->is_target;

		for_each_nth (run, thread_nth_run, thread) {
			bool is_untraced = run->cpu == UNKNOWN_ID
						   ? gave_no_trace(recording, &traced_runs, run)
						   : !cpu_list_has(traced, run->cpu);

			has_flow |= !is_untraced;
			if (is_untraced && has_flow)
				TRY(add(gaps, (struct sideband_gap){
						      run->start, run->end, .thread = thread,
						      .cpu = run->cpu, .run = run }));
		}
	}
	return NULL;
}

static bool is_in_a_pause(const struct recording *recording, const struct loss *loss)
{
	const struct time_span *pause = sideband_pause_before(recording->sideband, loss->start);

	return pause && pause->end >= loss->end;
}

/* A thread that ptrace has paused can still be on its CPU, but only inside the kernel. */
static bool run_suffers(const struct recording *recording, const struct run *run,
			const struct loss *loss)
{
	return run->end > loss->start && !run->thread->is_recorder &&
	       (run->thread->is_user || recording->traces_kernel ||
		!sideband_has_gates(recording->sideband)) &&
	       (!loss->thread || loss->thread == run->thread) &&
	       (recording->traces_kernel || !is_under_ptrace(recording->sideband, run->thread) ||
		!is_in_a_pause(recording, loss));
}

/* A stop takes time, in which the trace goes on. This is when it was surely off; or 0. */
static uint64_t between_chunks(const struct recording *recording, const struct loss *loss)
{
	const struct chunk *chunks = recording->chunks.items;
	size_t ended = PARTITION_POINT(i, recording->chunks.count, chunks[i].end <= loss->end);

	if (loss->cause != LOSS_DRAIN || !ended || chunks[ended - 1].end < loss->start)
		return 0;
	return chunks[ended - 1].end;
}

static struct error *add_runs_in_loss(const struct recording *recording, const struct loss *loss,
				      int cpu, struct sideband_gaps *gaps)
{
	const struct sideband *sideband = recording->sideband;

	for (const struct run *run = sideband_run_at(sideband, cpu, loss->start);
	     run && run->start < loss->end; run = sideband_run_after(sideband, run))
		if (run_suffers(recording, run, loss))
			TRY(add(gaps, (struct sideband_gap){ MAX(run->start, loss->start),
							     MIN(run->end, loss->end),
							     between_chunks(recording, loss),
							     .thread = run->thread, .cpu = cpu,
							     .run = run, .loss = loss }));
	return NULL;
}

static struct error *add_loss(const struct recording *recording, const struct cpu_list *traced,
			      const struct loss *loss, struct sideband_gaps *gaps)
{
	const struct sideband *sideband = recording->sideband;
	/* A CPU that has just come online has no switch records either. */
	bool tells_who_ran = recording->has_times && sideband_counts(sideband).runs &&
			     loss->start < loss->end && loss->cause != LOSS_DAMAGED_FILE &&
			     loss->cause != LOSS_HOTPLUG;
	size_t before = gaps->list.count;

	cpu_list_for_each (cpu, traced)
		if (tells_who_ran && (loss->cpu == UNKNOWN_ID || loss->cpu == cpu))
			TRY(add_runs_in_loss(recording, loss, cpu, gaps));
	/* If nothing ran, a stop of the trace lost nothing; but bytes that are missing are missing.
	 */
	if (gaps->list.count > before ||
	    (tells_who_ran && !loss->bytes && !sideband_counts(sideband).lost_records))
		return NULL;
	return add(gaps, (struct sideband_gap){ loss->start, loss->end, .thread = loss->thread,
						.cpu = loss->cpu, .loss = loss });
}

static const struct loss skip = { .cpu = UNKNOWN_ID, .cause = LOSS_SKIPPED };

static uint64_t middle_of(const struct time_span *span)
{
	return span->start + (span->end - span->start) / 2;
}

/*
 * A window's times are outer bounds, so a thread that ran near its edge may have run untraced too.
 * Its flow is broken then, though for no time, and once will do.
 */
static struct error *add_skipped_runs(const struct sideband *sideband, int cpu,
				      struct time_span skipped, struct time_span near,
				      struct sideband_gaps *gaps)
{
	CLEANUP(map_free) struct map broken = { 0 };

	for (const struct run *run = sideband_run_at(sideband, cpu, near.start);
	     run && run->start < near.end; run = sideband_run_after(sideband, run)) {
		struct time_span span = { MAX(run->start, skipped.start),
					  MIN(run->end, skipped.end) };

		if (run->end <= near.start || run->thread->is_recorder)
			continue;
		if (span.start >= span.end) {
			if (map_find(&broken, run->thread->index))
				continue;
			TRY_ALLOC(map_add(&broken, run->thread->index));
			span.start = span.end = middle_of(&skipped);
		}
		TRY(add(gaps, (struct sideband_gap){ span.start, span.end, .thread = run->thread,
						     .cpu = cpu, .run = run, .loss = &skip }));
	}
	return NULL;
}

static struct error *add_skipped(const struct recording *recording, struct time_span skipped,
				 struct time_span near, struct sideband_gaps *gaps)
{
	const struct sideband *sideband = recording->sideband;

	if (!sideband_counts(sideband).runs || sideband_nth_run(sideband, 0)->cpu == UNKNOWN_ID)
		return add(gaps, (struct sideband_gap){ skipped.start, skipped.end,
							.cpu = UNKNOWN_ID, .loss = &skip });
	cpu_list_for_each (cpu, &gaps->traced)
		TRY(add_skipped_runs(sideband, cpu, skipped, near, gaps));
	return NULL;
}

static struct error *add_windows(const struct recording *recording, struct sideband_gaps *gaps)
{
	array_for_each (window, &recording->windows) {
		bool is_last = window == array_last(&recording->windows);
		struct time_span skipped = { window->end,
					     is_last ? recording->end : window[1].start };
		struct time_span near = { middle_of(window),
					  is_last ? recording->end : middle_of(window + 1) };

		/* A recorder that was killed has not told of its last window. */
		if (is_last && array_last(&recording->chunks)->start > window->end)
			skipped.end = near.end = array_last(&recording->chunks)->start;
		if (skipped.end > skipped.start)
			TRY(add_skipped(recording, skipped, near, gaps));
	}
	return NULL;
}

static int compare_gaps(const void *left, const void *right)
{
	const struct sideband_gap *a = left, *b = right;
	uint32_t a_thread = a->thread ? a->thread->index : UINT32_MAX;
	uint32_t b_thread = b->thread ? b->thread->index : UINT32_MAX;

	return COMPARE(a->place, b->place) ?: COMPARE(a->cpu, b->cpu) ?: COMPARE(a_thread, b_thread)
		?: COMPARE(a->loss == &skip, b->loss == &skip) ?: COMPARE((uintptr_t)a->loss, (uintptr_t)b->loss) ?: COMPARE(a->start, b->start);
}

struct error *sideband_gaps_find(const struct recording *recording, struct sideband_gaps *gaps)
{
	gaps->spill = sideband_spill(recording->sideband);
	gaps->traced = traced_cpus(recording);
	if (cpu_list_count(&gaps->traced))
		TRY(add_untraced_runs(recording, &gaps->traced, gaps));
	TRY(add_windows(recording, gaps));
	array_for_each (loss, &recording->losses)
		TRY(add_loss(recording, &gaps->traced, loss, gaps));
	TRY(spill_sort(gaps->spill, &gaps->list, compare_gaps));
	return NULL;
}

static bool target_suffers(const struct recording *recording, const struct loss *loss)
{
	const struct sideband *sideband = recording->sideband;

	array_for_each (source, &recording->sources)
		for (const struct run *run = sideband_run_at(sideband, source->cpu, loss->start);
		     run && run->start < loss->end; run = sideband_run_after(sideband, run))
			if (run_suffers(recording, run, loss) &&
			    (run->thread->is_target || !recording->hides_others))
				return true;
	return false;
}

struct loss_sum sum_losses(const struct recording *recording, enum loss_cause cause)
{
	struct loss_sum sum = { 0 };

	array_for_each (loss, &recording->losses) {
		if (loss->cause != cause ||
		    (cause == LOSS_DRAIN && is_in_a_pause(recording, loss) &&
		     !target_suffers(recording, loss)))
			continue;
		sum.count++;
		sum.time += loss->end - loss->start;
		sum.bytes += loss->bytes;
	}
	return sum;
}
