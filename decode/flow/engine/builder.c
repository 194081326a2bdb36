/*
 * A timestamp says that what came before it has happened. So ranges lie between two timestamps,
 * an event takes the one that directly follows it, and a new stretch starts at its own first one:
 * the one before may be from long ago, or from another thread.
 */
#include "decode/flow/engine/builder.h"

#include "decode/flow/engine/exceptions.h"

static void fail(struct builder *builder, struct error *error)
{
	if (builder->error)
		error_free(error);
	else
		builder->error = error;
}

/* NULL when memory is short. */
static struct entry *append(struct builder *builder, enum item_kind kind)
{
	struct piece *piece = builder->piece;
	const struct binder *binder = &builder->binder;

	if (!array_reserve(&piece->entries, piece->entries.count + 1)) {
		fail(builder, error_no_memory());
		return NULL;
	}
	struct entry *entry = &piece->entries.items[piece->entries.count++];

	*entry = (struct entry){
		.item = { .kind = kind,
			  .thread = binder->thread,
			  .time = builder->time,
			  .end_time = builder->time },
		.position = piece->marks.items[builder->mark].position,
		.thread_id = binder->thread_id,
		.starts_burst = builder->starts_burst,
	};
	builder->starts_burst = false;
	return entry;
}

static struct entry *append_ranges(struct builder *builder, size_t end, uint64_t insns,
				   const struct thread *owner)
{
	struct entry *entry = append(builder, ITEM_RANGES);

	if (entry) {
		entry->first_range = builder->closed_ranges;
		entry->item.ranges.count = end - builder->closed_ranges;
		entry->item.ranges.insns = insns;
		entry->owner = owner;
	}
	builder->closed_ranges = end;
	builder->insns -= insns;
	return entry;
}

/* With no word of the thread, code that only one process has is that process's. */
static void close_by_owner(struct builder *builder)
{
	const struct decoding *decoding = builder->binder.decoding;
	const struct piece *piece = builder->piece;
	const struct thread *owner = NULL;
	uint64_t insns = 0;

	for (size_t i = builder->closed_ranges; i < piece->ranges.count; i++) {
		struct range range = piece->ranges.items[i];
		const struct thread *next = decoding->tables.mappings[range.mapping]->owner;

		if (next != owner && i > builder->closed_ranges) {
			append_ranges(builder, i, insns, owner);
			insns = 0;
		}
		owner = next;
		insns += decoding->blocks.links[range.exit].insns;
	}
	append_ranges(builder, piece->ranges.count, insns, owner);
}

static void close_ranges(struct builder *builder)
{
	const struct binder *binder = &builder->binder;
	const struct piece *piece = builder->piece;
	const size_t end = builder->abridger ? piece->stretches.count : piece->ranges.count;

	if (builder->closed_ranges == end)
		return;
	const bool goes_by_owner =
		!binder->thread && binder->decoding->recording->kind == INPUT_PERF_DATA;

	builder->blind_at = UNKNOWN_ADDRESS;
	builder->needs_ranges |= goes_by_owner;
	if (goes_by_owner && !builder->abridger) {
		close_by_owner(builder);
		return;
	}
	struct entry *entry = append_ranges(builder, end, builder->insns, NULL);

	if (entry && builder->abridger)
		abridger_close(builder->abridger, &entry->item);
}

static struct entry *add(struct builder *builder, enum item_kind kind)
{
	close_ranges(builder);
	return append(builder, kind);
}

static void start_stretch(struct builder *builder)
{
	builder->undated = builder->piece->entries.count;
	builder->is_fresh = builder->starts_burst = true;
	builder->blind_at = UNKNOWN_ADDRESS;
}

static void move_to(struct builder *builder, size_t offset)
{
	const struct piece *piece = builder->piece;

	while (builder->mark + 1 < piece->marks.count &&
	       piece->marks.items[builder->mark + 1].offset <= piece->offset + offset)
		builder->mark++;
}

void builder_begin(struct builder *builder, const struct decoding *decoding, struct piece *piece)
{
	piece->ranges.count = piece->stretches.count = piece->entries.count = 0;
	piece->quirks = piece->is_cut ? QUIRK_CUT_PACKET : 0;
	if (!piece->continues)
		*builder = (struct builder){
			.time = UNKNOWN_TIME,
			.is_fresh = piece->first,
			.starts_burst = piece->first,
			.blind_at = UNKNOWN_ADDRESS,
			.reported.exception_level = INT32_MIN,
		};
	builder->piece = piece;
	builder->closed_ranges = builder->undated = builder->mark = 0;
	binder_begin(&builder->binder, decoding, piece);
	if (piece->mid_stream)
		builder_trace_error(builder, TRACE_ERROR_WRAPPED, UNKNOWN_ADDRESS, piece->skipped);
}

/* What announced the stretch before its context was known belongs to the same thread. */
static void claim_preamble(struct builder *builder)
{
	struct piece *piece = builder->piece;

	for (size_t i = piece->entries.count; i--;) {
		struct entry *entry = &piece->entries.items[i];
		enum item_kind kind = entry->item.kind;
		bool is_wrap = kind == ITEM_GAP && entry->trace_error == TRACE_ERROR_WRAPPED;

		if (kind != ITEM_TRACE_ON && kind != ITEM_CYCLES && !is_wrap)
			return;
		entry->item.thread = builder->binder.thread;
		entry->thread_id = builder->binder.thread_id;
	}
}

static bool has_run_since_trace_on(const struct piece *piece)
{
	for (size_t i = piece->entries.count; i--;)
		if (piece->entries.items[i].item.kind != ITEM_CYCLES)
			return piece->entries.items[i].item.kind != ITEM_TRACE_ON;
	return false;
}

void builder_trace_on(struct builder *builder, size_t offset)
{
	close_ranges(builder);
	move_to(builder, offset);
	binder_trace_on(&builder->binder, offset);
	/* The gap at a wrapped start has no time of its own, and takes this stretch's. */
	size_t undated = builder->time == UNKNOWN_TIME && builder->piece->mid_stream
				 ? builder->undated
				 : builder->piece->entries.count;

	start_stretch(builder);
	builder->undated = undated;
	append(builder, ITEM_TRACE_ON);
}

void builder_context(struct builder *builder, size_t offset, const struct context *context)
{
	struct binder *binder = &builder->binder;
	struct context merged = binder_next_context(binder, offset, context);

	/* Each synchronisation repeats the context. */
	if (context_equal(&merged, &builder->reported))
		return;
	bool is_first = builder->reported.exception_level == INT32_MIN;

	close_ranges(builder);
	int64_t old_id = binder->thread_id;
	const struct thread *old_thread = binder->thread;

	binder_context(binder, offset, &merged);
	if (!is_first && (binder->thread != old_thread || binder->thread_id != old_id) &&
	    has_run_since_trace_on(builder->piece)) {
		move_to(builder, offset);
		start_stretch(builder);
	} else {
		claim_preamble(builder);
	}
	struct entry *entry = append(builder, ITEM_CONTEXT);

	builder->reported = merged;
	if (entry)
		entry->item.context = merged;
}

/* Dates what came since the last timestamp, and returns the time that the ticks stand for. */
static uint64_t date_entries(struct builder *builder, uint64_t ticks, bool directly_before)
{
	const struct decoding *decoding = builder->binder.decoding;
	struct piece *piece = builder->piece;
	const uint64_t converted = trace_clock_time(&decoding->clock, ticks);
	const uint64_t time = decoding_has_times(decoding) ? converted : ticks;

	close_ranges(builder);
	for (size_t i = piece->entries.count; i-- > builder->undated;) {
		struct item *item = &piece->entries.items[i].item;
		bool is_ranges = item->kind == ITEM_RANGES;

		directly_before &= !is_ranges;
		if (builder->is_fresh || directly_before)
			item->time = item->end_time = time;
		else if (is_ranges)
			item->end_time = time;
	}
	builder->undated = piece->entries.count;
	builder->time = time;
	builder->is_fresh = false;
	return converted;
}

static bool is_usable(const struct builder *builder, uint64_t ticks)
{
	return ticks && builder->binder.decoding->clock.method != CLOCK_METHOD_NONE;
}

void builder_timestamp(struct builder *builder, size_t offset, uint64_t ticks)
{
	if (is_usable(builder, ticks))
		binder_timestamp(&builder->binder, offset, ticks,
				 date_entries(builder, ticks, true));
}

static bool is_same_context(const struct builder *builder, const struct etm4_packet *packet)
{
	const struct context news = context_of_packet(packet);
	const struct context next = context_updated(&builder->reported, &news);

	return !packet->has_context || context_equal(&next, &builder->reported);
}

struct error *builder_end(struct builder *builder)
{
	const struct closing_stamp *closing = &builder->piece->closing;

	close_ranges(builder);
	if (is_usable(builder, closing->ticks) && is_same_context(builder, &closing->context))
		date_entries(builder, closing->ticks, !closing->follows_code);
	return TAKE(builder->error);
}

void builder_exception(struct builder *builder, struct exception exception)
{
	struct entry *entry = add(builder, ITEM_EXCEPTION);

	builder->blind_at = UNKNOWN_ADDRESS;
	exception_name(builder->binder.source, &exception);
	if (entry)
		entry->item.exception = exception;
}

void builder_exception_return(struct builder *builder)
{
	add(builder, ITEM_EXCEPTION_RETURN);
}

void builder_cycles(struct builder *builder, uint64_t cycles)
{
	struct entry *entry = cycles ? add(builder, ITEM_CYCLES) : NULL;

	if (entry)
		entry->item.cycles = cycles;
}

void builder_software(struct builder *builder, const struct software *software)
{
	struct entry *entry = add(builder, ITEM_SOFTWARE);

	if (entry)
		entry->item.software = *software;
}

static void locate(struct builder *builder, struct entry *entry, uint64_t address)
{
	const struct binder *binder = &builder->binder;
	struct error *error =
		view_find(binder->decoding->code, binder->view, address, &entry->mapping);

	if (error)
		fail(builder, error);
	else if (entry->mapping && !binder->thread)
		entry->owner = entry->mapping->owner;
}

bool builder_repeats_hidden_address(const struct builder *builder)
{
	const struct decoding *decoding = builder->binder.decoding;
	const struct thread *thread = builder->binder.thread;
	const struct piece *piece = builder->piece;

	return piece->entries.count > builder->undated &&
	       array_last(&piece->entries)->item.kind == ITEM_ADDRESS && thread &&
	       array_last(&piece->entries)->item.thread == thread && decoding->filter &&
	       !filter_selects_thread(decoding->filter, decoding->recording, thread);
}

void builder_no_code(struct builder *builder, uint64_t address)
{
	close_ranges(builder);
	if (address == builder->blind_at || builder_repeats_hidden_address(builder))
		return;
	struct entry *entry = append(builder, ITEM_ADDRESS);

	builder->blind_at = address;
	if (entry) {
		entry->item.address = address;
		locate(builder, entry, address);
	}
}

void builder_trace_error(struct builder *builder, enum trace_error trace_error, uint64_t address,
			 uint64_t bytes)
{
	struct entry *entry = add(builder, ITEM_GAP);

	if (!entry)
		return;
	entry->trace_error = trace_error;
	entry->item.gap =
		(struct gap){ .address = address, .bytes = bytes, .duration = UNKNOWN_TIME };
	if (address != UNKNOWN_ADDRESS)
		locate(builder, entry, address);
}
