/* Saves a checkpoint every so often, and notes which times the stretch before it bears on. */
#include "decode/position/build.h"

#include "decode/walk/position.h"

/* Of trace between two checkpoints: at least this, and so many times the last one's size. */
#define LEAST_SPACING (128 * KIB)
#define SPACING_FACTOR 24

struct followed_thread {
	struct milestone last;
	size_t checkpoint;  /* at which that was saved */
	uint64_t base_time; /* its stack's base is no older than this */
};

struct builder {
	struct flow *flow;
	struct walk *walk;
	struct cache_file *file;
	struct packer out;
	ARRAY(struct time_span) reaches;       /* of the stretch before each checkpoint */
	ARRAY(struct followed_thread) threads; /* by index */
};

/* Returns where the size goes. */
static size_t begin_part(struct packer *out)
{
	pack_u64(out, 0);
	return out->size;
}

static void put_number(struct packer *out, size_t before, uint64_t number)
{
	if (!out->failed)
		memcpy(out->bytes + before - sizeof number, &number, sizeof number);
}

static void end_part(struct packer *out, size_t start)
{
	put_number(out, start, out->size - start);
}

/*
 * What a thread does at some time also shows in its item before and its item after. A caller that
 * comes to light renames all that ran above the unknown base.
 */
static void widen_for_change(struct builder *builder, struct followed_thread *thread,
			     const struct milestone *now, struct time_span reach)
{
	struct time_span *here = array_last(&builder->reaches);

	if (thread->last.counts.changes && thread->last.time != UNKNOWN_TIME) {
		here->start = MIN(here->start, thread->last.time);
		builder->reaches.items[thread->checkpoint].end =
			MAX(builder->reaches.items[thread->checkpoint].end, reach.end);
	}
	if (thread->last.counts.changes && now->reveals != thread->last.reveals)
		here->start = MIN(here->start, thread->base_time);
	if (now->bases != thread->last.bases)
		thread->base_time = reach.start;
	thread->last = *now;
	thread->checkpoint = builder->reaches.count - 1;
}

static struct error *save_threads(struct builder *builder)
{
	struct packer *out = &builder->out;
	size_t list = begin_part(out), count = 0;

	TRY_ALLOC(array_extend(&builder->threads, walk_thread_count(builder->walk)));
	for (size_t i = 0; i < builder->threads.count; i++) {
		struct milestone now = walk_milestone(builder->walk, i);
		struct time_span reach = walk_take_reach(builder->walk, i);

		span_join(array_last(&builder->reaches), reach);
		if (now.counts.changes == builder->threads.items[i].last.counts.changes)
			continue;
		widen_for_change(builder, &builder->threads.items[i], &now, reach);
		pack_u64(out, i);
		pack_bytes(out, &now, sizeof now);
		size_t part = begin_part(out);

		TRY(walk_archive_thread(builder->walk, (struct archive){ .out = out }, i));
		end_part(out, part);
		count++;
	}
	put_number(out, list, count);
	return NULL;
}

static struct error *save_checkpoint(struct builder *builder)
{
	struct packer *out = &builder->out;
	const struct archive archive = { .out = out };

	TRY_ALLOC(array_push(&builder->reaches, flow_take_holes(builder->flow)));
	pack_u64(out, flow_progress(builder->flow));
	pack_u64(out, walk_steps(builder->walk));
	size_t part = begin_part(out);

	TRY(flow_archive_position(builder->flow, archive));
	end_part(out, part);
	part = begin_part(out);
	if (walk_can_save(builder->walk))
		TRY(walk_archive_position(builder->walk, archive));
	end_part(out, part);
	return save_threads(builder);
}

static struct error *arrive(void *context)
{
	struct builder *builder = context;
	uint64_t progress = flow_progress(builder->flow), next = progress + 1;

	if (progress == FLOW_END ||
	    (flow_can_save(builder->flow) && walk_can_save(builder->walk))) {
		TRY(save_checkpoint(builder));
		next = progress == FLOW_END
			       ? FLOW_NEVER
			       : progress + MAX(LEAST_SPACING, SPACING_FACTOR * builder->out.size);
	}
	flow_set_watch(builder->flow, (struct flow_watch){ next, arrive, builder });
	return cache_write(builder->file, &builder->out);
}

struct error *archive_account(struct account *account, struct archive archive)
{
	size_t sums = archive_number(archive, account->gap_sums.count);

	ARCHIVE(archive, account->instructions);
	ARCHIVE(archive, account->software_messages);
	ARCHIVE(archive, account->threads);
	ARCHIVE(archive, account->gaps);
	ARCHIVE(archive, account->running_time);
	ARCHIVE(archive, account->completeness);
	ARCHIVE(archive, account->filtered);
	TRY_ALLOC(array_extend(&account->gap_sums, sums));
	account->gap_sums.count = sums;
	array_for_each (sum, &account->gap_sums) {
		ARCHIVE(archive, sum->reason);
		sum->cause = archive_text(archive, sum->cause);
		sum->fix = archive_text(archive, sum->fix);
		ARCHIVE(archive, sum->count);
		ARCHIVE(archive, sum->bytes);
		ARCHIVE(archive, sum->duration);
	}
	return NULL;
}

static struct error *save_tables(struct builder *builder, struct code *code, bool inlines)
{
	const struct archive archive = { .out = &builder->out };
	struct account *account;
	bool is_same;

	TRY(flow_account(builder->flow, &account));
	TRY_ALLOC(ARCHIVE_ARRAY(archive, &builder->reaches));
	TRY(archive_code(code, inlines, archive, &is_same));
	TRY(archive_account(account, archive));
	TRY(flow_archive_tables(builder->flow, archive));
	TRY(walk_archive_tables(builder->walk, archive));
	pack_u64(archive.out, builder->file->size);
	return cache_write(builder->file, archive.out);
}

static struct error *drop_sums(void *context __attribute__((unused)),
			       const struct call_tree *tree __attribute__((unused)))
{
	return NULL;
}

static void builder_free(struct builder *builder)
{
	walk_close(builder->walk);
	flow_close(builder->flow);
	packer_free(&builder->out);
	array_free(&builder->reaches);
	array_free(&builder->threads);
}

struct error *index_build(const struct recording *recording, struct code *code,
			  const struct index_options *options, struct cache_file *file)
{
	CLEANUP(builder_free) struct builder builder = { .file = file };
	struct flow_options whole = options->flow;

	whole.filter.cpus = (struct cpu_list){ 0 };
	whole.filter.start_time = whole.filter.end_time = 0;
	whole.whole_threads = true;
	TRY(flow_open(recording, code, &whole, &builder.flow));
	const struct feed feed = feed_of_flow(recording, code, builder.flow);

	TRY(walk_open(&feed,
		      &(struct walk_options){ WANT_POSITIONS | WANT_KERNEL |
						      (options->whole_calls ? WANT_WHOLE_CALLS : 0),
					      options->inlines, .filter = whole.filter },
		      &builder.walk));
	flow_set_watch(builder.flow, (struct flow_watch){ 0, arrive, &builder });
	TRY(walk_harvest(builder.walk, drop_sums, NULL));
	TRY(save_tables(&builder, code, options->inlines));
	return cache_finish(file);
}
