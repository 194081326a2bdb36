/*
 * Works out for how long the recorder held each thread. Under ptrace that is every pause, for the
 * target. Gates hold a thread only while it is off its CPU: in a pause, or while it waits for a CPU
 * on which the recorder looks at the sink.
 */
#include "common/partition.h"
#include "decode/sideband/sideband.h"
#include "decode/sideband/tables.h"

/* A thread that is back this soon after the recorder has left its CPU waited for nothing else. */
#define HANDOVER NS_PER_MS

static int compare_pauses(const void *left, const void *right)
{
	const struct time_span *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->end, b->end);
}

/* Leaves them in order, none empty and no two overlapping. */
static struct error *sum_pauses(struct spill *spill, struct pause_list *pauses)
{
	struct pause last = { 0 };
	size_t kept = 0;

	TRY(spill_sort(spill, pauses, compare_pauses));
	array_for_each (each, pauses) {
		struct pause pause = { { MAX(each->span.start, last.span.end), each->span.end },
				       last.earlier + last.span.end - last.span.start };

		if (pause.span.start < pause.span.end)
			pauses->items[kept++] = last = pause;
	}
	pauses->count = kept;
	return NULL;
}

static const struct pause *pause_before(const struct pause_list *pauses, uint64_t time)
{
	size_t begun = PARTITION_POINT(i, pauses->count, pauses->items[i].span.start <= time);

	return begun ? &pauses->items[begun - 1] : NULL;
}

static bool is_inside(const struct pause_list *pauses, uint64_t time)
{
	const struct pause *pause = pause_before(pauses, time);

	return pause && time < pause->span.end;
}

static uint64_t paused_before(const struct pause_list *pauses, uint64_t time)
{
	const struct pause *pause = pause_before(pauses, time);

	return pause ? pause->earlier + MIN(time, pause->span.end) - pause->span.start : 0;
}

/* For how long the thread had been held by `time`, which is before its next run. */
static uint64_t held_by(const struct sideband *sideband, const struct run *run, uint64_t time)
{
	if (time <= run->end)
		return run->held_before;
	if (run->wait == WAIT_FOR_RECORDER)
		return run->held_before + (time - run->end);
	const struct pause_list *pauses = run->wait == WAIT_FOR_CPU
						  ? &sideband->cpus.items[run->cpu].holds
						  : &sideband->pauses;

	return run->held_before + paused_before(pauses, time) - paused_before(pauses, run->end);
}

/* CPU-wide records would show any other thread in between, however long that took. */
static bool is_soon_after(const struct sideband *sideband, uint64_t time, uint64_t before)
{
	return sideband->cpu_wide_switches || time - MIN(time, before) <= HANDOVER;
}

static bool is_gate(const struct run *run)
{
	return run->thread->history->is_gate;
}

/*
 * A CPU that went idle shows that the thread slept, where the records do not tell of preemption.
 * The gates' own runs are not known if only the target's switches were recorded.
 */
static bool waits_only_for_gates(const struct sideband *sideband, const struct run *run,
				 const struct run *resumed)
{
	const struct pause *pause = pause_before(&sideband->pauses, run->end);
	uint64_t held_until = MAX(run->end, pause ? pause->span.end : 0);

	for (const struct run *next = sideband_run_after(sideband, run);
	     next && next->start < resumed->start; next = sideband_run_after(sideband, next)) {
		if (!is_gate(next) || next->follows_idle ||
		    !is_soon_after(sideband, next->start, held_until))
			return false;
		held_until = MAX(held_until, next->end);
	}
	return held_until > run->end && is_soon_after(sideband, resumed->start, held_until) &&
	       (run->preempted || !resumed->follows_idle);
}

static enum wait wait_after(const struct sideband *sideband, const struct run *run,
			    const struct run *resumed)
{
	if (run->cpu == UNKNOWN_ID || is_gate(run) ||
	    (sideband->tells_preemption && !run->preempted))
		return WAIT_ASLEEP;
	if (resumed && waits_only_for_gates(sideband, run, resumed))
		return WAIT_FOR_RECORDER;
	return run->preempted ? WAIT_FOR_CPU : WAIT_ASLEEP;
}

static struct error *list_holds(const struct sideband *sideband, struct cpu_history *cpu)
{
	array_for_each (pause, &sideband->pauses)
		TRY(spill_push(sideband->spill, &cpu->holds, *pause));
	array_for_each (run, &cpu->runs)
		if (is_gate(*run))
			TRY(spill_push(sideband->spill, &cpu->holds,
				       (struct pause){ { (*run)->start, (*run)->end }, 0 }));
	return sum_pauses(sideband->spill, &cpu->holds);
}

static void sum_holds(struct sideband *sideband, const struct thread *thread)
{
	const struct run *last = NULL;

	for_each_nth (each, thread_nth_run, thread) {
		struct run *run = &sideband->runs.items[each - sideband->runs.items];

		run->held_before = last ? held_by(sideband, last, run->start)
					: paused_before(&sideband->pauses, run->start);
		run->wait = wait_after(sideband, run, thread_nth_run(thread, each_n + 1));
		last = run;
	}
}

struct error *sideband_place_pauses(struct sideband *sideband)
{
	TRY(sum_pauses(sideband->spill, &sideband->pauses));
	array_for_each (thread, &sideband->threads)
		(*thread)->is_recorder = sideband->recorder && (*thread)->pid == sideband->recorder;
	if (!sideband->has_gates)
		return NULL;
	array_for_each (tid, &sideband->gates) {
		const struct thread *gate = sideband_thread(sideband, *tid, UNKNOWN_TIME);

		if (gate)
			gate->history->is_gate = gate->is_recorder;
	}
	array_for_each (cpu, &sideband->cpus)
		TRY(list_holds(sideband, cpu));
	array_for_each (thread, &sideband->threads)
		sum_holds(sideband, *thread);
	return NULL;
}

bool sideband_has_gates(const struct sideband *sideband)
{
	return sideband->has_gates;
}

const struct time_span *sideband_pause_before(const struct sideband *sideband, uint64_t time)
{
	const struct pause *pause = pause_before(&sideband->pauses, time);

	return pause ? &pause->span : NULL;
}

bool is_under_ptrace(const struct sideband *sideband, const struct thread *thread)
{
	return !sideband->has_gates && (sideband->pauses.count || sideband->recorder) &&
	       thread->is_target;
}

bool is_paused(const struct sideband *sideband, const struct thread *thread, uint64_t time)
{
	return is_under_ptrace(sideband, thread) && is_inside(&sideband->pauses, time);
}

uint64_t unpaused(const struct sideband *sideband, const struct thread *thread, uint64_t start,
		  uint64_t end)
{
	const struct pause_list *pauses = &sideband->pauses;

	if (end <= start)
		return 0;
	if (!sideband->has_gates && !is_under_ptrace(sideband, thread))
		return end - start;
	const struct run *last = sideband->has_gates ? thread_run_at(thread, end) : NULL;
	const struct run *first =
		!last || last->start <= start ? last : thread_run_at(thread, start);

	return end - start -
	       ((last ? held_by(sideband, last, end) : paused_before(pauses, end)) -
		(first ? held_by(sideband, first, start) : paused_before(pauses, start)));
}

uint64_t time_on_cpu(const struct sideband *sideband, const struct thread *thread, uint64_t start,
		     uint64_t end)
{
	const struct run *run;
	uint64_t total = 0;

	for (size_t n = thread_runs_begun(thread, end);
	     (run = thread_nth_run(thread, --n)) && run->end > start;)
		total += unpaused(sideband, thread, MAX(run->start, start), MIN(run->end, end));
	return total;
}
