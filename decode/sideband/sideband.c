/* Looks up threads, names and runs by time. */
#include "decode/sideband/sideband.h"

#include "common/partition.h"
#include "decode/sideband/tables.h"

#define NTH(array, n) ((n) < (array).count ? &(array).items[n] : NULL)

struct spill *sideband_spill(const struct sideband *sideband)
{
	return sideband->spill;
}

struct sideband_counts sideband_counts(const struct sideband *sideband)
{
	return (struct sideband_counts){ sideband->threads.count, sideband->mappings.count,
					 sideband->runs.count,    sideband->events.count,
					 sideband->samples.count, sideband->lost_records };
}

const struct thread *sideband_nth_thread(const struct sideband *sideband, size_t n)
{
	return n < sideband->threads.count ? sideband->threads.items[n] : NULL;
}

const struct event *sideband_nth_event(const struct sideband *sideband, size_t n)
{
	return NTH(sideband->events, n);
}

const struct mapping_record *sideband_nth_mapping(const struct sideband *sideband, size_t n)
{
	return NTH(sideband->mappings, n);
}

const struct memory_change *sideband_nth_change(const struct sideband *sideband, size_t n)
{
	return NTH(sideband->changes, n);
}

const struct sample *sideband_nth_sample(const struct sideband *sideband, size_t n)
{
	return NTH(sideband->samples, n);
}

const struct run *sideband_nth_run(const struct sideband *sideband, size_t n)
{
	return NTH(sideband->runs, n);
}

const struct thread *sideband_thread(const struct sideband *sideband, int tid, uint64_t time)
{
	const struct lives *lives = map_pointer(&sideband->lives, (uint32_t)tid);

	if (!lives)
		return NULL;
	struct thread *const *threads = lives->threads.items;
	size_t begun = PARTITION_POINT(i, lives->threads.count, threads[i]->start <= time);

	if (time == UNKNOWN_TIME || begun == 0)
		return threads[0];
	const struct thread *last = threads[begun - 1];

	if (begun < lives->threads.count && time > last->end &&
	    threads[begun]->start - time < time - last->end)
		return threads[begun];
	return last;
}

size_t sideband_thread_lives(const struct sideband *sideband, int tid)
{
	const struct lives *lives = map_pointer(&sideband->lives, (uint32_t)tid);

	return lives ? lives->threads.count : 0;
}

static const struct thread_history *history_of(const struct thread *thread)
{
	static const struct thread_history none;

	return thread->history ?: &none;
}

const char *thread_nth_name(const struct thread *thread, size_t n)
{
	const struct thread_name *name = NTH(history_of(thread)->names, n);

	return name ? name->name : NULL;
}

const char *thread_name_at(const struct thread *thread, uint64_t time)
{
	const struct thread_history *own = history_of(thread);
	size_t given = PARTITION_POINT(i, own->names.count, own->names.items[i].time <= time);

	return given ? own->names.items[given - 1].name : NULL;
}

size_t thread_execs_by(const struct thread *thread, uint64_t time)
{
	const struct thread_history *own = history_of(thread);

	return PARTITION_POINT(i, own->execs.count, own->execs.items[i] <= time);
}

uint64_t thread_exec_time(const struct thread *thread, size_t n)
{
	const uint64_t *time = NTH(history_of(thread)->execs, n);

	return time ? *time : UNKNOWN_TIME;
}

bool sideband_tells_preemption(const struct sideband *sideband)
{
	return sideband->tells_preemption;
}

static const struct run *nth_run(const struct run_list *runs, size_t n)
{
	return n < runs->count ? runs->items[n] : NULL;
}

static size_t runs_begun(const struct run_list *runs, uint64_t time)
{
	return PARTITION_POINT(i, runs->count, runs->items[i]->start <= time);
}

static const struct run_list *runs_on(const struct sideband *sideband, int cpu)
{
	return (size_t)cpu < sideband->cpus.count ? &sideband->cpus.items[cpu].runs : NULL;
}

const struct run *sideband_run_at(const struct sideband *sideband, int cpu, uint64_t time)
{
	const struct run_list *runs = runs_on(sideband, cpu);

	return runs ? nth_run(runs, (runs_begun(runs, time) ?: 1) - 1) : NULL;
}

const struct run *sideband_run_after(const struct sideband *sideband, const struct run *run)
{
	const struct run_list *runs = runs_on(sideband, run->cpu);

	return runs ? nth_run(runs, PARTITION_POINT(i, runs->count, runs->items[i] <= run)) : NULL;
}

const struct run *thread_nth_run(const struct thread *thread, size_t n)
{
	return nth_run(&history_of(thread)->runs, n);
}

size_t thread_runs_begun(const struct thread *thread, uint64_t time)
{
	return runs_begun(&history_of(thread)->runs, time);
}

const struct run *thread_run_at(const struct thread *thread, uint64_t time)
{
	return thread_nth_run(thread, thread_runs_begun(thread, time) - 1);
}
