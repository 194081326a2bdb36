/* Binary searches in the recorder's pauses and a thread's runs. */
#include "decode/kernel/pauses.h"

#include "common/partition.h"

struct error *pauses_init(struct pauses *pauses, const struct recording *recording)
{
	uint64_t earlier = 0, last_end = 0;

	array_for_each (span, &recording->sideband.pauses) {
		const struct pause pause = { MAX(span->start, last_end), span->end, earlier };

		if (pause.end <= pause.start)
			continue;
		TRY_ALLOC(array_push(&pauses->all, pause));
		earlier += pause.end - pause.start;
		last_end = pause.end;
	}
	return NULL;
}

/* The last that started by `time`, or NULL. */
static const struct pause *pause_before(const struct pauses *pauses, uint64_t time)
{
	size_t count = PARTITION_POINT(i, pauses->all.count, pauses->all.items[i].start <= time);

	return count ? &pauses->all.items[count - 1] : NULL;
}

static uint64_t paused_before(const struct pauses *pauses, uint64_t time)
{
	const struct pause *pause = pause_before(pauses, time);

	return pause ? pause->earlier + MIN(time, pause->end) - pause->start : 0;
}

uint64_t unpaused(const struct pauses *pauses, const struct thread *thread, uint64_t start,
		  uint64_t end)
{
	if (end <= start)
		return 0;
	if (!pauses->all.count || !thread->is_target)
		return end - start;
	return end - start - (paused_before(pauses, end) - paused_before(pauses, start));
}

bool is_paused(const struct pauses *pauses, const struct thread *thread, uint64_t time)
{
	const struct pause *pause = pause_before(pauses, time);

	return thread->is_target && pause && time < pause->end;
}

uint64_t time_on_cpu(const struct pauses *pauses, const struct sideband *sideband,
		     const struct thread *thread, uint64_t start, uint64_t end)
{
	size_t started = PARTITION_POINT(i, thread->runs.count,
					 thread_run(sideband, thread, i)->start <= end);
	uint64_t total = 0;

	for (size_t i = started; i-- > 0;) {
		const struct run *run = thread_run(sideband, thread, i);

		if (run->end <= start)
			break;
		total += unpaused(pauses, thread, MAX(run->start, start), MIN(run->end, end));
	}
	return total;
}
