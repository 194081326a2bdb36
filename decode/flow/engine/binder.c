/*
 * The thread comes from the trace's own tag, else from the chunk, else from the switch records.
 * Time is looked for only when the answer depends on it, which for most threads it never does.
 */
#include "decode/flow/engine/binder.h"

#include "decode/flow/stream/source.h"

/* How many runs are looked at to see whether one thread had a CPU to itself. */
#define MAX_RUNS_OF_SOLE_THREAD 64

struct error *view_find(struct code *code, struct view view, uint64_t address,
			const struct mapping **mapping)
{
	*mapping = space_find(view.likely, address);
	if (!*mapping && view.other != view.likely)
		*mapping = space_find(view.other, address);
	return *mapping ? mapping_load(code, *mapping) : NULL;
}

static uint64_t earlier(uint64_t time, uint64_t by)
{
	return time > by ? time - by : 0;
}

static uint64_t later(uint64_t time, uint64_t by)
{
	return time < UNKNOWN_TIME - by ? time + by : UNKNOWN_TIME;
}

/* The next timestamp before trace stops again or the thread changes, or 0. */
static uint64_t next_ticks(struct binder *binder, size_t offset)
{
	const struct piece *piece = binder->piece;

	if (offset < binder->seen_until)
		return binder->seen_ticks;
	if (offset >= piece->bytes.count || !source_is_etm4(binder->source))
		return 0;
	const uint8_t *from = piece->bytes.items + offset;
	struct etm4_parser parser = { from, piece->bytes.items + piece->bytes.count,
				      .format = source_format(binder->source),
				      .timestamp = binder->ticks };
	struct etm4_packet packet;
	enum etm4_kind kind;
	int64_t thread_id = binder->thread_id;
	bool has_run = false;

	do {
		kind = etm4_parse(&parser, &packet);
		int64_t id = source_thread_id(binder->source, &packet);

		if (has_run && (kind == ETM4_IS_TRACE_ON || (id != UNKNOWN_ID && id != thread_id)))
			break;
		if (id != UNKNOWN_ID)
			thread_id = id;
		has_run |= kind == ETM4_IS_ATOMS || kind == ETM4_IS_EXCEPTION;
	} while (kind != ETM4_IS_TIMESTAMP && kind != ETM4_IS_END && kind != ETM4_IS_INVALID);
	binder->seen_until = packet.start - piece->bytes.items;
	binder->seen_ticks = kind == ETM4_IS_TIMESTAMP ? packet.value : 0;
	return binder->seen_ticks;
}

/* When code ran, as far as is known. */
struct time_bounds {
	uint64_t earliest, best, latest;
	bool is_stamped;
};

static struct time_bounds bounds_of_time(const struct binder *binder, uint64_t time)
{
	uint64_t error = binder->decoding->clock.error;

	return (struct time_bounds){ earlier(time, error), time, later(time, error), true };
}

static struct time_bounds bounds_of_chunk(const struct binder *binder)
{
	uint64_t end = binder->chunk->end;

	return (struct time_bounds){ binder->chunk->start, end, end, false };
}

/* A timestamp follows what it dates, so the code at `offset` belongs with the next one. */
static struct time_bounds bounds_at(struct binder *binder, size_t offset)
{
	uint64_t ticks = 0;

	if (decoding_has_times(binder->decoding))
		ticks = next_ticks(binder, offset) ?: binder->ticks;
	return ticks ? bounds_of_time(binder, trace_clock_time(&binder->decoding->clock, ticks))
		     : bounds_of_chunk(binder);
}

static const struct thread *sole_thread(const struct binder *binder, struct time_bounds when)
{
	const struct sideband *sideband = binder->decoding->recording->sideband;
	const struct run *run = sideband_run_at(sideband, binder->source->cpu, when.earliest);
	const struct thread *sole = NULL;

	for (int seen = 0; run && run->start < when.latest;
	     run = sideband_run_after(sideband, run)) {
		if (run->end <= when.earliest)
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
		return sole_thread(binder, when);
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

static void choose_view(struct binder *binder, struct time_bounds when)
{
	struct code *code = binder->decoding->code;
	uint32_t source = binder->piece->source;
	uint64_t until, ignored;
	const struct space *likely = code_space(code, source, binder->thread, when.best, &until);
	const struct space *before =
		code_space(code, source, binder->thread, when.earliest, &ignored);
	uint64_t error = binder->decoding->clock.error;

	binder->view.likely = likely;
	binder->view.other = before;
	if (before == likely)
		binder->view.other =
			code_space(code, source, binder->thread, when.latest, &ignored);
	if (before != likely || !when.is_stamped)
		binder->review_time = 0;
	else if (until != UNKNOWN_TIME)
		binder->review_time = MIN(binder->review_time, earlier(until, error));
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
	uint64_t from = binder->chunk->start, until;

	if (binder->thread_id != UNKNOWN_ID) {
		if (sideband_thread_lives(sideband, (int)binder->thread_id) > 1)
			return false;
		binder->thread = sideband_thread(sideband, (int)binder->thread_id, UNKNOWN_TIME);
	} else if (binder->chunk->thread || !sideband_counts(sideband).runs) {
		binder->thread = binder->chunk->thread;
	} else {
		return false;
	}
	binder->view.likely = binder->view.other = code_space(
		binder->decoding->code, binder->piece->source, binder->thread, from, &until);
	binder->review_time = UNKNOWN_TIME;
	return until == UNKNOWN_TIME || until > binder->chunk->end;
}

static void bind_at(struct binder *binder, struct time_bounds when, bool may_switch)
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
	choose_view(binder, when);
}

static void bind(struct binder *binder, size_t offset)
{
	binder->thread_id = tag_of(binder);
	if (!bind_timeless(binder))
		bind_at(binder, bounds_at(binder, offset), true);
}

void binder_begin(struct binder *binder, const struct decoding *decoding, const struct piece *piece)
{
	const struct recording *recording = decoding->recording;

	binder->piece = piece;
	binder->seen_until = 0;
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

void binder_timestamp(struct binder *binder, uint64_t ticks, uint64_t time)
{
	binder->ticks = ticks;
	if (time != UNKNOWN_TIME && time >= binder->review_time)
		bind_at(binder, bounds_of_time(binder, time), binder->context.exception_level > 0);
}
