/* The recorder's loop: draining the sinks in time, and all else that must be looked at often. */
#include "capture/record/state.h"
#include "capture/writer/entries.h"

/* The sideband's rings must be read in time too. */
#define LONGEST_SLEEP (4 * NS_PER_MS)

#define LOOK_PERIOD (10 * NS_PER_MS)
#define FLUSH_PERIOD (100 * NS_PER_MS)
#define CLOCK_PERIOD NS_PER_SECOND

struct timers {
	uint64_t look, flush, clock;
};

static uint64_t sleep_time(const struct recorder *recorder)
{
	const struct session *session = &recorder->session;
	uint64_t time = MIN(windows_time_left(&recorder->windows), LONGEST_SLEEP);

	if (session->gates || !session_is_tracing(session))
		return time;
	array_for_each (gauge, &session->backend->gauges)
		time = MIN(time, backend_look_period(session->backend, gauge));
	return time;
}

static int wake_fd(const struct recorder *recorder)
{
	return recorder->session.gates ? gates_fd(recorder->session.gates)
				       : triggers_wake_fd(&recorder->snapshot.triggers);
}

static struct error *drain_running(struct recorder *recorder)
{
	TRY(session_drain(&recorder->session));
	return output_flush(recorder);
}

/* The thread that mapped the code is held at its system call, so none of it has run yet. */
static struct error *follow_filters(struct recorder *recorder)
{
	struct tracer *tracer = &recorder->tracer;
	bool applies = recorder->session.filters.changed && recorder->windows.is_open;

	if (applies && !session_is_tracing(&recorder->session))
		TRY(session_start(&recorder->session));
	else if (applies)
		TRY(tracer->threads.count || recorder->session.gates ? drain_paused(recorder)
								     : drain_running(recorder));
	if (!tracer->stops_at_syscalls || !filters_all_placed(&recorder->session.filters))
		return NULL;
	tracer->stops_at_syscalls = false;
	return keeps_tracer(recorder) ? NULL : tracer_release(tracer);
}

static struct error *drain_if_full(struct recorder *recorder)
{
	struct session *session = &recorder->session;

	if (session->gates && gates_are_holding(session->gates) && !session_is_tracing(session)) {
		/* A window has closed meanwhile, so a poll is all that it takes. */
		TRY(session_poll(session));
		gates_let_go(session->gates);
	}
	if (!session_is_tracing(session) || recorder->snapshot.backlog)
		return NULL;
	if (session->gates ? !gates_are_holding(session->gates) && !needs_pause_to_read(recorder)
			   : !backend_is_full(session->backend))
		return NULL;
	return recorder->settings.trace.pauses ? drain_paused(recorder) : drain_running(recorder);
}

static struct error *do_chores(struct recorder *recorder, struct timers *timers, bool *target_ended)
{
	bool cpu_returned = false;

	TRY(session_tend(&recorder->session, &cpu_returned));
	if (is_due(&timers->look, LOOK_PERIOD))
		*target_ended = recorder->settings.pid && !proc_is_alive(recorder->target);
	TRY(snapshot_tend(&recorder->snapshot, cpu_returned));
	/* Sideband alone can wait: a killed recording has no use for it. */
	if (is_due(&timers->flush, FLUSH_PERIOD) && recorder->has_unflushed_trace)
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

		TRY(signals_wait(&recorder->signals, sleep_time(recorder), wake_fd(recorder),
				 &child_changed));
		if (child_changed)
			TRY(tracer_collect(&recorder->tracer, false));
		if (recorder->tracer.child_ended)
			break;
		TRY(drain_if_full(recorder));
		TRY(windows_follow(&recorder->windows, &recorder->session));

		bool is_alarmed = recorder->snapshot.backlog && recorder->session.gates &&
				  gates_are_holding(recorder->session.gates);
		uint64_t delivered = capture_now();

		TRY(session_poll(&recorder->session));
		if (snapshot_has_crash(&recorder->snapshot, delivered))
			break;
		/* The crash was another program's. */
		if (is_alarmed)
			gates_let_go(recorder->session.gates);
		TRY(follow_filters(recorder));
		tracer_resume(&recorder->tracer);
		TRY(do_chores(recorder, &timers, &target_ended));
	}
	return NULL;
}
