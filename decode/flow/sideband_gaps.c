/* Works out the gaps from the switch records and the losses. */
#include "decode/flow/sideband_gaps.h"

#include "common/map.h"

/* Times are inexact, so the middle is the safest place among the thread's ranges. */
static struct error *add(struct sideband_gaps *gaps, struct sideband_gap gap)
{
	gap.end = MAX(gap.start, gap.end);
	gap.place = gap.start + (gap.end - gap.start) / 2;
	TRY_ALLOC(array_push(&gaps->list, gap));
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

/* A paused thread can still be on its CPU, but only inside the kernel. */
static bool spares_target(const struct recording *recording, const struct loss *loss)
{
	const struct time_span *pause = sideband_pause_before(recording->sideband, loss->start);

	return !recording->traces_kernel && pause && pause->end >= loss->end;
}

static struct error *add_runs_in_loss(const struct recording *recording, const struct loss *loss,
				      int cpu, struct sideband_gaps *gaps)
{
	const struct sideband *sideband = recording->sideband;
	bool is_paused = spares_target(recording, loss);
	for (const struct run *run = sideband_run_at(sideband, cpu, loss->start);
	     run && run->start < loss->end; run = sideband_run_after(sideband, run))
		if (run->end > loss->start && !(is_paused && run->thread->is_target) &&
		    (!loss->thread || loss->thread == run->thread))
			TRY(add(gaps, (struct sideband_gap){ MAX(run->start, loss->start),
							     MIN(run->end, loss->end),
							     .thread = run->thread, .cpu = cpu,
							     .loss = loss }));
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

static int compare_gaps(const void *left, const void *right)
{
	const struct sideband_gap *a = left, *b = right;
	uint32_t a_thread = a->thread ? a->thread->index : UINT32_MAX;
	uint32_t b_thread = b->thread ? b->thread->index : UINT32_MAX;

	return COMPARE(a->place, b->place) ?: COMPARE(a->cpu, b->cpu) ?: COMPARE(a_thread, b_thread)
		?: COMPARE((uintptr_t)a->loss, (uintptr_t)b->loss);
}

struct error *sideband_gaps_find(const struct recording *recording, struct sideband_gaps *gaps)
{
	struct cpu_list traced = traced_cpus(recording);

	if (cpu_list_count(&traced))
		TRY(add_untraced_runs(recording, &traced, gaps));
	array_for_each (loss, &recording->losses)
		TRY(add_loss(recording, &traced, loss, gaps));
	array_sort(&gaps->list, compare_gaps);
	return NULL;
}
