/* Replays happenings into threads, mappings and samples. */
#include "decode/sideband/history.h"

#include "decode/sideband/index.h"

#define MOST_ID_WRAPS 64 /* along one line of ancestors */

struct error *history_add(struct history *history, struct happening happening)
{
	happening.order = history->happenings.count;
	TRY_ALLOC(array_push(&history->happenings, happening));
	return NULL;
}

struct error *history_add_mapping(struct history *history, struct task_id task,
				  const struct mapping_record *mapping)
{
	TRY_ALLOC(array_push(&history->mappings, *mapping));
	return history_add(history, (struct happening){ .time = mapping->time,
							.cpu = UNKNOWN_ID,
							.kind = HAPPENING_MAP,
							.task = task,
							.mapping = history->mappings.count - 1 });
}

struct error *history_add_sample(struct history *history, struct sideband *sideband,
				 struct task_id task, uint32_t event, const struct sample *sample)
{
	struct sample_key key = { sample->time, task, sideband->samples.count, event };

	TRY_ALLOC(array_push(&history->sample_keys, key));
	TRY_ALLOC(array_push(&sideband->samples, *sample));
	return NULL;
}

void history_free(struct history *history)
{
	array_free(&history->happenings);
	array_free(&history->mappings);
	array_free(&history->sample_keys);
	array_free(&history->targets);
}

static struct thread *latest_life(const struct sideband *sideband, int tid)
{
	const struct lives *lives = map_pointer(&sideband->index->lives, (uint32_t)tid);

	return lives ? *array_last(&lives->threads) : NULL;
}

/* NULL when memory is short. */
static struct thread *begin_life(struct sideband *sideband, struct task_id task, uint64_t time)
{
	struct thread *earlier = latest_life(sideband, task.tid);
	struct map_entry *entry = map_add(&sideband->index->lives, (uint32_t)task.tid);

	if (!entry || (!earlier && !(entry->pointer = calloc(1, sizeof(struct lives)))))
		return NULL;
	struct lives *lives = entry->pointer;
	struct thread *thread = malloc(sizeof *thread);

	if (!thread || !array_push(&sideband->threads, thread)) {
		free(thread);
		return NULL;
	}
	*thread = (struct thread){ .index = sideband->threads.count - 1,
				   .pid = task.pid,
				   .tid = task.tid,
				   .leader = task.pid == task.tid ? thread : NULL,
				   .start = time,
				   .end = UNKNOWN_TIME };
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
		TRY_ALLOC(array_push(&thread->names, (struct thread_name){ time, name }));
		thread->name = name;
	}
	return NULL;
}

static struct error *replay_fork(struct sideband *sideband, const struct happening *fork)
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

static struct error *replay_one(const struct history *history, struct sideband *sideband,
				struct happening *happening)
{
	struct thread *thread;

	if (happening->kind == HAPPENING_FORK)
		return replay_fork(sideband, happening);
	TRY(find_thread(sideband, happening->task, happening->time, &thread));
	switch (happening->kind) {
	case HAPPENING_MAP:
		if (!thread && happening->task.pid != UNKNOWN_ID)
			return NULL;
		TRY_ALLOC(array_push(&sideband->mappings,
				     history->mappings.items[happening->mapping]));
		array_last(&sideband->mappings)->thread = thread;
		return NULL;
	case HAPPENING_EXEC:
		if (!thread)
			return NULL;
		/* When another thread execs, the leader exits and that thread takes its ID. */
		thread->end = UNKNOWN_TIME;
		TRY_ALLOC(array_push(&thread->execs, happening->time));
		return give_name(thread, happening->time, happening->name);
	case HAPPENING_NAME:
		return thread ? give_name(thread, happening->time, happening->name) : NULL;
	default:
		if (thread && happening->kind == HAPPENING_EXIT)
			thread->end = happening->time;
		happening->thread = thread;
		return NULL;
	}
}

static int compare_happenings(const void *left, const void *right)
{
	const struct happening *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->order, b->order);
}

static int compare_sample_keys(const void *left, const void *right)
{
	const struct sample_key *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->sample, b->sample);
}

/* Moves each sample to the place of its key, a cycle at a time: there is no room for a copy. */
static void arrange_samples(struct sample *samples, struct sample_key *keys, size_t count)
{
	for (size_t first = 0; first < count; first++) {
		struct sample held = samples[first];
		size_t place = first;

		while (keys[place].sample != first) {
			size_t from = keys[place].sample;

			samples[place] = samples[from];
			keys[place].sample = place;
			place = from;
		}
		samples[place] = held;
		keys[place].sample = place;
	}
}

static struct error *replay_samples(struct history *history, struct sideband *sideband)
{
	array_sort(&history->sample_keys, compare_sample_keys);
	arrange_samples(sideband->samples.items, history->sample_keys.items,
			sideband->samples.count);
	array_for_each (key, &history->sample_keys) {
		struct sample *sample = &sideband->samples.items[key->sample];
		struct thread *added;

		sample->event = &sideband->events.items[key->event];
		sample->thread = sideband_thread(sideband, key->task.tid, key->time);
		if (!sample->thread) {
			TRY(find_thread(sideband, key->task, key->time, &added));
			sample->thread = added;
		}
	}
	return NULL;
}

enum target_mark {
	WHOLE_PROCESS = 1 << 0,
	INHERITED = 1 << 1,
};

/* /proc lists by ID, and IDs wrap: a child can come before its parent, so this takes rounds. */
static void mark_old_children(const struct history *history, const struct sideband *sideband,
			      uint8_t *marks)
{
	bool changed = true;

	for (int round = 0; changed && round < MOST_ID_WRAPS; round++) {
		changed = false;
		array_for_each (fork, &history->happenings) {
			if (fork->time)
				break;
			if (fork->kind != HAPPENING_FORK)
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
static struct error *mark_targets(const struct history *history, struct sideband *sideband)
{
	AUTO_FREE uint8_t *marks = calloc(sideband->threads.count + 1, 1);

	TRY_ALLOC(marks);
	array_for_each (target, &history->targets) {
		const struct thread *thread = sideband_thread(sideband, target->id, UNKNOWN_TIME);

		if (!thread)
			continue;
		sideband->threads.items[thread->index]->is_target = true;
		marks[thread->index] |= (target->whole_process ? WHOLE_PROCESS : 0) |
					(target->inherited ? INHERITED : 0);
	}
	mark_old_children(history, sideband, marks);
	array_for_each (item, &sideband->threads) {
		struct thread *thread = *item;
		uint8_t *mark = &marks[thread->index];

		if (thread->leader && marks[thread->leader->index] & WHOLE_PROCESS)
			*mark |= marks[thread->leader->index];
		if (thread->parent && marks[thread->parent->index] & INHERITED)
			*mark |= marks[thread->parent->index];
		thread->is_target |= *mark || !history->targets.count;
	}
	return NULL;
}

struct error *history_replay(struct history *history, struct recording *recording)
{
	struct sideband *sideband = &recording->sideband;
	struct thread *thread;

	TRY_ALLOC(sideband->index = calloc(1, sizeof *sideband->index));
	array_sort(&history->happenings, compare_happenings);
	array_for_each (happening, &history->happenings)
		TRY(replay_one(history, sideband, happening));
	TRY(replay_samples(history, sideband));
	array_for_each (target, &history->targets) {
		struct task_id task = { target->whole_process ? target->id : UNKNOWN_ID,
					target->id };

		if (!sideband_thread_lives(sideband, target->id))
			TRY(find_thread(sideband, task, 0, &thread));
	}
	TRY(mark_targets(history, sideband));
	return history_make_runs(history, recording);
}
