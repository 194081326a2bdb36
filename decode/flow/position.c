/* Pointers are kept as indexes, and blocks by their content, as their indexes differ by run. */
#include "decode/flow/position.h"

#include "decode/flow/state.h"

uint64_t flow_progress(const struct flow *flow)
{
	return progress_of(flow);
}

void flow_set_watch(struct flow *flow, struct flow_watch watch)
{
	flow->merge.takes_pieces_early |= watch.progress != FLOW_NEVER;
	flow->watch = watch;
}

bool flow_can_save(const struct flow *flow)
{
	return merge_can_save(&flow->merge);
}

const struct thread *flow_thread(const struct flow *flow, size_t index)
{
	return placeholders_thread(&flow->placeholders, index);
}

void flow_archive_thread(const struct flow *flow, struct archive archive,
			 const struct thread **thread)
{
	*thread = flow_thread(flow, archive_number(archive, *thread ? (*thread)->index : SIZE_MAX));
}

struct error *flow_archive_range(struct flow *flow, struct archive archive, struct range *range)
{
	struct blocks *blocks = &flow->decoding.blocks;
	struct block block = blocks->blocks[range_block(*range)];
	uint32_t index = 0;

	ARCHIVE(archive, block);
	ARCHIVE(archive, *range);
	if (archive.out || !block.size)
		return NULL;
	TRY(blocks_intern(blocks, flow->decoding.tables.regions[block.region], &block, &index));
	range->exit = 2 * index + range_taken(*range);
	return NULL;
}

static struct error *archive_source(struct flow *flow, struct archive archive, size_t source)
{
	struct source_state *state = &flow->sources[source];
	struct source_progress *progress = &flow->completeness.sources[source];
	size_t mapping = archive_number(archive, state->blind_mapping ? state->blind_mapping->index
								      : SIZE_MAX);
	struct gap gap = { .address = UNKNOWN_ADDRESS };

	ARCHIVE(archive, progress->chunks);
	ARCHIVE(archive, progress->until);
	ARCHIVE(archive, progress->in_gap);
	flow_archive_thread(flow, archive, &progress->blind);
	ARCHIVE(archive, state->context);
	ARCHIVE(archive, state->has_context);
	ARCHIVE(archive, state->has_run);
	flow_archive_thread(flow, archive, &state->blind_thread);
	if (archive.out || !state->blind_thread)
		return NULL;
	state->blind_mapping = mapping == SIZE_MAX ? NULL : flow->decoding.tables.mappings[mapping];
	TRY(gap_of_no_code(&flow->gap_table, state->blind_mapping, state->blind_thread, &gap));
	state->blind_cause = gap.cause;
	return NULL;
}

struct error *flow_archive_position(struct flow *flow, struct archive archive)
{
	TRY(merge_archive(&flow->merge, archive));
	for (size_t source = 0; source < flow->decoding.recording->sources.count; source++)
		TRY(archive_source(flow, archive, source));
	ARCHIVE(archive, flow->account.fast_bytes);
	ARCHIVE(archive, flow->account.opencsd_bytes);
	ARCHIVE(archive, flow->next_sideband_gap);
	ARCHIVE(archive, flow->next_stray);
	ARCHIVE(archive, flow->sources_that_ran);
	ARCHIVE(archive, flow->return_stack_unsure);
	ARCHIVE(archive, flow->completeness.is_unknowable);
	ARCHIVE(archive, flow->is_over);
	flow->is_holding = false;
	return NULL;
}

struct error *flow_archive_tables(struct flow *flow, struct archive archive)
{
	TRY_ALLOC(ARCHIVE_ARRAY(archive, &flow->strays));
	flow->has_strays = true;
	return placeholders_archive(&flow->placeholders, archive);
}

struct time_span flow_take_holes(struct flow *flow)
{
	struct time_span holes = flow->completeness.holes;

	flow->completeness.holes = NO_SPAN;
	return holes;
}
