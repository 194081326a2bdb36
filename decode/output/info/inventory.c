/* Sums up a recording's sideband, and looks for the binaries that its trace may run through. */
#include "decode/output/info/inventory.h"

#include "common/perf_format.h"

const char *input_kind_name(enum input_kind kind)
{
	static const char *const names[] = {
		[INPUT_PERF_DATA] = "perf.data",
		[INPUT_SNAPSHOT] = "snapshot",
		[INPUT_DUMP] = "dump",
	};

	return names[kind];
}

const char *image_state_name(enum image_state state)
{
	static const char *const names[] = {
		[IMAGE_FOUND] = "found",
		[IMAGE_MISSING] = "missing",
		[IMAGE_WRONG] = "wrong",
	};

	return names[state];
}

const char *loss_cause_name(enum loss_cause cause)
{
	switch (cause) {
	case LOSS_DRAIN:
		return "drain";
	case LOSS_SINK_BUSY:
		return "sink-busy";
	case LOSS_HOTPLUG:
		return "hotplug";
	case LOSS_WRITE:
		return "write-failed";
	case LOSS_OVERLAP:
		return "overlap";
	case LOSS_RING_FULL:
		return "ring-full";
	case LOSS_TRBE_STOP:
		return "trbe-stop";
	case LOSS_NOT_STORED:
		return "not-stored";
	default:
		return "damaged-file";
	}
}

size_t source_options(const struct source *source, const char *names[MOST_SOURCE_OPTIONS])
{
	static const struct {
		uint32_t bit;
		const char *name;
	} options[] = {
		{ CS_ETM4_CONFIGR_TIMESTAMP, "timestamps" },
		{ CS_ETM4_CONFIGR_CONTEXT_ID, "context-ids" },
		{ CS_ETM4_CONFIGR_VMID, "vmids" },
		{ CS_ETM4_CONFIGR_CYCLE_COUNT, "cycle-counts" },
		{ CS_ETM4_CONFIGR_RETURN_STACK, "return-stack" },
		{ CS_ETM4_CONFIGR_BRANCH_BROADCAST, "branch-broadcast" },
	};
	size_t count = 0;

	if (source->protocol != PROTOCOL_ETM4 && source->protocol != PROTOCOL_ETE)
		return 0;
	for (size_t i = 0; i < COUNT_OF(options); i++)
		if (source->etm4.configr & options[i].bit)
			names[count++] = options[i].name;
	return count;
}

static bool has_time_in(const struct run *run, const struct flow_filter *filter)
{
	return run->end >= filter->start_time &&
	       (!filter->end_time || run->start < filter->end_time);
}

static struct error *sum_runs(const struct recording *recording, const struct flow_filter *filter,
			      const struct cpu_list *traced, struct thread_entry *entry)
{
	const struct thread *thread = entry->thread;
	bool has_runs = sideband_counts(recording->sideband).runs > 0, ran_where_traced = !has_runs;

	entry->run_time = has_runs && recording->has_times ? 0 : UNKNOWN_TIME;
	for_each_nth (run, thread_nth_run, thread) {
		if (recording->has_times)
			entry->run_time += run->end - run->start;
		ran_where_traced |= (run->cpu == UNKNOWN_ID || cpu_list_has(traced, run->cpu)) &&
				    (!recording->has_times || has_time_in(run, filter));
		if (run->cpu == UNKNOWN_ID)
			continue;
		if (!entry->cpus)
			TRY_ALLOC(entry->cpus = calloc(1, sizeof *entry->cpus));
		cpu_list_add(entry->cpus, run->cpu);
	}
	if (filter->by_pid || filter->by_tid)
		entry->may_be_traced = (!filter->by_pid || thread->pid == filter->pid) &&
				       (!filter->by_tid || thread->tid == filter->tid);
	else
		entry->may_be_traced =
			ran_where_traced &&
			(thread->is_target || !recording->hides_others || filter->all_processes);
	return NULL;
}

static struct error *list_threads(struct inventory *inventory, const struct flow_filter *filter)
{
	const struct recording *recording = inventory->recording;
	struct cpu_list traced = { 0 };

	array_for_each (source, &recording->sources) {
		if (!cpu_list_count(&filter->cpus) || cpu_list_has(&filter->cpus, source->cpu))
			cpu_list_add(&traced, source->cpu);
		inventory->runs_code |=
			source->protocol != PROTOCOL_STM && source->protocol != PROTOCOL_ITM;
	}
	for_each_nth (thread, sideband_nth_thread, recording->sideband) {
		TRY_ALLOC(
			array_push(&inventory->threads, (struct thread_entry){ .thread = thread }));
		TRY(sum_runs(recording, filter, &traced, array_last(&inventory->threads)));
	}
	return NULL;
}

static uint32_t process_index(const struct thread *thread)
{
	return (thread->leader ?: thread)->index;
}

/* A child runs its parent's code until it execs. Parents come first, so this goes backwards. */
static void mark_processes(const struct inventory *inventory, bool *needed)
{
	for (size_t i = inventory->threads.count; i-- > 0;) {
		const struct thread *thread = inventory->threads.items[i].thread;

		if (!inventory->threads.items[i].may_be_traced && !needed[i])
			continue;
		needed[process_index(thread)] = true;
		if (thread->parent)
			needed[process_index(thread->parent)] = true;
	}
}

static struct error *mark_mapped_images(const struct inventory *inventory, struct code *code,
					bool *images)
{
	const struct sideband *sideband = inventory->recording->sideband;
	AUTO_FREE bool *processes =
		calloc(sideband_counts(sideband).threads + 1, sizeof *processes);
	uint64_t until;

	TRY_ALLOC(processes);
	mark_processes(inventory, processes);
	for_each_nth (record, sideband_nth_mapping, sideband) {
		if (!record->executable || !record->thread ||
		    !processes[process_index(record->thread)])
			continue;
		const struct mapping *mapping = space_find(
			code_space(code, 0, record->thread, record->time, &until), record->start);

		if (mapping)
			images[mapping->region->image->index] = true;
	}
	return NULL;
}

static int compare_images(const void *left, const void *right)
{
	const struct image *a = *(struct image *const *)left, *b = *(struct image *const *)right;

	return strcmp(a->name, b->name) ?: COMPARE(a->index, b->index);
}

static struct error *list_binaries(struct inventory *inventory, struct code *code)
{
	const struct recording *recording = inventory->recording;
	struct code_tables tables = code_tables(code);
	AUTO_FREE bool *mapped = calloc(tables.image_count + 1, sizeof *mapped);

	TRY_ALLOC(mapped);
	if (!recording->sources.count)
		return NULL;
	TRY(mark_mapped_images(inventory, code, mapped));
	for (size_t i = 0; i < tables.image_count; i++) {
		struct image *image = tables.images[i];

		if (image->is_kernel ? !recording->traces_kernel
				     : !mapped[i] && sideband_counts(recording->sideband).mappings)
			continue;
		TRY(image_load(code, image));
		TRY_ALLOC(array_push(&inventory->binaries, image));
	}
	array_sort(&inventory->binaries, compare_images);
	return NULL;
}

static int compare_threads(const void *left, const void *right)
{
	const struct thread_entry *a = left, *b = right;

	return COMPARE(b->run_time, a->run_time) ?: COMPARE(a->thread->index, b->thread->index);
}

struct error *inventory_take(const struct recording *recording, struct code *code,
			     const struct flow_filter *filter, struct inventory *inventory)
{
	const struct sideband *sideband = recording->sideband;

	*inventory = (struct inventory){ .recording = recording };
	TRY_ALLOC(inventory->sample_counts =
			  calloc(sideband_counts(sideband).events + 1, sizeof(uint64_t)));
	for_each_nth (sample, sideband_nth_sample, sideband)
		inventory->sample_counts[sample->event]++;
	array_for_each (chunk, &recording->chunks)
		inventory->truncated_chunks += chunk->truncated;
	TRY(list_threads(inventory, filter));
	TRY(list_binaries(inventory, code));
	array_sort(&inventory->threads, compare_threads);
	return trace_clock_fit(recording, &inventory->clock);
}

void inventory_free(struct inventory *inventory)
{
	array_for_each (entry, &inventory->threads)
		free(entry->cpus);
	array_free(&inventory->threads);
	array_free(&inventory->binaries);
	free(TAKE(inventory->sample_counts));
	trace_clock_free(&inventory->clock);
}
