/*
 * The switch records give the running time. What is missing of it lies in the sideband's gaps, or
 * in a hole: the time from the last range before a gap in a source's trace to the first one after.
 */
#include "decode/flow/completeness.h"

#include <math.h>

#include "common/partition.h"
#include "decode/input/demux.h"

#define STEPS 1e6 /* the share is rounded down to one of these */

/* Where a source's trace is missing, and whose. */
struct hole {
	int cpu;
	const struct thread *thread; /* NULL: anyone's */
	uint64_t start, end;
};

static const struct recording *recording_of(const struct completeness *completeness)
{
	return completeness->decoding->recording;
}

/* How long a selected thread ran in a part of a run. Pauses are no running time. */
static uint64_t running_time(const struct recording *recording, const struct flow_filter *filter,
			     const struct run *run, uint64_t start, uint64_t end)
{
	start = MAX(MAX(start, run->start), filter->start_time);
	end = MIN(MIN(end, run->end), filter->end_time ?: UNKNOWN_TIME);
	if (start >= end || run->thread->is_recorder ||
	    !filter_selects_thread(filter, recording, run->thread) ||
	    !(run->thread->is_user || recording->traces_kernel) ||
	    (run->cpu != UNKNOWN_ID && !cpu_list_has(&filter->cpus, run->cpu) &&
	     cpu_list_count(&filter->cpus)))
		return 0;
	return unpaused(recording->sideband, run->thread, start, end);
}

static uint64_t time_in_hole(const struct recording *recording, const struct flow_filter *filter,
			     struct hole hole)
{
	const struct sideband *sideband = recording->sideband;
	uint64_t time = 0;

	hole.start = MAX(hole.start, filter->start_time);
	hole.end = MIN(hole.end, filter->end_time ?: UNKNOWN_TIME);
	if (hole.start >= hole.end)
		return 0;
	const struct run *run = sideband_run_at(sideband, hole.cpu, hole.start);

	/* perf's per-thread switch records name no CPU, but there a chunk is one run. */
	if (!run && hole.thread && thread_is_recorded(hole.thread)) {
		run = thread_run_at(hole.thread, hole.start + (hole.end - hole.start) / 2);
		return run ? running_time(recording, filter, run, hole.start, hole.end) : 0;
	}
	for (; run && run->start < hole.end; run = sideband_run_after(sideband, run))
		if (!hole.thread || hole.thread == run->thread)
			time += running_time(recording, filter, run, hole.start, hole.end);
	return time;
}

/* A drain's loss overlaps the chunks on both sides of it, and is counted with the sideband's gaps.
 */
static struct hole without_losses(const struct recording *recording, struct hole hole)
{
	const struct loss *losses = recording->losses.items;
	size_t after = PARTITION_POINT(i, recording->losses.count, losses[i].start <= hole.start);
	size_t before = PARTITION_POINT(i, recording->losses.count, losses[i].start < hole.end);

	if (before > after && losses[before - 1].cpu == UNKNOWN_ID &&
	    losses[before - 1].end >= hole.end)
		hole.end = losses[before - 1].start;
	if (after && losses[after - 1].cpu == UNKNOWN_ID)
		hole.start = MAX(hole.start, losses[after - 1].end);
	return hole;
}

static void add_hole(struct completeness *completeness, struct hole hole)
{
	const struct recording *recording = recording_of(completeness);
	uint64_t time =
		time_in_hole(recording, completeness->filter, without_losses(recording, hole));

	completeness->lost += time;
	if (time)
		span_join(&completeness->holes, (struct time_span){ hole.start, hole.end });
}

static struct hole open_hole(const struct completeness *completeness, uint32_t source, uint64_t end)
{
	const struct recording *recording = recording_of(completeness);
	const struct source_progress *progress = &completeness->sources[source];
	const struct chunk *chunk = &recording->chunks.items[progress->chunks - 1];

	return (struct hole){ recording->sources.items[source].cpu,
			      progress->blind ?: chunk->thread, progress->until,
			      MIN(end, chunk->end) };
}

static void end_gap(struct completeness *completeness, uint32_t source, uint64_t time)
{
	struct source_progress *progress = &completeness->sources[source];

	if (!progress->in_gap)
		return;
	struct hole hole = open_hole(completeness, source, time);

	if (clock_tells_time(&completeness->decoding->clock))
		add_hole(completeness, hole);
	else
		completeness->is_unknowable |=
			!progress->blind ||
			filter_selects_thread(completeness->filter, recording_of(completeness),
					      progress->blind);
	progress->in_gap = false;
	progress->blind = NULL;
}

/* A source may have nothing left in a chunk that wrapped. */
static void pass_chunks(struct completeness *completeness, uint32_t source, uint32_t end)
{
	const struct recording *recording = recording_of(completeness);
	struct source_progress *progress = &completeness->sources[source];

	end_gap(completeness, source, UNKNOWN_TIME);
	while (progress->chunks < end) {
		const struct chunk *chunk = &recording->chunks.items[progress->chunks++];

		if (chunk->truncated && chunk_holds(recording, chunk, source))
			add_hole(completeness,
				 (struct hole){ recording->sources.items[source].cpu, chunk->thread,
						chunk->start, chunk->end });
	}
}

struct error *completeness_start(struct completeness *completeness)
{
	TRY_ALLOC(completeness->sources = calloc(recording_of(completeness)->sources.count,
						 sizeof *completeness->sources));
	completeness->holes = NO_SPAN;
	return NULL;
}

void completeness_see(struct completeness *completeness, const struct chunk *chunk,
		      const struct entry *entry)
{
	const struct recording *recording = recording_of(completeness);
	const struct item *item = &entry->item;
	struct source_progress *progress = &completeness->sources[item->source];
	uint32_t index = chunk - recording->chunks.items;
	bool lacks_code = item->kind == ITEM_ADDRESS;

	if (unlikely(progress->chunks != index + 1)) {
		pass_chunks(completeness, item->source, index);
		*progress = (struct source_progress){ index + 1, .until = chunk->start };
	}
	if (item->kind == ITEM_GAP) {
		/* Nothing tells how long the target had run before its last moments. */
		completeness->is_unknowable |=
			entry->trace_error == TRACE_ERROR_WRAPPED && recording->is_snapshot_mode;
		progress->in_gap = true;
		progress->blind = NULL;
	} else if (item->kind == ITEM_RANGES || (lacks_code && progress->blind != item->thread)) {
		/* An address has the time of the timestamp after it. */
		bool tells_time = item->time != UNKNOWN_TIME && (!lacks_code || progress->in_gap);

		if (unlikely(progress->in_gap))
			end_gap(completeness, item->source,
				item->time == UNKNOWN_TIME ? progress->until : item->time);
		if (tells_time)
			progress->until = item->end_time;
		progress->in_gap = lacks_code;
		progress->blind = lacks_code ? item->thread : NULL;
	} else if (item->kind == ITEM_TRACE_ON && !progress->in_gap && item->time != UNKNOWN_TIME) {
		progress->until = item->time;
	}
}

bool completeness_gap_is_selected(const struct completeness *completeness, uint32_t source,
				  uint64_t end)
{
	struct flow_filter of_threads = *completeness->filter;

	of_threads.cpus = (struct cpu_list){ 0 };
	of_threads.start_time = of_threads.end_time = 0;
	return time_in_hole(recording_of(completeness), &of_threads,
			    open_hole(completeness, source, end));
}

static uint64_t time_in_sideband_gap(struct completeness *completeness,
				     const struct sideband_gap *gap)
{
	const struct recording *recording = recording_of(completeness);
	const struct flow_filter *filter = completeness->filter;

	if ((gap->thread && !filter_selects_thread(filter, recording, gap->thread)) ||
	    (gap->end < filter->start_time && gap->start < gap->end) ||
	    (filter->end_time && gap->start >= filter->end_time && gap->run))
		return 0;
	/* Overlapping threads lose an unknown part. With no run, the switch records are lost too.
	 */
	if (!gap->run || (gap->loss && gap->loss->cause == LOSS_OVERLAP)) {
		completeness->is_unknowable = true;
		return 0;
	}
	return running_time(recording, filter, gap->run, gap->start, gap->end);
}

/* The sideband begins before the trace, and ends after it. */
static struct time_span traced_time(const struct recording *recording)
{
	struct time_span span = { UNKNOWN_TIME, 0 };

	array_for_each (chunk, &recording->chunks)
		span = (struct time_span){ MIN(span.start, chunk->start),
					   MAX(span.end, chunk->end) };
	array_for_each (loss, &recording->losses)
		span = (struct time_span){ MIN(span.start, loss->start), MAX(span.end, loss->end) };
	if (recording->windows.count)
		span.end = MAX(span.end, recording->end);
	return span;
}

static uint64_t time_on_traced_cpus(const struct completeness *completeness, struct time_span span)
{
	const struct recording *recording = recording_of(completeness);
	uint64_t time = 0;

	if (sideband_nth_run(recording->sideband, 0)->cpu == UNKNOWN_ID) {
		for_each_nth (run, sideband_nth_run, recording->sideband)
			time += running_time(recording, completeness->filter, run, span.start,
					     span.end);
		return time;
	}
	cpu_list_for_each (cpu, &completeness->sideband_gaps->traced)
		time += time_in_hole(recording, completeness->filter,
				     (struct hole){ cpu, NULL, span.start, span.end });
	return time;
}

void completeness_sum(struct completeness *completeness, struct account *account)
{
	const struct recording *recording = recording_of(completeness);

	account->completeness = NAN;
	/* A filter leaves out code, and nothing tells for how long that ran. */
	if (!recording->has_times || !sideband_counts(recording->sideband).runs ||
	    recording->filters.count)
		return;
	for (uint32_t source = 0; source < recording->sources.count; source++)
		pass_chunks(completeness, source, recording->chunks.count);
	uint64_t all = time_on_traced_cpus(completeness, traced_time(recording)),
		 lost = completeness->lost;

	array_for_each (gap, &completeness->sideband_gaps->list) {
		uint64_t time = time_in_sideband_gap(completeness, gap);

		lost += time;
		all += gap->loss || gap->cpu == UNKNOWN_ID ? 0 : time;
	}
	account->running_time = all;
	if (!all || completeness->is_unknowable)
		return;
	double share = floor(STEPS * (double)(all - MIN(lost, all)) / (double)all) / STEPS;

	account->completeness = account->gaps ? fmin(share, (STEPS - 1) / STEPS) : share;
}

void completeness_free(struct completeness *completeness)
{
	free(completeness->sources);
}
