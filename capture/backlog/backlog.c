/* Working out how far back the trace reaches, and holding the rest to that. */
#include "capture/backlog/backlog.h"

#include "capture/backlog/laps.h"
#include "capture/backlog/recent.h"
#include "common/units.h"

/* One lap would do if the pointer never jumped, as it does when a sink's only CPU comes back. */
#define SAFE_LAPS 2
#define SWEEP_PERIOD (250 * NS_PER_MS)
#define MOST_LOSSES 1024

struct kept_chunk {
	struct kept_chunk *next;
	struct trace_chunk chunk;
	uint8_t bytes[];
};

struct sink_state {
	struct laps laps;
	struct kept_chunk *first, *last;
	uint64_t kept_size;
	uint64_t filling_since;
	struct sink_backlog at_last_stop;
};

struct backlog {
	const struct session *session;
	ARRAY(struct sink_state) sinks;
	ARRAY(struct trace_loss) losses;
	struct processes *processes; /* has the span that the trace may cover */
	struct recent recent;        /* takes half of the room, and the processes' past the other */
	uint64_t forgotten_until;    /* for lack of room, of the processes */
	uint64_t last_sweep;
};

static bool is_running(const struct backlog *backlog)
{
	return backlog->processes->span.to == UNKNOWN_TIME;
}

static uint64_t cost_of(const struct kept_chunk *kept)
{
	return sizeof *kept + kept->chunk.size;
}

static void drop_chunks(struct sink_state *sink, uint64_t ended_by)
{
	while (sink->first && sink->first->chunk.end <= ended_by) {
		struct kept_chunk *dropped = sink->first;

		sink->first = dropped->next;
		sink->kept_size -= cost_of(dropped);
		free(dropped);
	}
}

void backlog_drop_trace(struct backlog *backlog, uint64_t time)
{
	array_for_each (sink, &backlog->sinks)
		drop_chunks(sink, time);
}

static struct sink_backlog describe_sink(const struct sink_state *sink, uint64_t now)
{
	const struct laps *laps = &sink->laps;
	uint64_t since = sink->first ? sink->first->chunk.start : sink->filling_since;
	struct sink_backlog state = { laps->gauge.capacity, laps->has_wrapped, 0 };

	if (state.has_wrapped)
		since = laps_ago(laps, 1) ?: sink->filling_since;
	state.time = now - MIN(since, now);
	if (state.has_wrapped && laps->highest - laps->lowest > state.size)
		state.time = UNKNOWN_TIME;
	return state;
}

struct sink_backlog backlog_of_sink(const struct backlog *backlog, size_t index)
{
	const struct sink_state *sink = &backlog->sinks.items[index];

	return is_running(backlog) ? describe_sink(sink, capture_now()) : sink->at_last_stop;
}

static struct sink_state *sink_of(struct backlog *backlog, int cpu)
{
	for (size_t i = 0; i < backlog->sinks.count; i++)
		if (cpu_list_has(&backlog->session->plan.sinks.items[i].cpus, cpu))
			return &backlog->sinks.items[i];
	return backlog->sinks.items;
}

static struct error *take_chunk(void *taker, const struct trace_chunk *chunk)
{
	struct sink_state *sink = sink_of(taker, chunk->cpu);
	struct kept_chunk *kept = malloc(sizeof *kept + chunk->size);

	TRY_ALLOC(kept);
	*kept = (struct kept_chunk){ .chunk = *chunk };
	kept->chunk.bytes = memcpy(kept->bytes, chunk->bytes, chunk->size);
	kept->chunk.start = MAX(chunk->start, laps_ago(&sink->laps, SAFE_LAPS));
	*(sink->first ? &sink->last->next : &sink->first) = kept;
	sink->last = kept;
	sink->kept_size += cost_of(kept);
	while (sink->first->chunk.end < chunk->end &&
	       sink->kept_size - cost_of(sink->first) >= sink->laps.gauge.capacity)
		drop_chunks(sink, sink->first->chunk.end);
	sink->filling_since = chunk->end;
	laps_reset(&sink->laps);
	return NULL;
}

static struct error *take_loss(void *taker, const struct trace_loss *loss)
{
	struct backlog *backlog = taker;

	if (!is_running(backlog) && loss->start > backlog->processes->span.to)
		return NULL;
	if (backlog->losses.count < MOST_LOSSES) {
		TRY_ALLOC(array_push(&backlog->losses, *loss));
		return NULL;
	}

	/* A wider loss claims less about the trace, and so stays true. */
	struct trace_loss *last = array_last(&backlog->losses);

	*last = (struct trace_loss){ MIN(last->start, loss->start), MAX(last->end, loss->end),
				     UNKNOWN_ID, last->cause };
	return NULL;
}

static struct error *take_record(void *taker, const struct record *record)
{
	struct backlog *backlog = taker;

	if (describes_a_process(record))
		return NULL;
	return recent_add(&backlog->recent, record, backlog->processes->span);
}

struct error *backlog_open(struct session *session, uint64_t sideband_size, struct backlog **result)
{
	AUTO_FREE struct backlog *backlog = malloc(sizeof *backlog);
	const struct plan *plan = &session->plan;

	TRY_ALLOC(backlog);
	*backlog = (struct backlog){ .session = session,
				     .processes = &session->processes,
				     .recent.limit = sideband_size / 2 };
	session->processes.keeps_past = true;
	TRY_ALLOC(array_extend(&backlog->sinks, plan->sinks.count));
	for (size_t i = 0; i < plan->sinks.count; i++) {
		const struct sink *sink = plan->sinks.items[i].sink;

		backlog->sinks.items[i].laps =
			laps_open(sink, sink_capacity(session->backend, sink));
	}
	*result = TAKE(backlog);
	return NULL;
}

struct capture_output backlog_input(struct backlog *backlog)
{
	return (struct capture_output){ take_record, take_chunk, take_loss, backlog };
}

struct error *backlog_begin(struct backlog *backlog)
{
	uint64_t now = capture_now();

	backlog_drop_trace(backlog, UNKNOWN_TIME);
	array_for_each (sink, &backlog->sinks) {
		laps_reset(&sink->laps);
		sink->filling_since = now;
	}
	backlog->losses.count = 0;
	backlog->processes->span = (struct trace_span){ now, UNKNOWN_TIME };
	processes_forget(backlog->processes, now);
	return recent_clear(&backlog->recent);
}

void backlog_end(struct backlog *backlog, uint64_t time)
{
	array_for_each (sink, &backlog->sinks)
		sink->at_last_stop = describe_sink(sink, time);
	backlog->processes->span.to = time;
}

/* A time before the oldest trace that the sink holds, or that has been read from it. */
static uint64_t follow_sink(const struct backlog *backlog, struct sink_state *sink)
{
	/* A thread's own events start the sink anew each time that it runs. */
	if (backlog->session->plan.attachment == ATTACH_CPUS && is_running(backlog) &&
	    session_is_tracing(backlog->session))
		laps_read(&sink->laps);
	if (sink->laps.has_wrapped)
		drop_chunks(sink, UNKNOWN_TIME);
	if (sink->first)
		return sink->first->chunk.start;
	return MAX(sink->filling_since, laps_ago(&sink->laps, SAFE_LAPS));
}

static void forget_losses(struct backlog *backlog, uint64_t time)
{
	size_t count = 0;

	array_for_each (loss, &backlog->losses)
		if (loss->end >= time)
			backlog->losses.items[count++] = *loss;
	backlog->losses.count = count;
}

/* Gives up the oldest quarter of the time, until the rest fits. */
static void make_room(struct backlog *backlog, uint64_t now)
{
	struct processes *processes = backlog->processes;

	while (processes->past_size > backlog->recent.limit) {
		uint64_t oldest = MIN(MAX(processes->span.from, backlog->forgotten_until), now);

		backlog->forgotten_until = oldest + (now - oldest) / 4 + 1;
		processes_forget(processes, backlog->forgotten_until);
	}
}

void backlog_tend(struct backlog *backlog)
{
	struct processes *processes = backlog->processes;
	uint64_t oldest = UNKNOWN_TIME;

	array_for_each (sink, &backlog->sinks) {
		uint64_t since = follow_sink(backlog, sink);

		oldest = MIN(oldest, since);
	}
	processes->span.from = MAX(processes->span.from, oldest);
	if (is_due(&backlog->last_sweep, SWEEP_PERIOD)) {
		processes_forget(processes, processes->span.from);
		forget_losses(backlog, processes->span.from);
	}
	make_room(backlog, capture_now());
}

uint64_t backlog_period(const struct backlog *backlog)
{
	uint64_t period = LONGEST_READING_PERIOD;

	array_for_each (sink, &backlog->sinks)
		if (is_running(backlog))
			period = MIN(period, sink->laps.period);
	return period;
}

struct trace_span backlog_span(const struct backlog *backlog, uint64_t to)
{
	struct trace_span span = { to, to };

	array_for_each (sink, &backlog->sinks)
		span.from = MIN(span.from,
				sink->first ? sink->first->chunk.start : sink->filling_since);
	return span;
}

static struct error *warn_of_forgotten(const struct backlog *backlog, struct trace_span span,
				       struct notes *warnings)
{
	uint64_t whole_from = MAX(backlog->forgotten_until, backlog->recent.dropped_until);

	if (whole_from <= span.from)
		return NULL;
	return notes_add(warnings,
			 "the sideband is whole only for the last %s of up to %s of trace; before "
			 "that, %s may be missing or wrong",
			 format_duration(span.to - MIN(whole_from, span.to)).text,
			 format_duration(span.to - span.from).text,
			 backlog->forgotten_until > span.from ? "code, names and times"
							      : "switches, events and times");
}

struct error *backlog_replay(const struct backlog *backlog, struct trace_span span,
			     const struct capture_output *output, struct notes *warnings)
{
	TRY(processes_replay(backlog->processes, span, output));
	TRY(recent_replay(&backlog->recent, span, output));
	array_for_each (loss, &backlog->losses)
		if (span.from < loss->end && loss->end <= span.to)
			TRY(output->loss(output->taker, loss));
	array_for_each (sink, &backlog->sinks)
		for (const struct kept_chunk *kept = sink->first; kept; kept = kept->next)
			TRY(output->chunk(output->taker, &kept->chunk));
	return warn_of_forgotten(backlog, span, warnings);
}

void backlog_close(struct backlog *backlog)
{
	if (!backlog)
		return;
	backlog_drop_trace(backlog, UNKNOWN_TIME);
	array_for_each (sink, &backlog->sinks)
		laps_close(&sink->laps);
	array_free(&backlog->sinks);
	array_free(&backlog->losses);
	recent_free(&backlog->recent);
	free(backlog);
}
