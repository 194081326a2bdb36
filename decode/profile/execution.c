/* Counts blocks and the branches between them, and then sorts the counts out by image. */
#include "decode/profile/execution.h"

#include <zlib.h>

#include "common/map.h"
#include "decode/image/files/paths.h"

/* Where a thread's flow stood after its last item. */
struct trail {
	bool branched; /* it left `block` by a taken branch, whose target is yet to come */
	bool interrupted;
	uint32_t block;
	uint64_t resumes_at; /* if interrupted */
};

struct counter {
	const struct feed *feed;
	const struct block *blocks;
	struct code_tables tables;
	ARRAY(uint64_t) exits; /* by range.exit */
	struct map branches;   /* by the two blocks */
	ARRAY(struct trail) trails;
};

static void free_counter(struct counter *counter)
{
	array_free(&counter->exits);
	array_free(&counter->trails);
	map_free(&counter->branches);
}

static struct error *count_ranges(struct counter *counter, const struct item *item,
				  struct trail *trail)
{
	const struct range *ranges = item->ranges.items;
	uint64_t first = counter->tables.mappings[ranges->mapping]->start +
			 counter->blocks[range_block(*ranges)].offset;
	bool branched = trail->branched && (!trail->interrupted || trail->resumes_at == first);
	uint32_t from = trail->block;

	TRY_ALLOC(array_extend(&counter->exits, 2 * flow_block_count(counter->feed->flow)));
	for (size_t i = 0; i < item->ranges.count; i++) {
		counter->exits.items[ranges[i].exit]++;
		if (branched) {
			struct map_entry *branch =
				map_add(&counter->branches, map_key(from, range_block(ranges[i])));

			TRY_ALLOC(branch);
			branch->value++;
		}
		branched = range_taken(ranges[i]);
		from = range_block(ranges[i]);
	}
	*trail = (struct trail){ .branched = branched, .block = from };
	return NULL;
}

static struct error *count_item(struct counter *counter, const struct item *item)
{
	TRY_ALLOC(array_extend(&counter->trails, (size_t)item->thread->index + 1));

	struct trail *trail = &counter->trails.items[item->thread->index];

	if (item->kind == ITEM_RANGES && item->selected)
		return count_ranges(counter, item, trail);
	if (item->kind == ITEM_EXCEPTION && !trail->interrupted) {
		trail->interrupted = true;
		trail->resumes_at = item->exception.address;
	}
	if (item->kind == ITEM_RANGES || item->kind == ITEM_GAP ||
	    (item->kind == ITEM_TRACE_ON && !trail->interrupted))
		trail->branched = false;
	return NULL;
}

/* Without its counts. */
static struct executed_range range_of(const struct counter *counter, uint32_t index)
{
	const struct block *block = &counter->blocks[index];
	uint64_t start = counter->tables.regions[block->region]->file_address + block->offset;

	return (struct executed_range){
		.start = start,
		.last = start + block->size - block->last_size,
		.end = start + block->size,
		.conditional = block->conditional,
	};
}

static struct execution *execution_of(const struct counter *counter, uint32_t block,
				      struct executions *by_image)
{
	return &by_image->items[counter->tables.regions[counter->blocks[block].region]
					->image->index];
}

static struct error *share_out(const struct counter *counter, struct executions *by_image)
{
	TRY_ALLOC(array_extend(by_image, counter->tables.image_count));
	for (size_t i = 0; i < counter->tables.image_count; i++)
		by_image->items[i].image = counter->tables.images[i];
	for (uint32_t block = 0; block < counter->exits.count / 2; block++) {
		const uint64_t *exits = &counter->exits.items[2 * (size_t)block];

		if (!exits[0] && !exits[1])
			continue;

		struct execution *execution = execution_of(counter, block, by_image);
		struct executed_range range = range_of(counter, block);

		range.count = exits[0] + exits[1];
		range.taken = exits[1];
		TRY_ALLOC(array_push(&execution->ranges, range));
		execution->instructions += range.count * counter->blocks[block].insns;
	}
	map_for_each (entry, &counter->branches) {
		uint32_t from = entry->key >> 32, to = (uint32_t)entry->key;
		uint8_t ending = counter->blocks[from].ending;
		struct execution *execution = execution_of(counter, from, by_image);
		struct executed_branch branch = {
			range_of(counter, from).last, range_of(counter, to).start, entry->value,
			ending == ENDING_CALL || ending == ENDING_INDIRECT_CALL,
			ending == ENDING_INDIRECT_CALL || ending == ENDING_INDIRECT_JUMP
		};

		if (execution == execution_of(counter, to, by_image))
			TRY_ALLOC(array_push(&execution->branches, branch));
	}
	return NULL;
}

static int compare_ranges(const void *first, const void *second)
{
	const struct executed_range *a = first, *b = second;

	return COMPARE(a->start, b->start) ?: COMPARE(a->end, b->end);
}

static int compare_branches(const void *first, const void *second)
{
	const struct executed_branch *a = first, *b = second;

	return COMPARE(a->from, b->from) ?: COMPARE(a->to, b->to);
}

static int most_first(const void *first, const void *second)
{
	const struct execution *a = first, *b = second;

	return COMPARE(b->instructions, a->instructions)
		       ?: COMPARE(a->image->index, b->image->index);
}

/* Several blocks end in one branch, and several regions may hold one block. */
static void sort_and_join(struct execution *execution)
{
	struct executed_range *ranges = execution->ranges.items;
	struct executed_branch *branches = execution->branches.items;
	size_t kept = 0;

	array_sort(&execution->ranges, compare_ranges);
	array_for_each (range, &execution->ranges) {
		if (kept && compare_ranges(&ranges[kept - 1], range) == 0) {
			ranges[kept - 1].count += range->count;
			ranges[kept - 1].taken += range->taken;
		} else {
			ranges[kept++] = *range;
		}
	}
	execution->ranges.count = kept;
	kept = 0;
	array_sort(&execution->branches, compare_branches);
	array_for_each (branch, &execution->branches) {
		if (kept && compare_branches(&branches[kept - 1], branch) == 0)
			branches[kept - 1].count += branch->count;
		else
			branches[kept++] = *branch;
	}
	execution->branches.count = kept;
}

static bool is_named(const struct image *image, const char *name)
{
	return strcmp(image->name, name) == 0 || strcmp(path_base(image->name), name) == 0 ||
	       strcmp(image->found_at, name) == 0;
}

static void free_execution(struct execution *execution)
{
	array_free(&execution->ranges);
	array_free(&execution->branches);
}

/* Moves the counts of `more` to the execution of the same binary. */
static struct error *add_execution(struct executions *executions, struct execution *more)
{
	array_for_each (known, executions) {
		if (known->image != more->image || known->checksum != more->checksum)
			continue;
		array_for_each (range, &more->ranges)
			TRY_ALLOC(array_push(&known->ranges, *range));
		array_for_each (branch, &more->branches)
			TRY_ALLOC(array_push(&known->branches, *branch));
		known->instructions += more->instructions;
		if (more->has_lines >= known->has_lines && more->is_elf >= known->is_elf) {
			known->is_elf = more->is_elf;
			known->has_lines = more->has_lines;
			known->input = more->input;
			known->index = more->index;
		}
		sort_and_join(known);
		return NULL;
	}
	sort_and_join(more);
	TRY_ALLOC(array_push(executions, *more));
	*more = (struct execution){ 0 };
	return NULL;
}

static struct error *describe(const struct series *series, struct execution *execution)
{
	struct code *code = series->feed->code;
	const struct image_file file = image_file(code, execution->image);

	execution->is_elf = file.size;
	execution->has_lines = image_has_lines(code, execution->image);
	execution->input = series->at;
	execution->index = execution->image->index;
	if (series->pool && file.size && !execution->image->build_id.size)
		execution->checksum = crc32_z(0, file.bytes, file.size);
	return pool_image(series->pool, &execution->image);
}

/* Unless one is known, `*busiest` becomes the name of the input's busiest image. */
static struct error *add_input(const struct series *series, const char *binary,
			       struct executions *executions, const char **busiest)
{
	const struct feed *feed = series->feed;
	CLEANUP(free_counter)
	struct counter counter = { .feed = feed,
				   .blocks = flow_blocks(feed->flow),
				   .tables = code_tables(feed->code) };
	AUTO_EXECUTIONS struct executions by_image = { 0 };

	for (;;) {
		const struct item *item;

		TRY(feed_next(feed, &item));
		if (!item)
			break;
		TRY(count_item(&counter, item));
	}
	TRY(share_out(&counter, &by_image));
	array_sort(&by_image, most_first);
	array_for_each (execution, &by_image) {
		if (!execution->instructions)
			break;
		*busiest = *busiest ?: execution->image->name;
		if (binary && !is_named(execution->image, binary))
			continue;
		TRY(describe(series, execution));
		TRY(add_execution(executions, execution));
	}
	return pool_text(series->pool, busiest);
}

struct error *executions_count(struct series *series, const char *binary,
			       struct executions *executions)
{
	const char *busiest = NULL;

	do {
		TRY(add_input(series, binary, executions, &busiest));
		TRY(series->next(series));
	} while (!series->is_over);
	array_sort(executions, most_first);
	if (executions->count || !busiest)
		return NULL;
	return error_hint(error_new("no code of a binary named %s was decoded", binary),
			  "cstrace info lists the binaries; the busiest is %s", busiest);
}

struct error *execution_load(struct series *series, struct execution *execution)
{
	if (!series->pool)
		return NULL;
	TRY(series->revisit(series, execution->input));
	const struct code_tables tables = code_tables(series->feed->code);

	if (execution->index >= tables.image_count ||
	    !build_id_equal(&tables.images[execution->index]->build_id,
			    &execution->image->build_id))
		return error_new("%s changed while it was read", series->feed->recording->path);
	execution->image = tables.images[execution->index];
	return image_load(series->feed->code, tables.images[execution->index]);
}

void executions_free(struct executions *executions)
{
	array_for_each (execution, executions)
		free_execution(execution);
	array_free(executions);
}
