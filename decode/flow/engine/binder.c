/*
 * The thread comes from the trace's own tag, else from the chunk, else from the switch records.
 * Time is looked for only when the answer depends on it, which for most threads it never does.
 */
#include "decode/flow/engine/binder.h"

#include "common/partition.h"
#include "decode/flow/stream/source.h"

/* How many runs are looked at to see whether one thread had a CPU to itself. */
#define MAX_RUNS_OF_SOLE_THREAD 64

/* From a synchronisation to its context, in bytes. */
#define PREAMBLE_REACH 64

struct error *view_find(struct code *code, struct view view, uint64_t address,
			const struct mapping **mapping)
{
	*mapping = view_mapping(view, address);
	return *mapping && (*mapping)->region ? mapping_load(code, *mapping) : NULL;
}

uint64_t order_of_offset(const struct piece *piece, size_t offset)
{
	const struct mark *marks = piece->marks.items;
	uint64_t at = piece->offset + offset;
	size_t mark = PARTITION_POINT(i, piece->marks.count - 1, marks[i + 1].offset <= at);

	return 1 + marks[mark].position + (at - marks[mark].offset);
}

static uint64_t earlier(uint64_t time, uint64_t by)
{
	return time > by ? time - by : 0;
}

static uint64_t later(uint64_t time, uint64_t by)
{
	return time < UNKNOWN_TIME - by ? time + by : UNKNOWN_TIME;
}

/* Finds the next timestamp, and where the stretch of one thread's trace that it dates begins. */
static void look_ahead(struct binder *binder, size_t offset)
{
	const struct piece *piece = binder->piece;
	struct next_timestamp *next = &binder->next;

	if (offset < next->offset)
		return;
	*next = (struct next_timestamp){ 0 };
	if (offset >= piece->bytes.count || !source_is_etm4(binder->source))
		return;
	struct etm4_parser parser = { piece->bytes.items + offset,
				      piece->bytes.items + piece->bytes.count,
				      .format = source_format(binder->source),
				      .timestamp = binder->ticks };
	struct etm4_packet packet;
	enum etm4_kind kind;
	int64_t thread_id = binder->thread_id;
	bool has_run = false;

	do {
		kind = parse_past_atoms(&parser, &packet);
		int64_t id = source_thread_id(binder->source, &packet);

		if (has_run &&
		    (kind == ETM4_IS_TRACE_ON || (id != UNKNOWN_ID && id != thread_id))) {
			next->stretch = packet.start - piece->bytes.items;
			has_run = false;
		}
		if (id != UNKNOWN_ID)
			thread_id = id;
		has_run |= kind == ETM4_IS_ATOMS || kind == ETM4_IS_EXCEPTION;
	} while (kind != ETM4_IS_TIMESTAMP && kind != ETM4_IS_END && kind != ETM4_IS_INVALID);
	next->offset = packet.start - piece->bytes.items;
	next->ticks = kind == ETM4_IS_TIMESTAMP ? packet.value : 0;
}

/* The timestamp that dates the code at `offset`, or 0 if its stretch ends before one comes. */
static uint64_t next_ticks(struct binder *binder, size_t offset)
{
	look_ahead(binder, offset);
	return offset >= binder->next.stretch ? binder->next.ticks : 0;
}

/* The same, from after the timestamp at `offset`. */
static uint64_t ticks_after(struct binder *binder, size_t offset)
{
	const struct piece *piece = binder->piece;
	struct etm4_packet packet;

	if (offset >= piece->bytes.count || !source_is_etm4(binder->source))
		return 0;
	struct etm4_parser parser = { piece->bytes.items + offset,
				      piece->bytes.items + piece->bytes.count,
				      .format = source_format(binder->source) };

	if (etm4_parse(&parser, &packet) != ETM4_IS_TIMESTAMP)
		return 0;
	return next_ticks(binder, parser.next - piece->bytes.items);
}

struct time_span time_of_ticks(const struct decoding *decoding, const struct chunk *chunk,
			       uint64_t first, uint64_t last)
{
	const struct trace_clock *clock = &decoding->clock;
	struct time_span span = { chunk->start, chunk->end };

	if (!first || !decoding_has_times(decoding))
		return span;
	uint64_t start = earlier(trace_clock_time(clock, first), clock->error);
	uint64_t end = last == NO_LAST_TICKS
			       ? MAX(start, span.end)
			       : later(trace_clock_time(clock, MAX(first, last)), clock->error);

	if (start > span.end || end < span.start)
		return (struct time_span){ start, end };
	return (struct time_span){ MAX(start, span.start), MIN(end, span.end) };
}

/* When code ran, as far as is known. */
struct time_bounds {
	uint64_t first_ticks, last_ticks; /* or 0 */
	uint64_t best;
	bool is_stamped;
};

/*
 * A timestamp follows what it dates, so the code at `offset` belongs with the next one. A stretch
 * that has none ran at some time between those of others.
 */
static struct time_bounds bounds_at(struct binder *binder, size_t offset)
{
	const struct trace_clock *clock = &binder->decoding->clock;
	struct time_bounds when = { .best = binder->chunk->end };

	if (clock->method == CLOCK_METHOD_NONE)
		return when;
	when.first_ticks = next_ticks(binder, offset) ?: binder->ticks;
	when.last_ticks = binder->next.ticks ?: NO_LAST_TICKS;
	when.is_stamped = when.first_ticks && decoding_has_times(binder->decoding);
	if (when.is_stamped)
		when.best = trace_clock_time(clock, when.first_ticks);
	return when;
}

static const struct thread *sole_thread(const struct binder *binder)
{
	const struct sideband *sideband = binder->decoding->recording->sideband;
	const struct run *run =
		sideband_run_at(sideband, binder->source->cpu, binder->chunk->start);
	const struct thread *sole = NULL;

	for (int seen = 0; run && run->start < binder->chunk->end;
	     run = sideband_run_after(sideband, run)) {
		if (run->end <= binder->chunk->start)
			continue;
		if ((sole && run->thread != sole) || ++seen > MAX_RUNS_OF_SOLE_THREAD)
			return NULL;
		sole = run->thread;
	}
	return sole;
}

static const struct thread *thread_on_cpu(struct binder *binder, struct time_bounds when)
{
	const struct sideband *sideband = binder->decoding->recording->sideband;

	if (!when.is_stamped)
		return sole_thread(binder);
	const struct run *run = sideband_run_at(sideband, binder->source->cpu, when.best);
	const struct run *next = run ? sideband_run_after(sideband, run) : NULL;
	bool in_kernel = binder->context.exception_level > 0;

	if (!run)
		return NULL;
	/* The kernel switches threads under our eyes. User code is interrupted for that first. */
	if (in_kernel)
		binder->review_time = when.best <= run->end ? run->end
				      : next                ? next->start
							    : UNKNOWN_TIME;
	if (when.best <= run->end)
		return run->thread;
	if (in_kernel) /* the idle task, which has no runs */
		return NULL;
	return next && next->start - when.best < when.best - run->end ? next->thread : run->thread;
}

/* Leaves out the spaces that had ended by the order `first`, or began after `last`. */
static struct view narrowed(const struct change_bounds *changes, struct view view, uint64_t first,
			    uint64_t last)
{
	const struct change_bounds *next = &changes[view.first->index + 1];
	size_t count = view.last - view.first;
	size_t done = PARTITION_POINT(i, count,
				      first >= next[i].first_after && first > next[i].last_before);
	size_t maybe = PARTITION_POINT(i, count,
				       last > next[i].last_before || last >= next[i].first_after);

	return (struct view){ view.first + done, view.first + MAX(done, maybe) };
}

static void choose_view(struct binder *binder, size_t offset, struct time_bounds when)
{
	const struct decoding *decoding = binder->decoding;
	struct view view = code_view(
		decoding->code, binder->piece->source, binder->thread,
		time_of_ticks(decoding, binder->chunk, when.first_ticks, when.last_ticks));
	uint64_t first = when.first_ticks, last = when.last_ticks;

	if (view.first != view.last || view.first->is_racy || !when.is_stamped)
		binder->review_time = 0;
	else if (view.first->until != UNKNOWN_TIME)
		binder->review_time =
			MIN(binder->review_time, earlier(view.first->until, decoding->clock.error));
	if (decoding->clock.method == CLOCK_METHOD_NONE) {
		first = order_of_offset(binder->piece, offset);
		last = view.first->is_racy ? UINT64_MAX : first;
	}
	if (view.first != view.last && first && decoding->changes.count)
		view = narrowed(decoding->changes.items, view, first, last);
	binder->view = view;
}

/* A kernel without PID_IN_CONTEXTIDR leaves the register 0, which no user thread is. */
static int64_t tag_of(const struct binder *binder)
{
	enum thread_tag tag = binder->source->thread_tag;
	int64_t id = tag == THREAD_TAG_CONTEXT_ID ? binder->context.context_id
		     : tag == THREAD_TAG_VMID     ? binder->context.vmid
						  : UNKNOWN_ID;

	return id > INT32_MAX || (id == 0 && binder->context.exception_level <= 0) ? UNKNOWN_ID
										   : id;
}

/* Binds without looking for the time, if the answer is the same all through the chunk. */
static bool bind_timeless(struct binder *binder)
{
	const struct sideband *sideband = binder->decoding->recording->sideband;

	if (binder->thread_id != UNKNOWN_ID) {
		if (sideband_thread_lives(sideband, (int)binder->thread_id) > 1)
			return false;
		binder->thread = sideband_thread(sideband, (int)binder->thread_id, UNKNOWN_TIME);
	} else if (binder->chunk->thread || !sideband_counts(sideband).runs) {
		binder->thread = binder->chunk->thread;
	} else {
		return false;
	}
	binder->view = code_view(binder->decoding->code, binder->piece->source, binder->thread,
				 (struct time_span){ binder->chunk->start, binder->chunk->end });
	binder->review_time = UNKNOWN_TIME;
	return binder->view.first == binder->view.last;
}

static void bind_at(struct binder *binder, size_t offset, struct time_bounds when, bool may_switch)
{
	const struct sideband *sideband = binder->decoding->recording->sideband;

	binder->review_time = UNKNOWN_TIME;
	if (binder->thread_id != UNKNOWN_ID)
		binder->thread = sideband_thread(sideband, (int)binder->thread_id, when.best);
	else if (binder->chunk->thread)
		binder->thread = binder->chunk->thread;
	else if (may_switch)
		binder->thread = thread_on_cpu(binder, when);
	/* Its ID may be used again. */
	if (binder->thread_id != UNKNOWN_ID && binder->thread &&
	    sideband_thread_lives(sideband, (int)binder->thread_id) > 1)
		binder->review_time = binder->thread->end;
	choose_view(binder, offset, when);
}

static void bind(struct binder *binder, size_t offset)
{
	binder->thread_id = tag_of(binder);
	if (!bind_timeless(binder))
		bind_at(binder, offset, bounds_at(binder, offset), true);
}

void binder_begin(struct binder *binder, const struct decoding *decoding, const struct piece *piece)
{
	const struct recording *recording = decoding->recording;

	binder->piece = piece;
	binder->next.offset = 0;
	if (piece->continues)
		return;
	*binder = (struct binder){
		.decoding = decoding,
		.source = &recording->sources.items[piece->source],
		.piece = piece,
		.chunk = &recording->chunks.items[piece->chunk],
		.context = { UNKNOWN_ID, UNKNOWN_ID, UNKNOWN_ID, false, false },
	};
	bind(binder, 0);
}

/* Whether the first context after a synchronisation is at `offset`, and names no thread. */
static bool starts_untagged(const struct binder *binder, size_t offset)
{
	const uint8_t *bytes = binder->piece->bytes.items, *at = bytes + offset;
	struct etm4_packet packet;

	if (offset >= binder->piece->bytes.count)
		return false;
	for (const uint8_t *sync = at - MIN(offset, PREAMBLE_REACH);
	     (sync = etm4_find_sync(sync, at)); sync++) {
		struct etm4_parser parser = { sync, bytes + binder->piece->bytes.count,
					      .format = source_format(binder->source) };
		enum etm4_kind kind;

		do
			kind = etm4_parse(&parser, &packet);
		while (!packet.has_context && parser.next <= at && kind != ETM4_IS_INVALID &&
		       kind != ETM4_IS_END);
		if (packet.has_context && packet.start == at)
			return source_thread_id(binder->source, &packet) == UNKNOWN_ID;
	}
	return false;
}

/*
 * A synchronisation repeats the thread's tag, so one without it shows that tags are off. Linux
 * leaves them off if it starts the trace unit while a container runs there.
 */
struct context binder_next_context(const struct binder *binder, size_t offset,
				   const struct context *news)
{
	int64_t tag = binder->source->thread_tag == THREAD_TAG_VMID ? news->vmid : news->context_id;

	if (binder->thread_id != UNKNOWN_ID && tag == UNKNOWN_ID && starts_untagged(binder, offset))
		return *news;
	return context_updated(&binder->context, news);
}

void binder_context(struct binder *binder, size_t offset, const struct context *context)
{
	int old_level = binder->context.exception_level;

	binder->context = *context;
	if (tag_of(binder) != binder->thread_id || context->exception_level != old_level)
		bind(binder, offset);
}

void binder_trace_on(struct binder *binder, size_t offset)
{
	/* A tagged thread stays until a context says otherwise; only its space may have changed. */
	if (binder->thread_id == UNKNOWN_ID || binder->review_time != UNKNOWN_TIME)
		bind(binder, offset);
}

void binder_timestamp(struct binder *binder, size_t offset, uint64_t ticks, uint64_t time)
{
	struct time_bounds when = { ticks, ticks, time, true };

	binder->ticks = ticks;
	if (time == UNKNOWN_TIME ? binder->review_time : time < binder->review_time)
		return;
	if (time == UNKNOWN_TIME)
		when = (struct time_bounds){ ticks, ticks, binder->chunk->end, false };
	/* Another thread may replace code at any time before the next timestamp. */
	if (binder->view.first->is_racy)
		when.last_ticks = ticks_after(binder, offset) ?: ticks;
	bind_at(binder, offset, when, when.is_stamped && binder->context.exception_level > 0);
}
