/* Placeholders are made in the order of the flow, so their indexes are the same in every run. */
#include "decode/flow/placeholders.h"

/* Damaged trace can name any number. Past this, new ones share their source's. */
#define MAX_PLACEHOLDERS 65536

#define IDLE_NAME "swapper"

/* The high half of a key: one of these, or twice the source's index plus whether it has an ID. */
#define BY_THREAD_ID UINT32_MAX
#define BY_PROCESS (UINT32_MAX - 1)
#define BY_NOTHING (UINT32_MAX - 2)

static struct error *find(struct placeholders *placeholders, uint64_t key, struct thread model,
			  const struct thread **thread)
{
	struct map_entry *entry = map_add(&placeholders->threads, key);

	TRY_ALLOC(entry);
	if (!entry->pointer) {
		TRY_ALLOC(array_push(&placeholders->keys, key) &&
			  (entry->pointer = malloc(sizeof model)));
		model.index = sideband_counts(placeholders->recording->sideband).threads +
			      placeholders->threads.count - 1;
		model.end = UNKNOWN_TIME;
		*(struct thread *)entry->pointer = model;
	}
	*thread = entry->pointer;
	return NULL;
}

static struct error *index_processes(struct placeholders *placeholders)
{
	for_each_nth (thread, sideband_nth_thread, placeholders->recording->sideband) {
		const struct thread *leader = thread_process(thread);
		bool is_first = !map_find(&placeholders->sole_threads, leader->index);
		struct map_entry *entry = map_add(&placeholders->sole_threads, leader->index);

		TRY_ALLOC(entry);
		entry->pointer = is_first ? (void *)thread : NULL;
	}
	return NULL;
}

static struct error *of_process(struct placeholders *placeholders, const struct thread *leader,
				const struct thread **thread)
{
	if (!placeholders->sole_threads.count)
		TRY(index_processes(placeholders));
	*thread = map_pointer(&placeholders->sole_threads, leader->index);
	if (*thread)
		return NULL;
	return find(placeholders, map_key(BY_PROCESS, leader->index),
		    (struct thread){ .pid = leader->pid,
				     .tid = UNKNOWN_ID,
				     .leader = leader,
				     .is_target = leader->is_target },
		    thread);
}

struct error *placeholder_for(struct placeholders *placeholders, const struct entry *entry,
			      int source, int64_t context_id, const struct thread **thread)
{
	/* Nothing says that it is not the target, and hiding it would be silently wrong. */
	struct thread nobody = { .pid = UNKNOWN_ID, .tid = UNKNOWN_ID, .is_target = true };
	uint64_t key = map_key(source == UNKNOWN_ID ? BY_NOTHING : 2U * source, 0);
	uint64_t own_key = map_key(2U * source + 1, context_id);
	struct thread model = nobody;

	if (entry->thread_id != UNKNOWN_ID) {
		model.tid = (int)entry->thread_id;
		model.is_target = !placeholders->recording->hides_others;
		if (model.tid == 0) { /* each CPU has an idle task of its own */
			model.pid = 0;
			model.name = IDLE_NAME;
			own_key = map_key(2U * source + 1, 0);
		} else {
			own_key = map_key(BY_THREAD_ID, model.tid);
		}
	} else if (entry->owner) {
		return of_process(placeholders, entry->owner, thread);
	} else if (context_id == UNKNOWN_ID || context_id == 0) {
		own_key = key;
	}
	if (placeholders->threads.count >= MAX_PLACEHOLDERS &&
	    !map_find(&placeholders->threads, own_key))
		return find(placeholders, key, nobody, thread);
	return find(placeholders, own_key, model, thread);
}

const struct thread *placeholders_thread(const struct placeholders *placeholders, size_t index)
{
	const struct sideband *sideband = placeholders->recording->sideband;
	size_t own = index - sideband_counts(sideband).threads;

	return own < placeholders->keys.count
		       ? map_pointer(&placeholders->threads, placeholders->keys.items[own])
		       : sideband_nth_thread(sideband, index);
}

struct error *placeholders_archive(struct placeholders *placeholders, struct archive archive)
{
	size_t count = archive_number(archive, placeholders->keys.count);

	for (size_t i = 0; i < count; i++) {
		uint64_t key =
			archive_number(archive, archive.out ? placeholders->keys.items[i] : 0);
		const struct thread *thread = map_pointer(&placeholders->threads, key);
		struct thread model = thread ? *thread : (struct thread){ 0 };

		ARCHIVE(archive, model.pid);
		ARCHIVE(archive, model.tid);
		ARCHIVE(archive, model.is_target);
		model.name = archive_number(archive, model.name != NULL) ? IDLE_NAME : NULL;
		model.leader = placeholders_thread(
			placeholders,
			archive_number(archive, model.leader ? model.leader->index : SIZE_MAX));
		TRY(find(placeholders, key, model, &thread));
	}
	return NULL;
}

void placeholders_free(struct placeholders *placeholders)
{
	map_for_each (entry, &placeholders->threads)
		free(entry->pointer);
	map_free(&placeholders->threads);
	array_free(&placeholders->keys);
	map_free(&placeholders->sole_threads);
}
