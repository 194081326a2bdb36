/* Looks up threads, names and runs by time. */
#include "decode/sideband/index.h"

#include "common/partition.h"

static const struct lives *lives_of(const struct sideband *sideband, int tid)
{
	return sideband->index ? map_pointer(&sideband->index->lives, (uint32_t)tid) : NULL;
}

const struct thread *sideband_thread(const struct sideband *sideband, int tid, uint64_t time)
{
	const struct lives *lives = lives_of(sideband, tid);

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
	const struct lives *lives = lives_of(sideband, tid);

	return lives ? lives->threads.count : 0;
}

static const struct cpu_runs *runs_on(const struct sideband *sideband, int cpu)
{
	const struct sideband_index *index = sideband->index;

	if (!index || cpu < 0 || (size_t)cpu >= index->cpus.count)
		return NULL;
	return index->cpus.items[cpu].runs.count ? &index->cpus.items[cpu] : NULL;
}

const struct run *sideband_run_at(const struct sideband *sideband, int cpu, uint64_t time)
{
	const struct cpu_runs *own = runs_on(sideband, cpu);
	const struct run *runs = sideband->runs.items;

	if (!own)
		return NULL;
	size_t begun = PARTITION_POINT(i, own->runs.count, runs[own->runs.items[i]].start <= time);

	return &runs[own->runs.items[begun ? begun - 1 : 0]];
}

const struct run *sideband_run_after(const struct sideband *sideband, const struct run *run)
{
	const struct cpu_runs *own = runs_on(sideband, run->cpu);
	size_t index = run - sideband->runs.items;

	if (!own)
		return NULL;
	size_t next = PARTITION_POINT(i, own->runs.count, own->runs.items[i] <= index);

	return next < own->runs.count ? &sideband->runs.items[own->runs.items[next]] : NULL;
}

const struct run *sideband_thread_run_at(const struct sideband *sideband,
					 const struct thread *thread, uint64_t time)
{
	const struct run *runs = sideband->runs.items;
	size_t begun =
		PARTITION_POINT(i, thread->runs.count, runs[thread->runs.items[i]].start <= time);

	return begun ? &runs[thread->runs.items[begun - 1]] : NULL;
}

const char *thread_name_at(const struct thread *thread, uint64_t time)
{
	size_t given = PARTITION_POINT(i, thread->names.count, thread->names.items[i].time <= time);

	return given ? thread->names.items[given - 1].name : NULL;
}

static void free_index(struct sideband_index *index)
{
	map_for_each (entry, &index->lives) {
		struct lives *lives = entry->pointer;

		if (lives)
			array_free(&lives->threads);
		free(lives);
	}
	map_free(&index->lives);
	array_for_each (cpu, &index->cpus)
		array_free(&cpu->runs);
	array_free(&index->cpus);
	free(index);
}

void sideband_free(struct sideband *sideband)
{
	array_for_each (thread, &sideband->threads) {
		array_free(&(*thread)->names);
		array_free(&(*thread)->execs);
		array_free(&(*thread)->runs);
		free(*thread);
	}
	array_free(&sideband->threads);
	array_free(&sideband->mappings);
	array_free(&sideband->runs);
	array_free(&sideband->events);
	array_free(&sideband->samples);
	array_free(&sideband->pauses);
	if (sideband->index)
		free_index(TAKE(sideband->index));
}
