/* Collects records, and replays them into threads, mappings and samples. */
#include "decode/sideband/fill.h"

#include "decode/sideband/tables.h"

#define MOST_ID_WRAPS 64 /* along one line of ancestors */

struct sideband *sideband_new(void)
{
	AUTO_FREE struct sideband *sideband = calloc(1, sizeof *sideband);

	return sideband && (sideband->spill = spill_new()) ? TAKE(sideband) : NULL;
}

struct error *sideband_add_record(struct sideband *sideband, struct task_record record)
{
	record.order = sideband->records.count;
	TRY(spill_push(sideband->spill, &sideband->records, record));
	return NULL;
}

struct error *sideband_add_mapping(struct sideband *sideband, struct task_id task,
				   const struct mapping_record *mapping)
{
	struct task_record record = { mapping->time, .cpu = UNKNOWN_ID, .kind = TASK_MAP,
				      .task = task, .mapping = sideband->unsorted_mappings.count };

	TRY(spill_push(sideband->spill, &sideband->unsorted_mappings, *mapping));
	return sideband_add_record(sideband, record);
}

struct error *sideband_add_event(struct sideband *sideband, struct event event)
{
	event.index = sideband->events.count;
	TRY_ALLOC(array_push(&sideband->events, event));
	return NULL;
}

void sideband_name_event(struct sideband *sideband, size_t event, const char *name)
{
	if (event < sideband->events.count)
		sideband->events.items[event].name = name;
}

struct error *sideband_add_sample(struct sideband *sideband, struct sample sample)
{
	sample.order = sideband->samples.count;
	TRY(spill_push(sideband->spill, &sideband->samples, sample));
	return NULL;
}

struct error *sideband_add_target(struct sideband *sideband, struct target_task target)
{
	TRY_ALLOC(array_push(&sideband->targets, target));
	return NULL;
}

struct error *sideband_add_pause(struct sideband *sideband, struct time_span pause)
{
	TRY(spill_push(sideband->spill, &sideband->pauses, (struct pause){ pause, 0 }));
	return NULL;
}

struct error *sideband_add_gate(struct sideband *sideband, struct task_id task, int cpu)
{
	sideband->recorder = MAX(task.pid, 0);
	sideband->has_gates |= cpu != UNKNOWN_ID;
	TRY_ALLOC(array_push(&sideband->gates, task.tid));
	return NULL;
}

void sideband_add_lost(struct sideband *sideband, uint64_t records)
{
	sideband->lost_records += records;
}

void sideband_expect_switches(struct sideband *sideband, bool cpu_wide)
{
	sideband->has_switches = true;
	sideband->cpu_wide_switches |= cpu_wide;
}

void sideband_give_build_id(struct sideband *sideband, size_t n, const struct build_id *id)
{
	if (!sideband->mappings.items[n].build_id.size)
		sideband->mappings.items[n].build_id = *id;
}

static struct thread *latest_life(const struct sideband *sideband, int tid)
{
	const struct lives *lives = map_pointer(&sideband->lives, (uint32_t)tid);

	return lives ? *array_last(&lives->threads) : NULL;
}

/* NULL when memory is short. */
static struct thread *begin_life(struct sideband *sideband, struct task_id task, uint64_t time)
{
	struct thread *earlier = latest_life(sideband, task.tid);
	struct map_entry *entry = map_add(&sideband->lives, (uint32_t)task.tid);

	if (!entry || (!earlier && !(entry->pointer = calloc(1, sizeof(struct lives)))))
		return NULL;
	struct lives *lives = entry->pointer;
	struct thread *thread = malloc(sizeof *thread);
	struct thread_history *history = calloc(1, sizeof *history);

	if (!thread || !history || !array_push(&sideband->threads, thread)) {
		free(thread);
		free(history);
		return NULL;
	}
	*thread = (struct thread){ .index = sideband->threads.count - 1,
				   .pid = task.pid,
				   .tid = task.tid,
				   .leader = task.pid == task.tid ? thread : NULL,
				   .start = time,
				   .end = UNKNOWN_TIME,
				   .history = history };
	if (earlier)
		earlier->end = MIN(earlier->end, time);
	return array_push(&lives->threads, thread) ? thread : NULL;
}

/* The life that a record at `time` speaks of. Another pid shows a new life whose fork was lost. */
static struct thread *current_life(struct sideband *sideband, struct task_id task, uint64_t time)
{
	struct thread *thread = latest_life(sideband, task.tid);

	if (!thread)
		return begin_life(sideband, task, 0);
	if (thread->pid == UNKNOWN_ID) {
		thread->pid = task.pid;
		thread->leader = task.pid == task.tid ? thread : NULL;
	}
	if (task.pid == UNKNOWN_ID || task.pid == thread->pid)
		return thread;
	return begin_life(sideband, task, MAX(time, thread->start));
}

static struct error *find_leader(struct sideband *sideband, struct thread *thread, uint64_t time)
{
	struct task_id first = { thread->pid, thread->pid };

	if (!thread->leader && thread->pid != UNKNOWN_ID)
		TRY_ALLOC(thread->leader = current_life(sideband, first, time));
	return NULL;
}

/* The idle task, and one whose IDs are gone at its exit, are no threads: they give NULL. */
static struct error *find_thread(struct sideband *sideband, struct task_id task, uint64_t time,
				 struct thread **thread)
{
	*thread = NULL;
	if (task.tid <= 0)
		return NULL;
	if (task.pid <= 0)
		task.pid = UNKNOWN_ID;
	TRY_ALLOC(*thread = current_life(sideband, task, time));
	return find_leader(sideband, *thread, time);
}

static struct error *give_name(struct thread *thread, uint64_t time, const char *name)
{
	if (name && name != thread->name) {
		TRY_ALLOC(array_push(&thread->history->names, (struct thread_name){ time, name }));
		thread->name = name;
	}
	return NULL;
}

static struct error *replay_fork(struct sideband *sideband, const struct task_record *fork)
{
	struct thread *parent, *child;

	if (fork->task.pid <= 0 || fork->task.tid <= 0)
		return NULL;
	if (!fork->time)
		return find_thread(sideband, fork->task, 0, &child);
	TRY(find_thread(sideband, fork->parent, fork->time, &parent));
	child = latest_life(sideband, fork->task.tid);
	/* A thread made while the recorder was reading /proc is known already. */
	if (!child || child->start || child->end != UNKNOWN_TIME || child->pid != fork->task.pid ||
	    (parent && parent->index >= child->index))
		TRY_ALLOC(child = begin_life(sideband, fork->task, fork->time));
	child->parent = parent;
	TRY(find_leader(sideband, child, fork->time));
	return give_name(child, fork->time, parent && !child->name ? parent->name : NULL);
}

static struct error *replay_one(struct sideband *sideband, struct task_record *record)
{
	struct thread *thread;

	if (record->kind == TASK_FORK)
		return replay_fork(sideband, record);
	TRY(find_thread(sideband, record->task, record->time, &thread));
	switch (record->kind) {
	case TASK_MAP:
		if (!thread && record->task.pid != UNKNOWN_ID)
			return NULL;
		TRY(spill_push(sideband->spill, &sideband->mappings,
			       sideband->unsorted_mappings.items[record->mapping]));
		array_last(&sideband->mappings)->thread = thread;
		if (thread)
			sideband->threads.items[thread_process(thread)->index]->is_user = true;
		return NULL;
	case TASK_EXEC:
		if (!thread)
			return NULL;
		/* When another thread execs, the leader exits and that thread takes its ID. */
		thread->end = UNKNOWN_TIME;
		TRY_ALLOC(array_push(&thread->history->execs, record->time));
		return give_name(thread, record->time, record->name);
	case TASK_NAME:
		return thread ? give_name(thread, record->time, record->name) : NULL;
	default:
		if (thread && record->kind == TASK_EXIT)
			thread->end = record->time;
		record->thread = thread;
		return NULL;
	}
}

static int compare_records(const void *left, const void *right)
{
	const struct task_record *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->order, b->order);
}

static int compare_samples(const void *left, const void *right)
{
	const struct sample *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->order, b->order);
}

static struct error *replay_samples(struct sideband *sideband)
{
	TRY(spill_sort(sideband->spill, &sideband->samples, compare_samples));
	array_for_each (sample, &sideband->samples) {
		const struct thread *known =
			sideband_thread(sideband, sample->task.tid, sample->time);
		struct thread *added;

		if (!known)
			TRY(find_thread(sideband, sample->task, sample->time, &added));
		sample->thread = known ?: added;
	}
	return NULL;
}

enum target_mark {
	WHOLE_PROCESS = 1 << 0,
	INHERITED = 1 << 1,
};

/* /proc lists by ID, and IDs wrap: a child can come before its parent, so this takes rounds. */
static void mark_old_children(const struct sideband *sideband, uint8_t *marks)
{
	bool changed = true;

	for (int round = 0; changed && round < MOST_ID_WRAPS; round++) {
		changed = false;
		array_for_each (fork, &sideband->records) {
			if (fork->time)
				break;
			if (fork->kind != TASK_FORK)
				continue;
			const struct thread *child = sideband_thread(sideband, fork->task.tid, 0);
			const struct thread *parent =
				sideband_thread(sideband, fork->parent.tid, 0);

			if (child && parent &&
			    marks[parent->index] & ~marks[child->index] & WHOLE_PROCESS) {
				marks[child->index] |= marks[parent->index];
				changed = true;
			}
		}
	}
}

/* A thread's parent has a lower index, so one pass reaches all that were made while recording. */
static struct error *mark_targets(struct sideband *sideband)
{
	AUTO_FREE uint8_t *marks = calloc(sideband->threads.count + 1, 1);

	TRY_ALLOC(marks);
	array_for_each (target, &sideband->targets) {
		const struct thread *thread = sideband_thread(sideband, target->id, UNKNOWN_TIME);

		if (!thread)
			continue;
		sideband->threads.items[thread->index]->is_target = true;
		marks[thread->index] |= (target->whole_process ? WHOLE_PROCESS : 0) |
					(target->inherited ? INHERITED : 0);
	}
	mark_old_children(sideband, marks);
	array_for_each (item, &sideband->threads) {
		struct thread *thread = *item;
		uint8_t *mark = &marks[thread->index];

		if (thread->leader && marks[thread->leader->index] & WHOLE_PROCESS)
			*mark |= marks[thread->leader->index];
		if (thread->parent && marks[thread->parent->index] & INHERITED)
			*mark |= marks[thread->parent->index];
		thread->is_target |= *mark || !sideband->targets.count;
	}
	return NULL;
}

/* A parent or a leader comes before the threads that it made. */
static void mark_user_threads(struct sideband *sideband)
{
	array_for_each (each, &sideband->threads) {
		struct thread *thread = *each;

		thread->is_user |= thread_process(thread)->is_user ||
				   (thread->parent && thread->parent->is_user);
	}
}

static int compare_changes(const void *left, const void *right)
{
	const struct memory_change *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->kind, b->kind) ?: COMPARE(a->mapping, b->mapping) ?: COMPARE(a->thread->index, b->thread->index);
}

static struct error *add_change(struct sideband *sideband, uint64_t time,
				enum memory_change_kind kind, const struct thread *thread,
				const struct mapping_record *mapping)
{
	TRY(spill_push(sideband->spill, &sideband->changes,
		       (struct memory_change){ time, kind, thread, mapping }));
	return NULL;
}

static struct error *list_changes(struct sideband *sideband)
{
	array_for_each (mapping, &sideband->mappings)
		if (mapping->thread)
			TRY(add_change(sideband, mapping->time, MEMORY_MAPPING, mapping->thread,
				       mapping));
	for_each_nth (thread, sideband_nth_thread, sideband) {
		if (thread->start && thread->parent && thread_process(thread) == thread)
			TRY(add_change(sideband, thread->start, MEMORY_FORK, thread, NULL));
		array_for_each (time, &thread->history->execs)
			TRY(add_change(sideband, *time, MEMORY_EXEC, thread, NULL));
	}
	TRY(spill_sort(sideband->spill, &sideband->changes, compare_changes));
	return NULL;
}

static void free_collected(struct sideband *sideband)
{
	spill_array_free(sideband->spill, &sideband->records);
	spill_array_free(sideband->spill, &sideband->unsorted_mappings);
	array_free(&sideband->targets);
	array_free(&sideband->gates);
}

struct error *sideband_replay(struct sideband *sideband, struct time_span whole)
{
	struct thread *thread;

	TRY(spill_sort(sideband->spill, &sideband->records, compare_records));
	array_for_each (record, &sideband->records)
		TRY(replay_one(sideband, record));
	TRY(replay_samples(sideband));
	array_for_each (target, &sideband->targets) {
		struct task_id task = { target->whole_process ? target->id : UNKNOWN_ID,
					target->id };

		if (!sideband_thread_lives(sideband, target->id))
			TRY(find_thread(sideband, task, 0, &thread));
	}
	TRY(mark_targets(sideband));
	mark_user_threads(sideband);
	TRY(list_changes(sideband));
	TRY(sideband_make_runs(sideband, whole));
	TRY(sideband_place_pauses(sideband));
	free_collected(sideband);
	return NULL;
}

void sideband_free(struct sideband *sideband)
{
	if (!sideband)
		return;
	array_for_each (thread, &sideband->threads) {
		array_free(&(*thread)->history->names);
		array_free(&(*thread)->history->execs);
		spill_array_free(sideband->spill, &(*thread)->history->runs);
		free((*thread)->history);
		free(*thread);
	}
	map_for_each (entry, &sideband->lives) {
		struct lives *lives = entry->pointer;

		if (lives)
			array_free(&lives->threads);
		free(lives);
	}
	array_for_each (cpu, &sideband->cpus) {
		spill_array_free(sideband->spill, &cpu->runs);
		spill_array_free(sideband->spill, &cpu->holds);
	}
	free_collected(sideband);
	map_free(&sideband->lives);
	array_free(&sideband->threads);
	spill_array_free(sideband->spill, &sideband->mappings);
	spill_array_free(sideband->spill, &sideband->changes);
	spill_array_free(sideband->spill, &sideband->runs);
	array_free(&sideband->cpus);
	array_free(&sideband->events);
	spill_array_free(sideband->spill, &sideband->samples);
	spill_array_free(sideband->spill, &sideband->pauses);
	spill_free(sideband->spill);
	free(sideband);
}
