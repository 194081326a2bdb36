/* A binary heap of the sources, by their next entries. */
#include "decode/flow/merge.h"

struct lane {
	uint32_t source;
	struct piece *piece;
	size_t next;   /* entry */
	uint64_t time; /* of the source's last timestamp in this segment */
	uint64_t key;
	bool starts_stretch;
	struct entry truncation; /* stands after a piece's entries */
	bool is_truncated;
};

static const struct chunk *chunk_of(const struct merge *merge, const struct lane *lane)
{
	return &merge->decoding->recording->chunks.items[lane->piece->chunk];
}

static struct entry *head(struct lane *lane)
{
	return lane->next < lane->piece->entries.count ? &lane->piece->entries.items[lane->next]
						       : &lane->truncation;
}

/* The kernel flagged the chunk, and its start is whole: so it is the end that is missing. */
static void note_truncation(const struct merge *merge, struct lane *lane)
{
	const struct piece *piece = lane->piece;

	if (piece->first)
		lane->is_truncated = chunk_of(merge, lane)->truncated && !piece->mid_stream;
	if (!lane->is_truncated || !piece->last)
		return;
	const struct entry *last = piece->entries.count ? array_last(&piece->entries) : NULL;

	lane->truncation = (struct entry){
		.item = { .kind = ITEM_GAP,
			  .thread = last ? last->item.thread : NULL,
			  .time = UNKNOWN_TIME,
			  .gap = { .address = UNKNOWN_ADDRESS, .duration = UNKNOWN_TIME } },
		.position = array_last(&piece->marks)->position,
		.thread_id = last ? last->thread_id : UNKNOWN_ID,
		.trouble = TROUBLE_TRUNCATED,
	};
}

static size_t entry_count(const struct lane *lane)
{
	return lane->piece->entries.count + (lane->is_truncated && lane->piece->last);
}

static struct error *take_piece(struct merge *merge, struct lane *lane)
{
	TRY(pipeline_next(merge->pipeline, lane->source, &lane->piece));
	const struct piece *piece = lane->piece;

	lane->next = 0;
	if (!piece)
		return NULL;
	*(piece->by_fast_path ? &merge->account->fast_bytes : &merge->account->opencsd_bytes) +=
		piece->bytes.count;
	merge->quirks |= piece->quirks;
	if (piece->first)
		lane->time = UNKNOWN_TIME;
	note_truncation(merge, lane);
	return NULL;
}

static void date_head(const struct merge *merge, struct lane *lane)
{
	const struct decoding *decoding = merge->decoding;
	struct entry *entry = head(lane);
	struct item *item = &entry->item;

	lane->starts_stretch = entry->starts_stretch;
	if (decoding->clock.method == CLOCK_METHOD_NONE) {
		lane->key = entry->position;
		return;
	}
	if (item->time == UNKNOWN_TIME) /* before its piece's first timestamp */
		item->time = lane->time == UNKNOWN_TIME ? item->end_time : lane->time;
	if (item->end_time == UNKNOWN_TIME || item->end_time < item->time)
		item->end_time = item->time;
	lane->time = item->end_time;
	if (item->time != UNKNOWN_TIME)
		lane->key = item->time;
	if (!decoding_has_times(decoding))
		return;
	const struct chunk *chunk = chunk_of(merge, lane);

	if (item->time == UNKNOWN_TIME)
		lane->key = MAX(lane->key, chunk->start);
	/* One corrupt timestamp must not hold the rest of its source back to the very end. */
	if (lane->key > chunk->end &&
	    lane->key - chunk->end > decoding->clock.error + NS_PER_SECOND)
		lane->key = chunk->end;
}

/* Makes the lane's next entry ready. Its piece is NULL if there is none. */
static struct error *fill(struct merge *merge, struct lane *lane)
{
	while (!lane->piece || lane->next == entry_count(lane)) {
		TRY(take_piece(merge, lane));
		if (!lane->piece)
			return NULL;
	}
	date_head(merge, lane);
	return NULL;
}

/* A thread can leave one CPU and start on another within one tick: the start goes last. */
static bool is_before(const struct lane *a, const struct lane *b)
{
	if (a->key != b->key)
		return a->key < b->key;
	if (a->starts_stretch != b->starts_stretch)
		return b->starts_stretch;
	return a->source < b->source;
}

static void sift_down(struct merge *merge, size_t at)
{
	struct lane **heap = merge->heap.items, *lane = heap[at];

	for (size_t child; (child = 2 * at + 1) < merge->heap.count; at = child) {
		child += child + 1 < merge->heap.count && is_before(heap[child + 1], heap[child]);
		if (!is_before(heap[child], lane))
			break;
		heap[at] = heap[child];
	}
	heap[at] = lane;
}

static struct error *start(struct merge *merge)
{
	size_t count = merge->decoding->recording->sources.count;

	TRY_ALLOC(merge->lanes = calloc(count + 1, sizeof *merge->lanes));
	for (struct lane *lane = merge->lanes; lane < merge->lanes + count; lane++) {
		lane->source = lane - merge->lanes;
		TRY(fill(merge, lane));
		if (lane->piece)
			TRY_ALLOC(array_push(&merge->heap, lane));
	}
	for (size_t at = merge->heap.count / 2; at--;)
		sift_down(merge, at);
	return NULL;
}

static struct error *advance(struct merge *merge)
{
	struct lane *lane = merge->heap.items[0];
	bool started = lane->starts_stretch;
	uint64_t key = lane->key;

	lane->next++;
	TRY(fill(merge, lane));
	if (!lane->piece)
		merge->heap.items[0] = merge->heap.items[--merge->heap.count];
	else if (started && lane->key == key) /* all of a start that is in one tick stays last */
		lane->starts_stretch = true;
	if (merge->heap.count > 1)
		sift_down(merge, 0);
	return NULL;
}

struct error *merge_next(struct merge *merge, struct merged *merged)
{
	if (!merge->lanes)
		TRY(start(merge));
	else if (merge->has_given)
		TRY(advance(merge));
	merge->has_given = merge->heap.count > 0;
	*merged = (struct merged){ .time = UNKNOWN_TIME };
	if (!merge->has_given)
		return NULL;
	struct lane *lane = merge->heap.items[0];
	struct entry *entry = head(lane);
	const struct source *source = &merge->decoding->recording->sources.items[lane->source];

	entry->item.source = (int)lane->source;
	entry->item.trace_id = source->trace_id;
	entry->item.cpu = source->cpu;
	if (entry->item.kind == ITEM_RANGES)
		entry->item.ranges.items = lane->piece->ranges.items + entry->first_range;
	if (!decoding_has_times(merge->decoding))
		entry->item.time = entry->item.end_time = UNKNOWN_TIME;
	merge->position = MAX(merge->position, entry->position);
	*merged = (struct merged){ entry, chunk_of(merge, lane), lane->key };
	return NULL;
}

void merge_free(struct merge *merge)
{
	free(merge->lanes);
	array_free(&merge->heap);
}
