/* A binary heap of the sources, by their next entries. */
#include "decode/flow/merge.h"

struct cursor {
	uint32_t source;
	struct piece *piece;
	size_t next;   /* entry */
	uint64_t time; /* of the source's last timestamp in this segment */
	uint64_t key;
	bool starts_burst;
	struct entry truncation; /* stands after a piece's entries */
	bool is_truncated;
	bool is_held; /* it has had no piece yet, and `key` is the earliest that it can start */
};

static const struct chunk *chunk_of(const struct merge *merge, const struct cursor *cursor)
{
	return &merge->decoding->recording->chunks.items[cursor->piece->chunk];
}

static struct entry *head(struct cursor *cursor)
{
	return cursor->next < cursor->piece->entries.count
		       ? &cursor->piece->entries.items[cursor->next]
		       : &cursor->truncation;
}

/* The kernel flagged the chunk, and its start is whole: so it is the end that is missing. */
static void note_truncation(const struct merge *merge, struct cursor *cursor)
{
	const struct piece *piece = cursor->piece;

	if (piece->first)
		cursor->is_truncated = chunk_of(merge, cursor)->truncated && !piece->mid_stream;
	if (!cursor->is_truncated || !piece->last)
		return;
	const struct entry *last = piece->entries.count ? array_last(&piece->entries) : NULL;

	cursor->truncation = (struct entry){
		.item = { .kind = ITEM_GAP,
			  .thread = last ? last->item.thread : NULL,
			  .time = UNKNOWN_TIME,
			  .gap = { .address = UNKNOWN_ADDRESS, .duration = UNKNOWN_TIME } },
		.position = array_last(&piece->marks)->position,
		.thread_id = last ? last->thread_id : UNKNOWN_ID,
		.trace_error = TRACE_ERROR_TRUNCATED,
	};
}

static size_t entry_count(const struct cursor *cursor)
{
	return cursor->piece->entries.count + (cursor->is_truncated && cursor->piece->last);
}

static struct error *take_piece(struct merge *merge, struct cursor *cursor)
{
	TRY(pipeline_next(merge->pipeline, cursor->source, &cursor->piece));
	const struct piece *piece = cursor->piece;

	cursor->next = 0;
	if (!piece)
		return NULL;
	*(piece->by_fast_path ? &merge->account->fast_bytes : &merge->account->opencsd_bytes) +=
		piece->bytes.count;
	merge->quirks |= piece->quirks;
	if (piece->first)
		cursor->time = UNKNOWN_TIME;
	note_truncation(merge, cursor);
	return NULL;
}

static inline void date_head(const struct merge *merge, struct cursor *cursor)
{
	const struct decoding *decoding = merge->decoding;
	struct entry *entry = head(cursor);
	struct item *item = &entry->item;

	cursor->starts_burst = entry->starts_burst;
	if (decoding->clock.method == CLOCK_METHOD_NONE) {
		cursor->key = entry->position;
		return;
	}
	if (item->time == UNKNOWN_TIME) /* before its piece's first timestamp */
		item->time = cursor->time == UNKNOWN_TIME ? item->end_time : cursor->time;
	if (item->end_time == UNKNOWN_TIME || item->end_time < item->time)
		item->end_time = item->time;
	cursor->time = item->end_time;
	if (item->time != UNKNOWN_TIME)
		cursor->key = item->time;
	if (!decoding_has_times(decoding))
		return;
	const struct chunk *chunk = chunk_of(merge, cursor);

	if (item->time == UNKNOWN_TIME)
		cursor->key = MAX(cursor->key, chunk->start);
	/* One corrupt timestamp must not hold the rest of its source back to the very end. */
	if (cursor->key > chunk->end &&
	    cursor->key - chunk->end > decoding->clock.error + NS_PER_SECOND)
		cursor->key = chunk->end;
}

/* Makes the cursor's next entry ready. Its piece is NULL if there is none. */
static struct error *fill(struct merge *merge, struct cursor *cursor)
{
	while (!cursor->piece || cursor->next == entry_count(cursor)) {
		TRY(take_piece(merge, cursor));
		if (!cursor->piece)
			return NULL;
	}
	date_head(merge, cursor);
	return NULL;
}

/* A thread can leave one CPU and start on another within one tick: the start goes last. */
static bool is_before(const struct cursor *a, const struct cursor *b)
{
	if (a->key != b->key)
		return a->key < b->key;
	if (a->starts_burst != b->starts_burst)
		return b->starts_burst;
	return a->source < b->source;
}

static void sift_down(struct merge *merge, size_t at)
{
	struct cursor **heap = merge->heap.items, *cursor = heap[at];

	for (size_t child; (child = 2 * at + 1) < merge->heap.count; at = child) {
		child += child + 1 < merge->heap.count && is_before(heap[child + 1], heap[child]);
		if (!is_before(heap[child], cursor))
			break;
		heap[at] = heap[child];
	}
	heap[at] = cursor;
}

static struct error *make_heap(struct merge *merge)
{
	for (size_t source = 0; source < merge->decoding->recording->sources.count; source++)
		if (merge->cursors[source].piece || merge->cursors[source].is_held)
			TRY_ALLOC(array_push(&merge->heap, &merge->cursors[source]));
	for (size_t at = merge->heap.count / 2; at--;)
		sift_down(merge, at);
	return NULL;
}

static struct error *make_cursors(struct merge *merge)
{
	size_t count = merge->decoding->recording->sources.count;

	TRY_ALLOC(merge->cursors = calloc(count + 1, sizeof *merge->cursors));
	for (size_t source = 0; source < count; source++)
		merge->cursors[source].source = source;
	return NULL;
}

/*
 * To find that a source is idle takes a pass over the whole trace. Without timestamps that need not
 * come first, since no entry is earlier than the place where it is stored.
 */
static struct error *start(struct merge *merge)
{
	const bool holds =
		merge->decoding->clock.method == CLOCK_METHOD_NONE && !merge->takes_pieces_early;

	TRY(make_cursors(merge));
	if (holds)
		pipeline_hold(merge->pipeline);
	for (size_t source = 0; source < merge->decoding->recording->sources.count; source++) {
		merge->cursors[source].is_held = holds;
		if (!holds)
			TRY(fill(merge, &merge->cursors[source]));
	}
	return make_heap(merge);
}

/* After the first cursor has moved. */
static void mend_heap(struct merge *merge)
{
	if (!merge->heap.items[0]->piece && !merge->heap.items[0]->is_held)
		merge->heap.items[0] = merge->heap.items[--merge->heap.count];
	if (merge->heap.count > 1)
		sift_down(merge, 0);
}

static struct error *advance(struct merge *merge)
{
	struct cursor *cursor = merge->heap.items[0];
	bool started = cursor->starts_burst;
	uint64_t key = cursor->key;

	cursor->next++;
	TRY(fill(merge, cursor));
	if (started && cursor->key == key) /* all of a start that is in one tick stays last */
		cursor->starts_burst = true;
	mend_heap(merge);
	return NULL;
}

static struct error *probe(struct merge *merge)
{
	struct cursor *cursor = merge->heap.items[0];
	const uint64_t key = cursor->key;

	TRY(pipeline_probe(merge->pipeline, cursor->source, &cursor->key));
	cursor->is_held = cursor->key > key;
	if (!cursor->is_held)
		TRY(fill(merge, cursor));
	mend_heap(merge);
	return NULL;
}

static inline void give_head(struct merge *merge, struct merged *merged)
{
	struct cursor *cursor = merge->heap.items[0];
	struct entry *entry = head(cursor);
	const struct source *source = &merge->decoding->recording->sources.items[cursor->source];

	entry->item.source = (int)cursor->source;
	entry->item.trace_id = source->trace_id;
	entry->item.cpu = source->cpu;
	if (entry->item.kind == ITEM_RANGES) {
		piece_place_batch(cursor->piece, entry, &entry->item);
		if (entry->digest)
			entry->item.ranges.digest =
				cursor->piece->digests.items + entry->digest - 1;
	}
	if (!decoding_has_times(merge->decoding))
		entry->item.time = entry->item.end_time = UNKNOWN_TIME;
	merge->position = MAX(merge->position, entry->position);
	*merged = (struct merged){ entry, chunk_of(merge, cursor), cursor->key };
}

struct error *merge_next(struct merge *merge, struct merged *merged)
{
	if (!merge->cursors)
		TRY(start(merge));
	else if (merge->has_given)
		TRY(advance(merge));
	while (merge->heap.count && unlikely(merge->heap.items[0]->is_held))
		TRY(probe(merge));
	merge->has_given = merge->heap.count > 0;
	*merged = (struct merged){ .time = UNKNOWN_TIME };
	if (merge->has_given)
		give_head(merge, merged);
	return NULL;
}

bool merge_run_on(struct merge *merge, uint64_t before, struct merged *merged)
{
	struct cursor *cursor = merge->heap.items[0];

	if (cursor->next + 1 >= cursor->piece->entries.count)
		return false;
	const struct entry *last = head(cursor), *next = last + 1;

	if (next->item.kind != ITEM_RANGES || next->item.thread != last->item.thread ||
	    next->item.time >= before || next->starts_burst)
		return false;
	cursor->next++;
	date_head(merge, cursor);
	give_head(merge, merged);
	return true;
}

bool merge_can_save(const struct merge *merge)
{
	array_for_each (cursor, &merge->heap)
		if ((*cursor)->piece->continues)
			return false;
	return true;
}

static struct error *archive_pieces(struct merge *merge, struct archive archive)
{
	size_t count = merge->decoding->recording->sources.count;
	AUTO_FREE struct piece_origin *origins = calloc(count + 1, sizeof *origins);

	TRY_ALLOC(origins);
	array_for_each (cursor, &merge->heap)
		origins[(*cursor)->source] = (struct piece_origin){ (*cursor)->piece->origin, true,
								    (*cursor)->piece->first };
	archive_bytes(archive, origins, count * sizeof *origins);
	if (archive.out)
		return NULL;
	TRY(make_cursors(merge));
	TRY(pipeline_seek(merge->pipeline, origins));
	for (size_t source = 0; source < count; source++)
		TRY(take_piece(merge, &merge->cursors[source]));
	return NULL;
}

static void archive_cursor(const struct merge *merge, struct archive archive, struct cursor *cursor)
{
	ARCHIVE(archive, cursor->next);
	ARCHIVE(archive, cursor->time);
	ARCHIVE(archive, cursor->key);
	ARCHIVE(archive, cursor->starts_burst);
	ARCHIVE(archive, cursor->is_truncated);
	if (archive.in)
		note_truncation(merge, cursor);
	ARCHIVE(archive, head(cursor)->item.time);
	ARCHIVE(archive, head(cursor)->item.end_time);
}

struct error *merge_archive(struct merge *merge, struct archive archive)
{
	if (archive.in)
		merge_free(merge);
	if (!archive_number(archive, merge->cursors != NULL))
		return archive.in ? pipeline_seek(merge->pipeline, NULL) : NULL;
	TRY(archive_pieces(merge, archive));
	for (size_t source = 0; source < merge->decoding->recording->sources.count; source++)
		/* NOLINTNEXTLINE(*.NullDereference): they were there, or have been made. */
		if (merge->cursors[source].piece)
			archive_cursor(merge, archive, &merge->cursors[source]);
	ARCHIVE(archive, merge->has_given);
	ARCHIVE(archive, merge->quirks);
	ARCHIVE(archive, merge->position);
	return archive.in ? make_heap(merge) : NULL;
}

void merge_free(struct merge *merge)
{
	free(TAKE(merge->cursors));
	array_free(&merge->heap);
}
