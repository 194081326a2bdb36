/* Pairs the files of two profiles, and then their functions or their stacks. */
#include "decode/profile/difference.h"

struct file {
	const struct image *image;
	const char *path;          /* that it goes by in the result */
	ARRAY(const char *) names; /* of its functions that have symbols, sorted */
	bool has_nameless, is_paired;
};

struct files {
	ARRAY(struct file);
};

struct comparison {
	struct files files[SIDE_COUNT];
};

static void free_comparison(struct comparison *comparison)
{
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		array_for_each (file, &comparison->files[side])
			array_free(&file->names);
		array_free(&comparison->files[side]);
	}
}

static struct file *file_at(const struct files *files, const char *path)
{
	array_for_each (file, files)
		if (strcmp(file->image->name, path) == 0)
			return file;
	return NULL;
}

static int by_text(const void *one, const void *other)
{
	return strcmp(*(const char *const *)one, *(const char *const *)other);
}

static struct error *list_files(const struct function_profile *profile, struct files *files)
{
	array_for_each (sums, &profile->functions) {
		const struct function *function = sums->function;

		if (!function->image)
			continue;
		struct file *file = file_at(files, function->image->name);

		if (!file) {
			TRY_ALLOC(
				array_push(files, (struct file){ function->image,
								 .path = function->image->name }));
			file = array_last(files);
		}
		if (function->kind == FUNCTION_NAMED)
			TRY_ALLOC(array_push(&file->names, function->name));
		else
			file->has_nameless = true;
	}
	array_for_each (file, files)
		array_sort(&file->names, by_text);
	return NULL;
}

static bool share_path(const struct file *a, const struct file *b)
{
	return strcmp(a->image->name, b->image->name) == 0;
}

static bool share_base_name(const struct file *a, const struct file *b)
{
	return strcmp(basename(a->image->name), basename(b->image->name)) == 0;
}

static bool share_most_functions(const struct file *a, const struct file *b)
{
	size_t shared = 0;

	array_for_each (name, &a->names)
		shared += b->names.count &&
			  bsearch(name, b->names.items, b->names.count, sizeof *name, by_text);
	return 2 * shared > MAX(a->names.count, b->names.count);
}

static struct error *pair(struct file *before, struct file *after, struct notes *notes)
{
	const struct build_id *old = &before->image->build_id, *new = &after->image->build_id;

	before->is_paired = after->is_paired = true;
	before->path = after->path;
	if (!share_path(before, after))
		TRY(notes_add(notes, "%s is compared with %s", before->image->name, after->path));
	if (before->has_nameless && after->has_nameless && !build_id_equal(old, new) &&
	    (old->size || new->size))
		TRY(notes_add(
			notes,
			"%s was rebuilt: its functions without symbols go by their offsets, which may not match",
			after->path));
	return NULL;
}

static struct error *pair_files(struct comparison *comparison, struct notes *notes)
{
	static bool (*const tests[])(const struct file *,
				     const struct file *) = { share_path, share_base_name,
							      share_most_functions };

	for (size_t i = 0; i < COUNT_OF(tests); i++)
		array_for_each (before, &comparison->files[BEFORE])
			array_for_each (after, &comparison->files[AFTER])
				if (!before->is_paired && !after->is_paired &&
				    tests[i](before, after))
					TRY(pair(before, after, notes));
	return NULL;
}

static int by_name(const void *one, const void *other)
{
	const struct function_change *a = one, *b = other;

	return strcmp(a->name, b->name) ?: strcmp(a->file ?: "", b->file ?: "");
}

static int by_change(const void *one, const void *other)
{
	const struct function_sums *a = ((const struct function_change *)one)->sums;
	const struct function_sums *b = ((const struct function_change *)other)->sums;

	return COMPARE(distance(b[BEFORE].self, b[AFTER].self), distance(a[BEFORE].self, a[AFTER].self))
		       ?: COMPARE(distance(b[BEFORE].total, b[AFTER].total), distance(a[BEFORE].total, a[AFTER].total))
		       ?: by_name(one, other);
}

static void add_sums(struct function_sums *sums, const struct function_sums *more)
{
	sums->function = sums->function ?: more->function;
	sums->self += more->self;
	sums->total += more->total;
	sums->self_time += more->self_time;
	sums->time += more->time;
	sums->calls += more->calls;
}

struct error *compare_profiles(const struct function_profile profiles[SIDE_COUNT],
			       struct difference *difference, struct notes *notes)
{
	CLEANUP(free_comparison) struct comparison comparison = { 0 };
	size_t kept = 0;

	for (enum side side = 0; side < SIDE_COUNT; side++)
		TRY(list_files(&profiles[side], &comparison.files[side]));
	TRY(pair_files(&comparison, notes));
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		difference->instructions[side] = profiles[side].instructions;
		difference->time[side] = profiles[side].time;
		array_for_each (sums, &profiles[side].functions) {
			const struct image *image = sums->function->image;
			const struct file *file =
				image ? file_at(&comparison.files[side], image->name) : NULL;
			struct function_change row = { sums->function->name,
						       .file = file ? file->path : NULL };

			row.sums[side] = *sums;
			TRY_ALLOC(array_push(&difference->functions, row));
		}
	}
	array_sort(&difference->functions, by_name);
	array_for_each (row, &difference->functions) {
		struct function_change *last = kept ? &difference->functions.items[kept - 1] : NULL;

		if (last && by_name(last, row) == 0) {
			add_sums(&last->sums[BEFORE], &row->sums[BEFORE]);
			add_sums(&last->sums[AFTER], &row->sums[AFTER]);
		} else {
			difference->functions.items[kept++] = *row;
		}
	}
	difference->functions.count = kept;
	array_sort(&difference->functions, by_change);
	return NULL;
}

/* In the tree of both sides, a node's `calls` is its own weight before, and its `time` that after.
 */
static struct error *plant_side(const struct weighted_stacks *stacks, enum side side,
				struct call_tree *tree)
{
	uint32_t node = NO_STACK, depth = 0;

	array_for_each (frame, &stacks->frames) {
		for (; depth && depth >= frame->depth; depth--)
			node = tree->nodes.items[node].parent;
		if (!frame->depth)
			continue;
		TRY(call_tree_child(tree, node, frame->function, &node));
		depth++;
		*(side == BEFORE ? &tree->nodes.items[node].calls
				 : &tree->nodes.items[node].time) += frame->self;
	}
	return NULL;
}

/* A flattened frame has its `time` as a total, but its `calls` as its own. */
static struct error *total_changes(struct stack_difference *difference)
{
	const struct weighted_stacks *stacks = &difference->stacks;
	AUTO_FREE uint64_t *below = calloc(stacks->frames.count + 1, sizeof *below); /* by depth */

	TRY_ALLOC(below && array_extend(&difference->changes, stacks->frames.count));
	for (size_t i = stacks->frames.count; i-- > 0;) {
		const struct weighted_frame *frame = &stacks->frames.items[i];
		uint64_t before = frame->calls + below[frame->depth + 1];

		below[frame->depth + 1] = 0;
		below[frame->depth] += before;
		difference->changes.items[i] = (struct frame_change){ { before, frame->time } };
	}
	return NULL;
}

struct error *compare_stacks(const struct weighted_stacks sides[SIDE_COUNT],
			     struct stack_difference *difference)
{
	CLEANUP(call_tree_free) struct call_tree both = { 0 };
	CLEANUP(stack_merger_free) struct stack_merger merger = { .source = &both };

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		TRY(plant_side(&sides[side], side, &both));
		difference->all.total[side] = sides[side].total;
	}
	for (uint32_t node = NO_STACK + 1; node < both.nodes.count; node++)
		TRY(stack_merge_sums(&merger, node, &both.nodes.items[node]));
	array_for_each (node, &merger.merged.nodes)
		node->instructions = MAX(node->calls, node->time);
	TRY(flatten_tree(&merger.merged, ORDER_BY_NAME, &difference->stacks));
	return total_changes(difference);
}
