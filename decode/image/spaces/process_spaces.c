/* Gives each process its spaces, from the sideband's changes to its memory. */
#include "decode/image/files/paths.h"
#include "decode/image/spaces/generated.h"
#include "decode/image/spaces/spaces.h"

/* A mapping over more than this many others counts as new code without a look at them all. */
#define MAX_COMPARED 16

static struct process *process_of(struct code *code, const struct thread *thread)
{
	return &code->spaces.processes.items[thread_process(thread)->index];
}

static struct error *begin_space(struct code *code, const struct memory_change *change,
				 range_tree tree)
{
	struct process *process = process_of(code, change->thread);
	bool by_syscall =
		change->kind == MEMORY_EXEC || (change->mapping && !change->mapping->synthesised);
	struct space space = { &code->catalog.forest,
			       tree,
			       .since = change->time,
			       .until = UNKNOWN_TIME,
			       .changer = by_syscall ? change->thread : NULL,
			       .execs = thread_execs_by(thread_process(change->thread),
							change->time) };

	if (process->spaces.count && array_last(&process->spaces)->since == change->time)
		process->spaces.count--;
	if (process->spaces.count)
		array_last(&process->spaces)->until = change->time;
	TRY_ALLOC(array_push(&process->spaces, space));
	return NULL;
}

static void mark_inherited(const void *mapping)
{
	mapping_entry(mapping)->holders.several = true;
}

static struct error *inherit(struct code *code, const struct memory_change *change)
{
	const struct process *parent = process_of(code, change->thread->parent);

	/* One that was made while /proc was first read has been listed already. */
	if (!parent->spaces.count || process_of(code, change->thread)->spaces.count)
		return NULL;

	range_tree tree = array_last(&parent->spaces)->tree;

	forest_freeze(&code->catalog.forest);
	tree_visit_new(&code->catalog.forest, tree, mark_inherited);
	return begin_space(code, change, tree);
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

static enum effect effect_of(const struct code *code, range_tree tree,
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

/* /proc has a file's present name, so one that was deleted or renamed is known by its inode. */
static void keep_identity(const struct code *code, range_tree tree,
			  const struct mapping_record *listed, struct placement *placement)
{
	const struct mapping *old = tree_find(&code->catalog.forest, tree, listed->start);
	struct image_entry *image = old ? image_entry(old->region->image) : NULL;
	const struct stored_code *file = image ? image->stored : NULL;

	if (file && listed->inode && file->inode == listed->inode && file->major == listed->major &&
	    file->minor == listed->minor)
		placement->image = image;
}

/* What the process has so far. */
static struct error *tree_of(struct code *code, const struct memory_change *change,
			     range_tree *tree)
{
	struct process *process = process_of(code, change->thread);

	if (!process->spaces.count)
		TRY(begin_space(code, change, code->spaces.common));
	*tree = array_last(&process->spaces)->tree;
	return NULL;
}

static struct error *place(struct code *code, const struct memory_change *change,
			   struct placement placement)
{
	struct process *process = process_of(code, change->thread);
	range_tree tree = array_last(&process->spaces)->tree;
	enum effect effect = effect_of(code, tree, &placement);

	if (effect == EFFECT_NONE)
		return NULL;
	if (effect == EFFECT_REPLACES) {
		placement.image->replaces_code = true;
		forest_freeze(&code->catalog.forest);
		TRY(begin_space(code, change, tree));
	}
	return spaces_place(code, &array_last(&process->spaces)->tree, placement,
			    (struct holders){ .first = thread_process(change->thread) });
}

static struct error *add_mapping(struct code *code, const struct memory_change *change)
{
	struct placement placement;
	range_tree tree;

	/* Its copies say what is there, and outlive each mprotect. */
	if (process_of(code, change->thread)->has_copies &&
	    path_is_anonymous(change->mapping->path))
		return NULL;
	TRY(placement_of_record(code, change->mapping, &placement));
	TRY(tree_of(code, change, &tree));
	if (change->mapping->synthesised)
		keep_identity(code, tree, change->mapping, &placement);
	return place(code, change, placement);
}

/* The recorder could store no more, so the copies may be out of date from here on. */
static struct error *end_copies(struct code *code, const struct memory_change *change,
				range_tree tree)
{
	const struct forest *forest = &code->catalog.forest;
	struct placement placement;

	process_of(code, change->thread)->has_copies = false;
	forest_freeze(&code->catalog.forest);
	for (const struct mapping *old = tree_first_from(forest, tree, 0); old;
	     old = tree_first_from(forest, tree, old->end)) {
		if (!old->region->image->is_generated)
			continue;
		TRY(placement_of_record(code,
					&(struct mapping_record){ .start = old->start,
								  .size = old->end - old->start,
								  .path = "//anon" },
					&placement));
		TRY(place(code, change, placement));
	}
	return NULL;
}

static struct error *add_copy(struct code *code, const struct generated_copy *copy)
{
	const struct memory_change change = {
		copy->time, MEMORY_MAPPING,
		sideband_thread(code->recording->sideband, copy->pid, copy->time), NULL
	};
	struct placement placement;
	range_tree tree;

	if (!change.thread)
		return NULL;
	TRY(tree_of(code, &change, &tree));
	if (!copy->code.size)
		return end_copies(code, &change, tree);
	TRY(generated_placement(code, copy, thread_process(change.thread), tree, &placement));
	return place(code, &change, placement);
}

/* Adds those that were made before `time`. */
static struct error *add_copies(struct code *code, size_t *next, uint64_t time)
{
	const struct generated *generated = &code->recording->generated;

	for (; *next < generated->copies.count && generated->copies.items[*next].time < time;
	     ++*next)
		TRY(add_copy(code, &generated->copies.items[*next]));
	return NULL;
}

static void finish_spaces(struct code *code)
{
	for_each_nth (thread, sideband_nth_thread, code->recording->sideband)
		process_of(code, thread)->has_threads |= thread != thread_process(thread);
	array_for_each (process, &code->spaces.processes) {
		struct space *spaces = process->spaces.items;

		array_for_each (space, &process->spaces)
			space->index = ++code->spaces.count;
		/* An exec ends the other threads first. */
		for (size_t i = process->spaces.count; process->has_threads && i-- > 1;)
			spaces[i - 1].is_racy = spaces[i].execs == spaces[i - 1].execs;
	}
}

struct error *build_process_spaces(struct code *code)
{
	const struct sideband *sideband = code->recording->sideband;
	size_t next_copy = 0;

	TRY_ALLOC(array_extend(&code->spaces.processes, sideband_counts(sideband).threads));
	array_for_each (copy, &code->recording->generated.copies) {
		const struct thread *thread = sideband_thread(sideband, copy->pid, copy->time);

		if (thread)
			process_of(code, thread)->has_copies = true;
	}
	for_each_nth (change, sideband_nth_change, sideband) {
		TRY(add_copies(code, &next_copy, change->time));
		if (change->kind == MEMORY_FORK)
			TRY(inherit(code, change));
		else if (change->kind == MEMORY_EXEC)
			TRY(begin_space(code, change, code->spaces.common));
		else if (change->mapping->executable)
			TRY(add_mapping(code, change));
	}
	TRY(add_copies(code, &next_copy, UNKNOWN_TIME));
	finish_spaces(code);
	return NULL;
}
