/* The last stage, in order and on one thread: threads, gaps, filters and the account. */
#include "decode/flow/flow.h"

#include <sched.h>

#include "common/advice.h"
#include "decode/flow/caveats.h"
#include "decode/flow/engine/binder.h"
#include "decode/flow/engine/changes.h"
#include "decode/flow/state.h"
#include "decode/flow/stream/source.h"

#define PROGRESS_STEP (256 * KIB)

static int default_jobs(void)
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
}

static struct error *start(struct flow *flow)
{
	struct decoding *decoding = &flow->decoding;
	const struct recording *recording = decoding->recording;
	const struct flow_filter *filter = &flow->options.filter;

	decoding->filter = filter;
	TRY(trace_clock_fit(recording, &decoding->clock));
	if ((filter->start_time || filter->end_time) && !clock_tells_time(&decoding->clock))
		return error_hint(
			error_new("cannot select by time: %s", decoding->clock.description),
			ADVICE_NO_TIME_FILTER);
	TRY(changes_place(decoding));
	TRY(blocks_init(&decoding->blocks));
	TRY_ALLOC(flow->sources = calloc(recording->sources.count, sizeof *flow->sources));
	TRY(sideband_gaps_find(recording, &flow->sideband_gaps));
	flow->completeness =
		(struct completeness){ decoding, filter, .sideband_gaps = &flow->sideband_gaps };
	TRY(completeness_start(&flow->completeness));
	TRY(pipeline_open(decoding, flow->options.jobs ?: default_jobs(), &flow->pipeline));
	flow->merge = (struct merge){ decoding, flow->pipeline, .account = &flow->account };
	return NULL;
}

struct error *flow_open(const struct recording *recording, struct code *code,
			const struct flow_options *options, struct flow **result)
{
	TRY(require_trace(recording));
	struct flow *flow = malloc(sizeof *flow);

	TRY_ALLOC(flow);
	*flow = (struct flow){
		.decoding = { recording, code, code_tables(code),
			      .opencsd_only = options->engine == ENGINE_OPENCSD },
		.options = *options,
		.filters_cpus = cpu_list_count(&options->filter.cpus) > 0,
		.placeholders.recording = recording,
		.gap_table.recording = recording,
		.account.trace_bytes = recording->trace_bytes,
		.watch.progress = FLOW_NEVER,
	};
	struct error *error = start(flow);

	if (error)
		flow_close(TAKE(flow));
	*result = flow;
	return error;
}

void flow_close(struct flow *flow)
{
	if (!flow)
		return;
	pipeline_close(flow->pipeline);
	merge_free(&flow->merge);
	free(flow->sources);
	spill_array_free(flow->sideband_gaps.spill, &flow->sideband_gaps.list);
	array_free(&flow->strays);
	completeness_free(&flow->completeness);
	placeholders_free(&flow->placeholders);
	gap_table_free(&flow->gap_table);
	array_free(&flow->thread_has_run);
	array_free(&flow->account.gap_sums);
	notes_free(&flow->account.notes);
	array_free(&flow->decoding.changes);
	blocks_free(&flow->decoding.blocks);
	trace_clock_free(&flow->decoding.clock);
	free(flow);
}

void flow_set_digester(struct flow *flow, struct digester digester)
{
	flow->decoding.digester = digester;
}

void flow_stop(struct flow *flow)
{
	pipeline_stop(flow->pipeline);
}

bool flow_selects_thread(const struct flow *flow, const struct thread *thread)
{
	return filter_selects_thread(&flow->options.filter, flow->decoding.recording, thread);
}

/* A gap that may be anyone's is shown to everyone: to hide it would be silently wrong. */
static bool concerns_selection(const struct flow *flow, const struct item *item)
{
	return flow_selects_thread(flow, item->thread) ||
	       (item->kind == ITEM_GAP && gap_may_be_anyones(item));
}

static bool passes_cpu_and_time(const struct flow *flow, const struct item *item)
{
	const struct flow_filter *filter = &flow->options.filter;
	bool is_gap = item->kind == ITEM_GAP;

	if (flow->filters_cpus && !cpu_list_has(&filter->cpus, item->cpu) &&
	    !(is_gap && item->cpu == UNKNOWN_ID))
		return false;
	if (item->time == UNKNOWN_TIME)
		return is_gap || (!filter->start_time && !filter->end_time);
	return item->time >= filter->start_time &&
	       (!filter->end_time || item->time < filter->end_time);
}

static struct error *count(struct flow *flow, const struct item *item)
{
	struct account *account = &flow->account;

	if (item->kind == ITEM_GAP && item->gap.reason != GAP_SKIPPED)
		gap_table_count(&flow->gap_table, &item->gap);
	account->software_messages += item->kind == ITEM_SOFTWARE;
	if (item->kind != ITEM_RANGES)
		return NULL;
	account->instructions += item->ranges.insns;
	TRY_ALLOC(array_extend(&flow->thread_has_run, item->thread->index + 1));
	account->threads += !flow->thread_has_run.items[item->thread->index];
	flow->thread_has_run.items[item->thread->index] = true;
	return NULL;
}

static struct item *new_gap(struct flow *flow)
{
	flow->gap = (struct item){
		.kind = ITEM_GAP,
		.source = UNKNOWN_ID,
		.trace_id = UNKNOWN_ID,
		.cpu = UNKNOWN_ID,
		.time = UNKNOWN_TIME,
		.end_time = UNKNOWN_TIME,
		.gap = { .address = UNKNOWN_ADDRESS, .duration = UNKNOWN_TIME },
	};
	return &flow->gap;
}

static struct error *give_nobody(struct flow *flow, struct item *item)
{
	const struct entry nothing = { .thread_id = UNKNOWN_ID };

	return item->thread ? NULL
			    : placeholder_for(&flow->placeholders, &nothing, UNKNOWN_ID, UNKNOWN_ID,
					      &item->thread);
}

static struct error *sideband_gap_item(struct flow *flow, const struct sideband_gap *gap,
				       struct item *item)
{
	const struct recording *recording = flow->decoding.recording;

	item->thread = gap->thread;
	item->cpu = gap->cpu;
	array_for_each (source, &recording->sources) {
		if (gap->loss && item->cpu != UNKNOWN_ID && source->cpu == item->cpu) {
			item->source = (int)(source - recording->sources.items);
			item->trace_id = source->trace_id;
		}
	}
	if (recording->has_times && gap->end != UNKNOWN_TIME) {
		item->time = item->end_time = gap->start;
		if (gap->end > gap->start)
			item->gap.duration = gap->end - gap->start;
	}
	TRY(give_nobody(flow, item));
	if (!gap->loss)
		return gap_of_untraced_run(&flow->gap_table, gap->run, &item->gap);
	item->gap.bytes = gap->loss->bytes;
	return gap_of_loss(&flow->gap_table, gap->loss, &item->gap);
}

/* With no clock to go by, such a gap comes before the first chunk that ended after it. */
static const struct sideband_gap *due_sideband_gap(const struct flow *flow)
{
	const struct merged *held = &flow->held;

	if (flow->next_sideband_gap == flow->sideband_gaps.list.count)
		return NULL;
	const struct sideband_gap *gap = &flow->sideband_gaps.list.items[flow->next_sideband_gap];

	if (!held->entry)
		return gap;
	return gap->place < (decoding_has_times(&flow->decoding) ? held->time : held->chunk->end)
		       ? gap
		       : NULL;
}

static struct error *list_strays(struct flow *flow)
{
	size_t count;
	const struct stray *strays = pipeline_strays(flow->pipeline, &count);

	for (size_t i = 0; i < count; i++)
		TRY_ALLOC(array_push(&flow->strays, strays[i]));
	flow->has_strays = true;
	return NULL;
}

/* Strays belong to no source, so nothing gives them a place: they come last. */
static struct error *next_stray(struct flow *flow, struct item **item)
{
	if (!flow->has_strays)
		TRY(list_strays(flow));
	*item = flow->next_stray < flow->strays.count ? new_gap(flow) : NULL;
	if (!*item)
		return NULL;
	const struct stray *stray = &flow->strays.items[flow->next_stray++];

	flow->completeness.is_unknowable = true;
	(*item)->trace_id = stray_trace_id(stray);
	(*item)->gap.bytes = stray->bytes;
	TRY(give_nobody(flow, *item));
	return gap_of_stray(&flow->gap_table, stray, &(*item)->gap);
}

/* Opens a gap before the first of a row of addresses that lack code for one cause. */
static struct error *on_address(struct flow *flow, struct entry *entry, struct item **item)
{
	struct source_state *state = &flow->sources[entry->item.source];
	struct gap gap = { .address = entry->item.address, .duration = UNKNOWN_TIME };

	TRY(gap_of_no_code(&flow->gap_table, entry->mapping, entry->item.thread, &gap));
	if (state->blind_thread == entry->item.thread && state->blind_cause == gap.cause)
		return NULL;
	state->blind_thread = entry->item.thread;
	state->blind_mapping = entry->mapping;
	state->blind_cause = gap.cause;
	flow->return_stack_unsure |= source_has_return_stack(
		&flow->decoding.recording->sources.items[entry->item.source]);
	flow->gap = entry->item;
	flow->gap.kind = ITEM_GAP;
	flow->gap.gap = gap;
	flow->is_holding = true;
	*item = &flow->gap;
	return NULL;
}

/* A wrap goes with whoever runs after it, but must not be hidden from those whose trace it took. */
static struct error *share_wrap(struct flow *flow, struct entry *entry)
{
	struct item *item = &entry->item;

	if (entry->trace_error != TRACE_ERROR_WRAPPED || concerns_selection(flow, item) ||
	    !completeness_gap_is_selected(&flow->completeness, item->source, item->time))
		return NULL;
	item->thread = NULL;
	return give_nobody(flow, item);
}

/* Sets `*item` to NULL for an entry that says nothing new. */
static struct error *entry_item(struct flow *flow, struct entry *entry, struct item **item)
{
	struct source_state *state = &flow->sources[entry->item.source];

	*item = &entry->item;
	if (entry->item.kind == ITEM_CONTEXT) {
		struct context context = entry->item.context;

		if (state->has_context)
			context = context_updated(&state->context, &context);
		if (state->has_context && context_equal(&context, &state->context))
			*item = NULL;
		state->context = entry->item.context = context;
		state->has_context = true;
	}
	if (!entry->item.thread)
		TRY(placeholder_for(&flow->placeholders, entry, entry->item.source,
				    state->has_context ? state->context.context_id : UNKNOWN_ID,
				    &entry->item.thread));
	completeness_see(&flow->completeness, flow->held.chunk, entry);
	switch (entry->item.kind) {
	case ITEM_RANGES:
		flow->sources_that_ran += !state->has_run;
		state->has_run = true;
		state->blind_thread = NULL;
		return NULL;
	case ITEM_ADDRESS:
		return on_address(flow, entry, item);
	case ITEM_GAP:
		TRY(share_wrap(flow, entry));
		return gap_of_trace_error(&flow->gap_table, entry->trace_error, entry->item.source,
					  entry->mapping, &entry->item.gap);
	default:
		return NULL;
	}
}

static void report_progress(struct flow *flow)
{
	if (!flow->options.progress ||
	    flow->merge.position - flow->reported_position < PROGRESS_STEP)
		return;
	flow->reported_position = flow->merge.position;
	flow->options.progress(flow->options.progress_context, flow->merge.position,
			       flow->account.trace_bytes);
}

static struct error *next_unfiltered(struct flow *flow, struct item **item)
{
	for (*item = NULL; !*item;) {
		if (!flow->is_holding) {
			TRY(merge_next(&flow->merge, &flow->held));
			report_progress(flow);
		}
		const struct sideband_gap *gap = due_sideband_gap(flow);

		flow->is_holding = gap != NULL;
		if (gap) {
			flow->next_sideband_gap++;
			*item = new_gap(flow);
			return sideband_gap_item(flow, gap, *item);
		}
		if (!flow->held.entry)
			return next_stray(flow, item);
		TRY(entry_item(flow, flow->held.entry, item));
	}
	return NULL;
}

struct error *flow_next(struct flow *flow, const struct item **result)
{
	for (;;) {
		struct item *item;

		if (unlikely(progress_of(flow) >= flow->watch.progress) && !flow->is_holding)
			TRY(flow->watch.arrive(flow->watch.context));
		TRY(next_unfiltered(flow, &item));
		*result = item;
		if (!item && flow->is_over)
			return NULL;
		if (!item) {
			flow->is_over = true;
			continue;
		}
		bool is_of_selection = concerns_selection(flow, item);

		item->selected = is_of_selection && passes_cpu_and_time(flow, item);
		if (item->selected)
			return count(flow, item);
		flow->account.filtered |= item->kind == ITEM_RANGES;
		if (is_of_selection && flow->options.whole_threads)
			return NULL;
	}
}

/* A selection by time may follow an index, whose places hold only in the usual order. */
static bool may_run_on(const struct flow *flow)
{
	const struct flow_filter *filter = &flow->options.filter;

	return decoding_has_times(&flow->decoding) && !filter->start_time && !filter->end_time &&
	       flow->watch.progress == FLOW_NEVER;
}

const struct item *flow_run_on(struct flow *flow)
{
	const struct sideband_gaps *gaps = &flow->sideband_gaps;
	const uint64_t next_gap = flow->next_sideband_gap < gaps->list.count
					  ? gaps->list.items[flow->next_sideband_gap].place
					  : UNKNOWN_TIME;

	if (!may_run_on(flow) || !merge_run_on(&flow->merge, next_gap, &flow->held))
		return NULL;
	struct item *item = &flow->held.entry->item;

	completeness_run_on(&flow->completeness, item);
	flow->account.instructions += item->ranges.insns;
	item->selected = true;
	return item;
}

const struct block *flow_blocks(const struct flow *flow)
{
	return flow->decoding.blocks.blocks;
}

size_t flow_block_count(const struct flow *flow)
{
	return blocks_count(&flow->decoding.blocks);
}

const struct trace_clock *flow_clock(const struct flow *flow)
{
	return &flow->decoding.clock;
}

struct error *flow_account(struct flow *flow, struct account **account)
{
	struct findings findings = { flow->merge.quirks, flow->return_stack_unsure,
				     flow->sources_that_ran > 1 };

	*account = &flow->account;
	TRY(gap_table_sum(&flow->gap_table, &flow->account));
	completeness_sum(&flow->completeness, &flow->account);
	return note_caveats(&flow->decoding, &findings, &flow->account.notes);
}
