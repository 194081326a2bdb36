/* Counts by function and block during the walk, and only then looks up the lines. */
#include "decode/profile/call_graph.h"

#include "decode/stack/block_table.h"

#define NO_BLOCK UINT32_MAX

/* The runs of a block in a function; or, with a `callee`, the calls that the block ends in. */
struct tally {
	const struct function *function, *callee;
	uint32_t block;
	uint64_t count, instructions;
};

struct open_frame {
	const struct function *function;
	uint32_t last_block; /* that it ran, or NO_BLOCK */
	size_t call;         /* the tally of its entry, plus one; 0 if it has no caller */
};

struct open_frames {
	ARRAY(struct open_frame);
};

struct counter {
	const struct series *series;
	struct call_graph *graph;
	ARRAY(struct tally) tallies;
	struct map by_hash;                /* the index of a tally, plus one */
	ARRAY(size_t) recent;              /* the same by block, as most run in one function only */
	ARRAY(struct open_frames) threads; /* by index */
};

static void free_counter(struct counter *counter)
{
	array_for_each (frames, &counter->threads)
		array_free(frames);
	array_free(&counter->threads);
	array_free(&counter->recent);
	array_free(&counter->tallies);
	map_free(&counter->by_hash);
}

static struct error *find_tally(struct counter *counter, struct tally wanted, size_t *number)
{
	uint64_t hash = map_key(wanted.function->index, wanted.block) * 1000003 +
			(wanted.callee ? wanted.callee->index + 1 : 0);

	for (;; hash++) {
		struct map_entry *entry = map_add(&counter->by_hash, hash);

		TRY_ALLOC(entry && (entry->value || array_push(&counter->tallies, wanted)));
		*number = entry->value = entry->value ?: counter->tallies.count;
		const struct tally *known = &counter->tallies.items[*number - 1];

		if (known->function == wanted.function && known->callee == wanted.callee &&
		    known->block == wanted.block)
			return NULL;
	}
}

static struct error *count_ranges(struct counter *counter, struct open_frame *frame,
				  const struct item *item)
{
	TRY_ALLOC(array_extend(&counter->recent, flow_block_count(counter->series->feed->flow)));
	for (size_t i = 0; i < item->ranges.count; i++) {
		frame->last_block = range_block(item->ranges.items[i]);
		size_t *recent = &counter->recent.items[frame->last_block];

		if (!*recent || counter->tallies.items[*recent - 1].function != frame->function)
			TRY(find_tally(
				counter,
				(struct tally){ frame->function, .block = frame->last_block },
				recent));
		counter->tallies.items[*recent - 1].count++;
	}
	return NULL;
}

/* A tail call's target takes its caller's frame, and so counts as called from the same line. */
static struct error *count_entry(struct counter *counter, struct open_frames *frames,
				 const struct walk_event *entry)
{
	struct open_frame frame = { entry->frame.function, .last_block = NO_BLOCK };
	bool is_seen = entry->frame.passage != PASSAGE_UNSEEN;

	if (frames->count) {
		const struct open_frame *caller = array_last(frames);

		TRY(find_tally(counter,
			       (struct tally){ caller->function, frame.function,
					       .block = is_seen ? caller->last_block : NO_BLOCK },
			       &frame.call));
		counter->tallies.items[frame.call - 1].count += is_seen;
	}
	TRY_ALLOC(array_push(frames, frame));
	return NULL;
}

static struct error *count_event(struct counter *counter, const struct walk_event *event)
{
	TRY_ALLOC(array_extend(&counter->threads, (size_t)event->thread->index + 1));
	struct open_frames *frames = &counter->threads.items[event->thread->index];

	if (event->kind == WALK_ENTER)
		return count_entry(counter, frames, event);
	if (!frames->count)
		return NULL;
	if (event->kind == WALK_RANGES)
		return count_ranges(counter, array_last(frames), &event->item);
	size_t call = frames->items[--frames->count].call;

	if (call)
		counter->tallies.items[call - 1].instructions += event->frame.instructions;
	return NULL;
}

struct error *function_start_line(struct code *code, const struct function *function,
				  struct source_line *start)
{
	struct source_place place;

	*start = (struct source_line){ 0 };
	if (!function->image || function->address == UINT64_MAX)
		return NULL;
	TRY(image_source_at(code, function->image, function->address, &place));
	if (place.at.file)
		*start = place.inline_count ? place.inlined[0].called_from : place.at;
	return NULL;
}

static struct error *describe(const struct counter *counter, const struct function *function,
			      struct graph_function *described)
{
	struct pool *texts = &counter->graph->texts;

	TRY(function_start_line(counter->series->feed->code, function, &described->start));
	TRY(pool_function(counter->series->pool, &function));
	described->name = function->name;
	described->binary = function->image ? function->image->name : NULL;
	TRY(pool_text(texts, &described->name));
	TRY(pool_text(texts, &described->binary));
	return pool_text(texts, &described->start.file);
}

static int compare_texts(const char *a, const char *b)
{
	return a == b ? 0 : a && b ? strcmp(a, b) : a ? 1 : -1;
}

static int compare_lines(struct source_line a, struct source_line b)
{
	return compare_texts(a.file, b.file) ?: COMPARE(a.line, b.line);
}

static int compare_functions(const struct graph_function *a, const struct graph_function *b)
{
	return compare_texts(a->binary, b->binary) ?: compare_texts(a->name, b->name) ?: compare_lines(a->start, b->start);
}

static int compare_rows(const void *one, const void *other)
{
	const struct graph_row *a = one, *b = other;

	return compare_functions(&a->function, &b->function) ?: compare_lines(a->line, b->line) ?: compare_functions(&a->callee, &b->callee);
}

/* Adds `row` to the last of the first `*count` rows, or else puts it after them. */
static void join_row(struct graph_row *rows, size_t *count, struct graph_row row)
{
	if (*count && compare_rows(&rows[*count - 1], &row) == 0) {
		rows[*count - 1].calls += row.calls;
		rows[*count - 1].instructions += row.instructions;
	} else {
		rows[(*count)++] = row;
	}
}

static struct error *add_row(struct call_graph *graph, struct graph_row row)
{
	TRY_ALLOC(array_reserve(&graph->rows, graph->rows.count + 1));
	TRY(pool_text(&graph->texts, &row.line.file));
	join_row(graph->rows.items, &graph->rows.count, row);
	return NULL;
}

/* A block may run on into the next function, while its stack is that of its start. */
static struct error *place_row(const struct counter *counter, const struct function *function,
			       const struct image *image, uint64_t address, struct graph_row *row)
{
	struct code *code = counter->series->feed->code;
	struct function next = { .kind = FUNCTION_NAMED, .image = image };
	struct source_place place;
	uint64_t until;

	TRY(image_source_at(code, image, address, &place));
	row->line = place.at.file ? place.at : (struct source_line){ 0 };
	TRY(image_symbol_at(code, image, address, &next.symbol, &until));
	if (row->callee.name || !next.symbol || next.symbol == function->symbol)
		return NULL;
	next.name = next.symbol->name;
	next.address = next.symbol->start;
	return describe(counter, &next, &row->function);
}

static struct error *add_tally(const struct counter *counter, const struct tally *tally)
{
	const struct feed *feed = counter->series->feed;
	struct graph_row row = { .instructions = tally->count };

	TRY(describe(counter, tally->function, &row.function));
	if (tally->callee) {
		TRY(describe(counter, tally->callee, &row.callee));
		row.calls = tally->count;
		row.instructions = tally->instructions;
	}
	if (tally->block == NO_BLOCK)
		return add_row(counter->graph, row);
	const struct block *block = &flow_blocks(feed->flow)[tally->block];
	const struct region *region = code_tables(feed->code).regions[block->region];
	uint64_t end = (uint64_t)block->offset + block->size;

	for (uint64_t offset = tally->callee ? end - block->last_size : block->offset; offset < end;
	     offset += block_instruction_size(region, block, offset)) {
		TRY(place_row(counter, tally->function, region->image,
			      region->file_address + offset, &row));
		TRY(add_row(counter->graph, row));
	}
	return NULL;
}

static struct error *add_input(const struct series *series, struct call_graph *graph)
{
	CLEANUP(free_counter) struct counter counter = { series, .graph = graph };
	const struct walk_event *event;
	size_t kept = 0;

	do {
		TRY(walk_next(series->walk, &event));
		if (event)
			TRY(count_event(&counter, event));
	} while (event);
	array_for_each (tally, &counter.tallies)
		TRY(add_tally(&counter, tally));
	array_sort(&graph->rows, compare_rows);
	array_for_each (row, &graph->rows)
		join_row(graph->rows.items, &kept, *row);
	graph->rows.count = kept;
	return NULL;
}

struct error *build_call_graph(struct series *series, struct call_graph *graph)
{
	do {
		TRY(add_input(series, graph));
		TRY(series->next(series));
	} while (!series->is_over);
	return NULL;
}

void call_graph_free(struct call_graph *graph)
{
	array_free(&graph->rows);
	pool_free(&graph->texts);
}
