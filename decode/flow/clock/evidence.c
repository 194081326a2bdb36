/*
 * Finds the windows in which a thread can have made trace: its runs on a CPU, cut wherever the
 * sideband shows it in a kernel that is not traced (a system call, a fault, an exec, a mapping).
 */
#include "decode/flow/clock/evidence.h"

#define ANY ((uint32_t)UNKNOWN_ID)
/* The kernel writes the context ID after one switch record, and before the next. */
#define SWITCH_NS (20.0 * NS_PER_US)

/* The windows of a thread on a CPU. Either may be ANY. */
struct schedule {
	ARRAY(struct interval) windows;
};

struct kernel_times {
	ARRAY(uint64_t) times;
};

struct gatherer {
	const struct recording *recording;
	struct evidence *evidence;
	struct kernel_times *in_kernel; /* by thread index */
};

static uint64_t schedule_key(const struct recording *recording, const struct burst *burst)
{
	const struct sideband *sideband = recording->sideband;
	const struct thread *owner = recording->chunks.items[burst->chunk].thread;
	int cpu = recording->sources.items[burst->source].cpu;
	uint32_t tid = burst->thread_id != UNKNOWN_ID ? (uint32_t)burst->thread_id
		       : owner                        ? (uint32_t)owner->tid
						      : ANY;

	/* The switch records of a per-thread recording may name no CPU. */
	bool by_cpu =
		sideband_counts(sideband).runs && sideband_nth_run(sideband, 0)->cpu != UNKNOWN_ID;

	return map_key(by_cpu ? (uint32_t)cpu : ANY, tid);
}

static struct error *add_schedules(struct gatherer *gatherer, const struct bursts *bursts)
{
	array_for_each (burst, &bursts->list) {
		struct map_entry *entry = map_add(&gatherer->evidence->schedules,
						  schedule_key(gatherer->recording, burst));

		TRY_ALLOC(entry);
		entry->pointer = entry->pointer ?: calloc(1, sizeof(struct schedule));
		TRY_ALLOC(entry->pointer);
	}
	return NULL;
}

static struct error *add_kernel_time(struct gatherer *gatherer, const struct thread *thread,
				     uint64_t time)
{
	if (thread && time)
		TRY(spill_push(gatherer->evidence->spill, &gatherer->in_kernel[thread->index].times,
			       time));
	return NULL;
}

static int by_time(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static struct error *find_kernel_times(struct gatherer *gatherer)
{
	const struct sideband *sideband = gatherer->recording->sideband;

	for_each_nth (sample, sideband_nth_sample, sideband)
		TRY(add_kernel_time(gatherer, sample->thread, sample->time));
	for_each_nth (mapping, sideband_nth_mapping, sideband)
		if (!mapping->synthesised)
			TRY(add_kernel_time(gatherer, mapping->thread, mapping->time));
	for_each_nth (thread, sideband_nth_thread, sideband) {
		TRY(add_kernel_time(gatherer, thread->parent, thread->start));
		if (thread->end != UNKNOWN_TIME)
			TRY(add_kernel_time(gatherer, thread, thread->end));
		for (size_t n = 0; n < thread_execs_by(thread, UNKNOWN_TIME); n++)
			TRY(add_kernel_time(gatherer, thread, thread_exec_time(thread, n)));
	}
	for (size_t i = 0; i < sideband_counts(sideband).threads; i++)
		TRY(spill_sort(gatherer->evidence->spill, &gatherer->in_kernel[i].times, by_time));
	return NULL;
}

static size_t first_time_after(const struct kernel_times *entered, uint64_t time)
{
	size_t low = 0, high = entered->times.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (entered->times.items[middle] <= time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct error *add_window(struct gatherer *gatherer, struct schedule *schedule,
				uint64_t start, uint64_t end)
{
	uint64_t origin = gatherer->evidence->time_origin;
	double slack = gatherer->evidence->slack;
	struct interval window = { distance_from(origin, start) - slack,
				   distance_from(origin, end) + slack };

	/* Searches need the ends in order too, which the runs of a damaged file may not be. */
	if (!schedule->windows.count || window.end >= array_last(&schedule->windows)->end)
		TRY(spill_push(gatherer->evidence->spill, &schedule->windows, window));
	return NULL;
}

static struct error *add_run(struct gatherer *gatherer, const struct run *run, uint64_t key)
{
	struct schedule *schedule = map_pointer(&gatherer->evidence->schedules, key);
	const struct kernel_times *entered = &gatherer->in_kernel[run->thread->index];
	uint64_t start = run->start, end = run->end;

	if (!schedule)
		return NULL;
	if (!gatherer->recording->traces_kernel)
		end = MIN(end, run->thread->end);
	for (size_t i = first_time_after(entered, start);
	     i < entered->times.count && entered->times.items[i] < end; i++) {
		TRY(add_window(gatherer, schedule, start, entered->times.items[i]));
		start = entered->times.items[i];
	}
	return start <= end ? add_window(gatherer, schedule, start, end) : NULL;
}

static struct error *add_windows(struct gatherer *gatherer)
{
	const struct recording *recording = gatherer->recording;

	if (!recording->traces_kernel)
		TRY(find_kernel_times(gatherer));
	for_each_nth (run, sideband_nth_run, recording->sideband) {
		TRY(add_run(gatherer, run, map_key(run->cpu, run->thread->tid)));
		TRY(add_run(gatherer, run, map_key(run->cpu, ANY)));
	}
	if (sideband_counts(recording->sideband).runs || recording->traces_kernel)
		return NULL;
	for_each_nth (thread, sideband_nth_thread, recording->sideband) {
		struct run life = { .start = MAX(thread->start, recording->start),
				    .end = recording->end,
				    .thread = thread };

		if (thread->tid != UNKNOWN_ID)
			TRY(add_run(gatherer, &life, map_key(ANY, thread->tid)));
	}
	return NULL;
}

static struct error *add_constraint(struct gatherer *gatherer, const struct burst *burst)
{
	const struct recording *recording = gatherer->recording;
	struct evidence *evidence = gatherer->evidence;
	const struct chunk *chunk = &recording->chunks.items[burst->chunk];
	const struct schedule *schedule =
		map_pointer(&evidence->schedules, schedule_key(recording, burst));
	uint64_t end = chunk->end == UNKNOWN_TIME ? recording->end : chunk->end;
	struct constraint constraint = {
		.ticks = { distance_from(evidence->tick_origin, burst->first),
			   distance_from(evidence->tick_origin, burst->last) },
		.span = { distance_from(evidence->time_origin, chunk->start ?: recording->start),
			  distance_from(evidence->time_origin, end) },
		.windows = { schedule->windows.items,
			     burst->is_bare ? 0 : schedule->windows.count },
	};

	if (constraint.windows.count && sideband_counts(recording->sideband).runs)
		evidence->basis = "context switches";
	else if (constraint.windows.count && sideband_counts(recording->sideband).samples)
		evidence->basis = "kernel events";
	TRY_ALLOC(array_push(&evidence->constraints, constraint));
	return NULL;
}

static void pin_to(struct evidence *evidence, const struct clock_sample *sample)
{
	evidence->is_pinned = true;
	evidence->pin.ticks = distance_from(evidence->tick_origin, sample->ticks);
	evidence->pin.time = (struct interval){
		distance_from(evidence->time_origin, sample->earliest) - CONSTRAINT_TOLERANCE_NS,
		distance_from(evidence->time_origin, sample->latest) + CONSTRAINT_TOLERANCE_NS,
	};
}

struct error *evidence_gather(const struct recording *recording, const struct bursts *bursts,
			      struct evidence *evidence)
{
	size_t threads = sideband_counts(recording->sideband).threads;
	AUTO_FREE struct kernel_times *in_kernel = calloc(threads + 1, sizeof *in_kernel);
	struct gatherer gatherer = { recording, evidence, in_kernel };

	*evidence = (struct evidence){
		.tick_origin = bursts->list.items[bursts->list.count / 2].first,
		.time_origin = recording->start,
		.duration = distance_from(recording->start, recording->end),
		.slack = recording->traces_kernel ? SWITCH_NS : 0,
		.lacks_records = sideband_counts(recording->sideband).lost_records,
		.spill = sideband_spill(recording->sideband),
		.basis = "the times at which trace was delivered",
	};
	/* A recorder that was killed made only its first measurement. More were of no use. */
	if (recording->clock_samples.count == 1)
		pin_to(evidence, recording->clock_samples.items);
	TRY_ALLOC(in_kernel);
	struct error *error = add_schedules(&gatherer, bursts) ?: add_windows(&gatherer);

	for (size_t i = 0; i < threads; i++)
		spill_array_free(evidence->spill, &in_kernel[i].times);
	TRY(error);
	array_for_each (burst, &bursts->list)
		TRY(add_constraint(&gatherer, burst));
	return NULL;
}

void evidence_free(struct evidence *evidence)
{
	map_for_each (entry, &evidence->schedules) {
		struct schedule *schedule = entry->pointer;

		if (schedule)
			spill_array_free(evidence->spill, &schedule->windows);
		free(schedule);
	}
	map_free(&evidence->schedules);
	array_free(&evidence->constraints);
}
