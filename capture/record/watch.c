/* The recorder's loop: draining the sinks in time, and all else that must be looked at often. */
#include "capture/record/state.h"
#include "capture/sideband/visit.h"
#include "capture/writer/entries.h"

/* A pause takes a while to stop every thread, and nothing is gained by waiting. */
#define DRAIN_PERCENT 50
#define PAUSE_PERCENT 25

/* In bytes per microsecond: about what four Cortex-A57s make at most. */
#define FASTEST_TRACE 1024
#define SHORTEST_SLEEP (100 * NS_PER_US)
#define LONGEST_SLEEP (4 * NS_PER_MS)

#define LOOK_PERIOD (10 * NS_PER_MS)
#define FLUSH_PERIOD (100 * NS_PER_MS)
#define CLOCK_PERIOD NS_PER_SECOND
#define LONGEST_MARKING (500 * NS_PER_MS)

struct timers {
	uint64_t look, flush, clock;
};

static int drain_percent(const struct recorder *recorder)
{
	return recorder->settings.pause_to_drain ? PAUSE_PERCENT : DRAIN_PERCENT;
}

/* Short enough that the fastest trace does not get from the threshold to the end of the buffer. */
static uint64_t sleep_time(const struct recorder *recorder)
{
	uint64_t room = backend_capacity(recorder->session.backend) * drain_percent(recorder) / 100;

	return MAX(SHORTEST_SLEEP, MIN(room / FASTEST_TRACE * NS_PER_US, LONGEST_SLEEP));
}

static struct error *drain_running(struct recorder *recorder)
{
	TRY(session_drain(&recorder->session));
	return output_flush(recorder);
}

/* The disk is written to during the pause, so that a slow one cannot make the sink wrap. */
static struct error *drain_paused(struct recorder *recorder)
{
	struct spool *spool = writer_spool(recorder->writer);
	struct trace_span pause = { .from = capture_now() };

	TRY(tracer_pause(&recorder->tracer));

	struct trace_loss loss = { capture_now(), 0, UNKNOWN_ID, TRAILER_LOSS_DRAIN };

	TRY(session_stop(&recorder->session));
	TRY(session_poll(&recorder->session));
	TRY(output_flush(recorder));
	TRY(session_start(&recorder->session));
	loss.end = capture_now();
	tracer_resume(&recorder->tracer);
	recorder->tally.pauses++;
	pause.to = capture_now();
	TRY(session_add_entry(&recorder->session, TRAILER_PAUSE, pause.to, &pause, sizeof pause));
	/* Other processes ran on. That counts as a loss only where they were asked for. */
	if (recorder->session.plan.request.scope == SCOPE_CPUS)
		tally_loss(&recorder->tally, &loss);
	return entry_add_loss(spool, &loss);
}

/* The thread that mapped the code is held at its system call, so none of it has run yet. */
static struct error *follow_filters(struct recorder *recorder)
{
	struct tracer *tracer = &recorder->tracer;

	if (recorder->session.filters.changed && !session_is_tracing(&recorder->session))
		TRY(session_start(&recorder->session));
	else if (recorder->session.filters.changed)
		TRY(tracer->threads.count ? drain_paused(recorder) : drain_running(recorder));
	if (!tracer->stops_at_syscalls || !filters_all_placed(&recorder->session.filters))
		return NULL;
	tracer->stops_at_syscalls = false;
	return recorder->settings.pause_to_drain ? NULL : tracer_release(tracer);
}

static struct error *drain_if_full(struct recorder *recorder)
{
	if (!session_is_tracing(&recorder->session) || recorder->snapshot.backlog)
		return NULL;

	bool full = backend_percent_full(recorder->session.backend) >= drain_percent(recorder);

	if (!recorder->settings.pause_to_drain)
		return full ? drain_running(recorder) : NULL;
	/* Nobody watches the sink during a write, so that too is done in a pause. */
	return full || writer_will_flush_soon(recorder->writer) ? drain_paused(recorder) : NULL;
}

struct error *mark_clocks(struct recorder *recorder)
{
	const struct plan *plan = &recorder->session.plan;
	uint64_t deadline = capture_now() + LONGEST_MARKING;
	struct visit visit = { 0 };
	struct error *error = NULL;

	/* Elsewhere the marks are not needed, or would not be traced, or could overwrite a crash.
	 */
	if (plan->context_ids || plan->request.features.no_timestamps ||
	    plan->attachment != ATTACH_CPUS || recorder->session.filters.count ||
	    plan->request.snapshot)
		return NULL;
	visit_begin_napping(&visit, plan->cpus.items->cpu->number);
	while (!error && !visit_is_over(&visit) && capture_now() < deadline) {
		usleep(sleep_time(recorder) / NS_PER_US);
		error = drain_if_full(recorder);
	}
	visit_end(&visit);
	return error;
}

static struct error *do_chores(struct recorder *recorder, struct timers *timers, bool *target_ended)
{
	bool cpu_returned = false;

	TRY(session_tend(&recorder->session, &cpu_returned));
	if (is_due(&timers->look, LOOK_PERIOD))
		*target_ended = recorder->settings.pid && !proc_is_alive(recorder->target);
	TRY(snapshot_tend(&recorder->snapshot, cpu_returned));
	/* Sideband alone can wait: a killed recording has no use for it. */
	if (is_due(&timers->flush, FLUSH_PERIOD) && recorder->has_unflushed_trace &&
	    !recorder->settings.pause_to_drain)
		TRY(output_flush(recorder));
	if (is_due(&timers->clock, CLOCK_PERIOD) && !recorder->snapshot.backlog)
		TRY(entry_add_clock_pair(writer_spool(recorder->writer)));
	return NULL;
}

static bool is_out_of_time(const struct recorder *recorder)
{
	uint64_t duration = recorder->settings.duration;

	return duration && capture_now() - recorder->session.began >= duration;
}

struct error *watch(struct recorder *recorder)
{
	struct timers timers = { recorder->session.began, recorder->session.began,
				 recorder->session.began };
	bool target_ended = false;

	while (!recorder->tracer.child_ended && !target_ended && !recorder->signals.ending &&
	       !(recorder->out_of_time = is_out_of_time(recorder))) {
		bool child_changed = false;

		TRY(signals_wait(&recorder->signals, sleep_time(recorder),
				 triggers_wake_fd(&recorder->snapshot.triggers), &child_changed));
		if (child_changed)
			TRY(tracer_collect(&recorder->tracer, false));
		if (recorder->tracer.child_ended)
			break;
		TRY(drain_if_full(recorder));

		uint64_t delivered = capture_now();

		TRY(session_poll(&recorder->session));
		if (snapshot_has_crash(&recorder->snapshot, delivered))
			break;
		TRY(follow_filters(recorder));
		tracer_resume(&recorder->tracer);
		TRY(do_chores(recorder, &timers, &target_ended));
	}
	return NULL;
}
