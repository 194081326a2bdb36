/*
 * Pairs context switches into runs. The first and last run of a CPU have one switch only, and
 * records can be lost, so a missing end is taken from the next thing known of the CPU or thread.
 * No two runs of one CPU, or of one thread, overlap.
 */
#include "common/cpu_list.h"
#include "decode/sideband/tables.h"

/* The state of one CPU or one thread. */
struct lane {
	size_t open;   /* one more than the index of its unfinished run, or 0 */
	uint64_t free; /* when it last switched, or 0 */
	const struct task_record *sighting;
	bool has_idled; /* a CPU, since its last run */
};

struct pairing {
	struct sideband *sideband;
	struct time_span whole;
	struct lane *threads;
	struct lane cpus[MAX_CPUS];
	struct lane nowhere; /* stands in for a CPU that is not known */
};

static struct lane *cpu_lane(struct pairing *pairing, int cpu)
{
	if (cpu != UNKNOWN_ID)
		return &pairing->cpus[cpu];
	pairing->nowhere = (struct lane){ 0 };
	return &pairing->nowhere;
}

static struct run *open_run(const struct pairing *pairing, const struct lane *lane)
{
	return lane->open ? &pairing->sideband->runs.items[lane->open - 1] : NULL;
}

static void end_run(struct pairing *pairing, const struct lane *lane, uint64_t time)
{
	struct run *run = open_run(pairing, lane);

	if (!run)
		return;
	run->end = time;
	*cpu_lane(pairing, run->cpu) = (struct lane){ .free = time };
	pairing->threads[run->thread->index] = (struct lane){ .free = time };
}

static struct error *begin_run(struct pairing *pairing, const struct thread *thread, int cpu,
			       uint64_t time)
{
	struct run run = { time, MAX(time, pairing->whole.end), thread, .cpu = cpu,
			   .follows_idle = cpu_lane(pairing, cpu)->has_idled };

	TRY(spill_push(pairing->sideband->spill, &pairing->sideband->runs, run));
	struct lane lane = { .open = pairing->sideband->runs.count, .free = time };

	*cpu_lane(pairing, cpu) = pairing->threads[thread->index] = lane;
	return NULL;
}

/* The earliest time at which the thread can have come to the CPU. */
static uint64_t earliest_start(struct pairing *pairing, const struct thread *thread, int cpu)
{
	uint64_t lanes = MAX(cpu_lane(pairing, cpu)->free, pairing->threads[thread->index].free);

	return MAX(lanes, MAX(pairing->whole.start, thread->start));
}

static struct error *switch_in(struct pairing *pairing, const struct task_record *in)
{
	end_run(pairing, cpu_lane(pairing, in->cpu), in->time);
	cpu_lane(pairing, in->cpu)->free = in->time;
	cpu_lane(pairing, in->cpu)->has_idled |= !in->thread;
	if (!in->thread)
		return NULL;
	end_run(pairing, &pairing->threads[in->thread->index], in->time);
	return begin_run(pairing, in->thread, in->cpu, in->time);
}

static struct error *switch_out(struct pairing *pairing, const struct task_record *out)
{
	struct lane *own = out->thread ? &pairing->threads[out->thread->index] : NULL;
	struct run *run = own ? open_run(pairing, own) : NULL;

	if (own && (!run || run->cpu != out->cpu)) {
		end_run(pairing, own, out->time);
		end_run(pairing, cpu_lane(pairing, out->cpu), out->time);
		uint64_t start = earliest_start(pairing, out->thread, out->cpu);

		if (start < out->time)
			TRY(begin_run(pairing, out->thread, out->cpu, start));
		run = open_run(pairing, own);
	}
	if (run)
		run->preempted = out->kind == TASK_PREEMPT;
	end_run(pairing, own ?: cpu_lane(pairing, out->cpu), out->time);
	cpu_lane(pairing, out->cpu)->free = out->time;
	cpu_lane(pairing, out->cpu)->has_idled = !out->thread;
	return NULL;
}

static struct error *pair_one(struct pairing *pairing, const struct task_record *record)
{
	switch (record->kind) {
	case TASK_SWITCH_IN:
		return switch_in(pairing, record);
	case TASK_SWITCH_OUT:
	case TASK_PREEMPT:
		return switch_out(pairing, record);
	case TASK_EXIT:
		/* A task's own events end with it, before its last switch. */
		if (pairing->sideband->cpu_wide_switches || !record->thread)
			return NULL;
		return switch_out(pairing, record);
	case TASK_SEEN:
		if (record->thread)
			pairing->threads[record->thread->index].sighting = record;
		return NULL;
	default:
		return NULL;
	}
}

/* A thread that was seen on a CPU, when neither ever switched, was there all the time. */
static struct error *add_unbroken_runs(struct pairing *pairing)
{
	array_for_each (thread, &pairing->sideband->threads) {
		const struct lane *own = &pairing->threads[(*thread)->index];
		const struct task_record *seen = own->sighting;

		if (seen && !own->free && !cpu_lane(pairing, seen->cpu)->free)
			TRY(begin_run(pairing, *thread, seen->cpu,
				      earliest_start(pairing, *thread, seen->cpu)));
	}
	return NULL;
}

static int compare_runs(const void *left, const void *right)
{
	const struct run *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->end, b->end) ?: COMPARE(a->cpu, b->cpu) ?:
	       COMPARE(a->thread->index, b->thread->index);
}

static struct error *index_runs(struct sideband *sideband)
{
	TRY(spill_sort(sideband->spill, &sideband->runs, compare_runs));
	array_for_each (run, &sideband->runs) {
		sideband->tells_preemption |= run->preempted;
		TRY(spill_push(sideband->spill, &run->thread->history->runs, run));
		if (run->cpu == UNKNOWN_ID)
			continue;
		TRY_ALLOC(array_extend(&sideband->cpus, run->cpu + 1));
		TRY(spill_push(sideband->spill, &sideband->cpus.items[run->cpu].runs, run));
	}
	return NULL;
}

struct error *sideband_make_runs(struct sideband *sideband, struct time_span whole)
{
	if (!sideband->has_switches)
		return NULL;
	AUTO_FREE struct lane *threads = calloc(sideband->threads.count + 1, sizeof *threads);
	AUTO_FREE struct pairing *pairing = calloc(1, sizeof *pairing);

	TRY_ALLOC(threads && pairing);
	pairing->sideband = sideband;
	pairing->whole = whole;
	pairing->threads = threads;
	array_for_each (record, &sideband->records)
		if (record->time)
			TRY(pair_one(pairing, record));
	TRY(add_unbroken_runs(pairing));
	return index_runs(sideband);
}
