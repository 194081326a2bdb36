/* Reads what build.h describes. */
#include "decode/position/index.h"

#include "common/partition.h"
#include "decode/position/build.h"

#define LEAST_TRACE MIB

bool index_is_worthwhile(const struct feed *feed, const struct index_options *options)
{
	AUTO_PACKER struct packer key = { 0 };

	return feed->recording->trace_bytes >= LEAST_TRACE &&
	       key_of_input(feed->recording, feed->code, options, &key);
}

static struct reader read_sized(struct reader *in)
{
	return read_part(in, read_u64(in));
}

static struct error *read_checkpoint(struct index *index, struct reader *in, struct time_span reach)
{
	struct checkpoint checkpoint = { .reach = reach };

	checkpoint.progress = read_u64(in);
	checkpoint.steps = read_u64(in);
	checkpoint.flow = read_sized(in);
	checkpoint.walk = read_sized(in);
	for (uint64_t count = read_u64(in); count; count--) {
		struct thread_mark mark = { .checkpoint = index->checkpoints.count };
		size_t thread = read_u64(in);

		ARCHIVE((struct archive){ .in = in }, mark.milestone);
		mark.state = read_sized(in).next;
		TRY_ALLOC(array_extend(&index->threads, thread + 1) &&
			  array_push(&index->threads.items[thread], mark));
	}
	TRY_ALLOC(array_push(&index->checkpoints, checkpoint));
	return NULL;
}

/* It changes nothing unless the code is the same. */
static struct error *read_index(struct index *index, struct code *code, bool inlines, bool *is_same)
{
	struct reader tables = index->file.content;
	struct reader ending = reader_of(tables.end - sizeof(uint64_t), sizeof(uint64_t), "", 0);
	struct reader checkpoints = read_part(&tables, read_u64(&ending));
	const struct archive archive = { .in = &tables };
	AUTO_ARRAY ARRAY(struct time_span) reaches = { 0 };
	struct account account = { 0 };

	TRY_ALLOC(ARCHIVE_ARRAY(archive, &reaches));
	TRY(archive_code(code, inlines, archive, is_same));
	if (!*is_same)
		return NULL;
	index->account = tables;
	TRY(archive_account(&account, archive));
	array_free(&account.gap_sums);
	TRY(flow_archive_tables(index->flow, archive));
	if (index->walk)
		TRY(walk_archive_tables(index->walk, archive));
	array_for_each (reach, &reaches)
		TRY(read_checkpoint(index, &checkpoints, *reach));
	return reader_check(&checkpoints, "a checkpoint");
}

struct error *index_open(struct index *index, const struct feed *feed, struct walk *walk,
			 const struct index_options *options)
{
	*index = (struct index){ .flow = feed->flow, .walk = walk };
	bool is_kept = feed->recording->trace_bytes >= LEAST_TRACE &&
		       key_of_input(feed->recording, feed->code, options, &index->key);
	bool is_same = false;

	if (is_kept && cache_find(&index->key, &index->file))
		TRY(read_index(index, feed->code, options->inlines, &is_same));
	if (is_same)
		return NULL;
	cache_close(&index->file);
	TRY(cache_begin(is_kept ? &index->key : NULL, &index->file));
	TRY(index_build(feed->recording, feed->code, options, &index->file));
	TRY(read_index(index, feed->code, options->inlines, &is_same));
	return is_same ? NULL
		       : error_new("a binary changed while %s was read", feed->recording->path);
}

size_t index_marks_by(const struct index *index, size_t thread, size_t checkpoint)
{
	const struct thread_marks *marks = &index->threads.items[thread];

	return PARTITION_POINT(i, marks->count, marks->items[i].checkpoint <= checkpoint);
}

static struct error *seek_thread(const struct index *index, size_t thread, size_t checkpoint)
{
	size_t count = index_marks_by(index, thread, checkpoint);

	if (!count)
		return walk_forget_thread(index->walk, thread);
	const struct thread_mark *mark = &index->threads.items[thread].items[count - 1];
	struct reader state = reader_of(mark->state, index->file.content.end - mark->state, "", 0);

	if (mark->milestone.counts.changes == walk_milestone(index->walk, thread).counts.changes)
		return NULL;
	return walk_archive_thread(index->walk, (struct archive){ .in = &state }, thread);
}

struct error *index_seek(const struct index *index, size_t checkpoint)
{
	struct checkpoint kept = index->checkpoints.items[checkpoint];

	if (index->walk)
		walk_abandon_batch(index->walk);
	TRY(flow_archive_position(index->flow, (struct archive){ .in = &kept.flow }));
	if (!index->walk)
		return NULL;
	TRY(walk_archive_position(index->walk, (struct archive){ .in = &kept.walk }));
	for (size_t thread = 0; thread < index->threads.count; thread++)
		TRY(seek_thread(index, thread, checkpoint));
	return NULL;
}

struct error *index_fill_account(const struct index *index, struct account *account)
{
	struct reader kept = index->account;

	return archive_account(account, (struct archive){ .in = &kept });
}

void index_close(struct index *index)
{
	array_for_each (marks, &index->threads)
		array_free(marks);
	array_free(&index->threads);
	array_free(&index->checkpoints);
	cache_close(&index->file);
	packer_free(&index->key);
}
