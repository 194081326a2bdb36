/* Replays forks, execs and mappings, to give each process its spaces. */
#include "decode/image/files/paths.h"
#include "decode/image/spaces/spaces.h"

/* A mapping over more than this many others counts as new code without a look at them all. */
#define MAX_COMPARED 16

/* At equal times, in the order in which they can happen to one process. */
enum change_kind {
	CHANGE_FORK,
	CHANGE_EXEC,
	CHANGE_MAPPING,
};

struct change {
	uint64_t time;
	enum change_kind kind;
	const struct thread *thread;
	const struct mapping_record *record;
};

struct changes {
	ARRAY(struct change);
};

static struct process *process_of(struct code *code, const struct thread *thread)
{
	return &code->spaces.processes.items[thread_process(thread)->index];
}

static int compare_changes(const void *first, const void *second)
{
	const struct change *a = first, *b = second;

	if (a->time != b->time)
		return COMPARE(a->time, b->time);
	if (a->kind != b->kind)
		return COMPARE(a->kind, b->kind);
	return COMPARE(a->record, b->record) ?: COMPARE(a->thread->index, b->thread->index);
}

static struct error *list_changes(struct code *code, struct changes *changes)
{
	const struct sideband *sideband = code->recording->sideband;

	for_each_nth (record, sideband_nth_mapping, sideband) {
		if (!record->thread || !record->executable)
			continue;
		process_of(code, record->thread)->was_listed |= record->synthesised;
		TRY_ALLOC(array_push(changes, (struct change){ record->time, CHANGE_MAPPING,
							       record->thread, record }));
	}
	for_each_nth (thread, sideband_nth_thread, sideband) {
		if (thread->start && thread->parent && thread_process(thread) == thread &&
		    !process_of(code, thread)->was_listed)
			TRY_ALLOC(array_push(changes, (struct change){ thread->start, CHANGE_FORK,
								       thread, NULL }));
		for (size_t n = 0; n < thread_execs_by(thread, UNKNOWN_TIME); n++)
			TRY_ALLOC(
				array_push(changes, (struct change){ thread_exec_time(thread, n),
								     CHANGE_EXEC, thread, NULL }));
	}
	array_sort(changes, compare_changes);
	return NULL;
}

static struct error *begin_space(struct code *code, struct process *process, mapping_tree tree,
				 uint64_t time)
{
	struct space space = { &code->catalog.forest, tree, time };

	if (process->spaces.count && array_last(&process->spaces)->since == time)
		process->spaces.count--;
	TRY_ALLOC(array_push(&process->spaces, space));
	return NULL;
}

static void mark_inherited(struct mapping *mapping)
{
	mapping_entry(mapping)->holders.several = true;
}

static struct error *replay_fork(struct code *code, const struct change *change)
{
	const struct process *parent = process_of(code, change->thread->parent);

	if (!parent->spaces.count)
		return NULL;

	mapping_tree tree = array_last(&parent->spaces)->tree;

	forest_freeze(&code->catalog.forest);
	tree_visit_new(&code->catalog.forest, tree, mark_inherited);
	return begin_space(code, process_of(code, change->thread), tree, change->time);
}

static struct error *placement_of_record(struct code *code, const struct mapping_record *record,
					 struct placement *placement)
{
	struct image_key key = { .origin = ORIGIN_FILE, .name = record->path };
	struct image_entry *image;
	uint64_t offset = record->offset;

	if (path_is_anonymous(record->path)) {
		key.origin = ORIGIN_ANONYMOUS;
		offset = record->start;
	} else if (path_is_vdso(record->path)) {
		/* Some kernels give its address as the offset. */
		offset = 0;
		key.is_compat = record->start <= UINT32_MAX;
		key.build_id = record->build_id;
	} else if (record->build_id.size) {
		key.build_id = record->build_id;
	} else {
		key.major = record->major;
		key.minor = record->minor;
		key.inode = record->inode;
	}
	TRY(catalog_image(&code->catalog, &key, &image));
	if (!image->stored && key.origin == ORIGIN_FILE)
		image->stored = search_stored_file(&code->search, record);
	*placement = placement_at(image, record->start, record->size, offset);
	return NULL;
}

enum effect {
	EFFECT_NONE, /* mprotect() reports code again that is there already */
	EFFECT_ADDS,
	EFFECT_REPLACES,
};

static enum effect effect_of(const struct code *code, mapping_tree tree,
			     const struct placement *placement)
{
	const struct forest *forest = &code->catalog.forest;
	uint64_t address = placement->start;

	for (int i = 0; i < MAX_COMPARED; i++) {
		const struct mapping *mapping = tree_first_from(forest, tree, address);

		if (!mapping || mapping->start >= placement->end)
			return EFFECT_ADDS;

		struct placement old = placement_of(mapping);
		bool overrides = tree_find(forest, code->spaces.overrides, mapping->start);

		if (!overrides && !placements_agree(&old, placement))
			return EFFECT_REPLACES;
		if (!overrides && old.start <= placement->start && placement->end <= old.end)
			return EFFECT_NONE;
		address = mapping->end;
	}
	return EFFECT_REPLACES;
}

static struct error *replay_mapping(struct code *code, const struct change *change)
{
	struct process *process = process_of(code, change->thread);
	struct placement placement;

	TRY(placement_of_record(code, change->record, &placement));
	if (!process->spaces.count)
		TRY(begin_space(code, process, code->spaces.common, change->time));

	mapping_tree tree = array_last(&process->spaces)->tree;
	enum effect effect = effect_of(code, tree, &placement);

	if (effect == EFFECT_NONE)
		return NULL;
	if (effect == EFFECT_REPLACES) {
		forest_freeze(&code->catalog.forest);
		TRY(begin_space(code, process, tree, change->time));
	}
	return spaces_place(code, &array_last(&process->spaces)->tree, placement,
			    (struct holders){ .first = thread_process(change->thread) });
}

static struct error *replay(struct code *code, const struct change *change)
{
	if (change->kind == CHANGE_FORK)
		return replay_fork(code, change);
	if (change->kind == CHANGE_MAPPING)
		return replay_mapping(code, change);
	return begin_space(code, process_of(code, change->thread), code->spaces.common,
			   change->time);
}

struct error *build_process_spaces(struct code *code)
{
	struct changes changes = { 0 };

	TRY_ALLOC(array_extend(&code->spaces.processes,
			       sideband_counts(code->recording->sideband).threads));

	struct error *error = list_changes(code, &changes);

	array_for_each (change, &changes)
		error = error ?: replay(code, change);
	array_free(&changes);
	return error;
}
