/* Draining with the traced CPUs held; or without real-time priority, with the target stopped. */
#include "capture/record/state.h"
#include "common/advice.h"
#include "common/units.h"

static struct error *fall_back_on_ptrace(struct recorder *recorder)
{
	if (!recorder->target || (recorder->launch.pid && !recorder->launch.at_exec))
		return error_hint(
			error_new("cannot pause: holding the CPUs needs real-time priority, and %s",
				  recorder->target ? "ptrace is refused too"
						   : "there is no program to stop instead"),
			ADVICE_REAL_TIME);
	if (!recorder->launch.pid)
		TRY(tracer_seize_family(&recorder->tracer, recorder->target));
	recorder->pauses_by_ptrace = true;
	return notes_add(&recorder->warnings,
			 "real-time priority is refused, so the program is paused with ptrace: "
			 "system calls may fail with EINTR, other processes run on, and the sink "
			 "may still wrap; " ADVICE_REAL_TIME);
}

struct error *pauses_open(struct recorder *recorder)
{
	TRY(session_open_gates(&recorder->session, -1));
	return recorder->session.gates ? NULL : fall_back_on_ptrace(recorder);
}

/* A slow disk is waited for with the trace off, so that it cannot make the sink wrap. */
static struct error *empty_sinks(struct recorder *recorder)
{
	recorder->breach.off.from = capture_now();
	TRY(session_stop(&recorder->session));
	TRY(write_queue_wait(recorder->queue));
	TRY(session_start(&recorder->session));
	recorder->breach.off.to = capture_now();
	return NULL;
}

static struct error *drain_held(struct recorder *recorder, struct trace_span *pause)
{
	gates_hold(recorder->session.gates);

	struct error *error = empty_sinks(recorder);

	pause->from = gates_release(recorder->session.gates);
	pause->to = MIN(capture_now(), pause->from + LONGEST_HOLD);
	if (error || pause->to - pause->from < LONGEST_HOLD)
		return error;
	return notes_add(&recorder->warnings,
			 "the disk or cstrace stalled, so the CPUs were let go after a hold of %s",
			 format_duration(LONGEST_HOLD).text);
}

static struct error *drain_stopped(struct recorder *recorder, struct trace_span *pause)
{
	pause->from = capture_now();
	TRY(tracer_pause(&recorder->tracer));
	TRY(empty_sinks(recorder));
	tracer_resume(&recorder->tracer);
	pause->to = capture_now();
	return NULL;
}

struct error *drain_paused(struct recorder *recorder)
{
	struct session *session = &recorder->session;
	struct trace_span pause;

	TRY(session->gates ? drain_held(recorder, &pause) : drain_stopped(recorder, &pause));

	struct trace_loss loss = { recorder->breach.off.from, recorder->breach.off.to, UNKNOWN_ID,
				   TRAILER_LOSS_DRAIN };

	recorder->tally.pauses++;
	TRY(session_add_entry(session, TRAILER_PAUSE, pause.to, &pause, sizeof pause));
	/* Readers are always told: they decide by the same records whether it is a gap. */
	TRY(recorder->file.loss(recorder->file.taker, &loss));
	TRY(session_poll(session));
	if (session->gates ? breach_take(&recorder->breach)
			   : session->plan.request.scope == SCOPE_CPUS)
		tally_loss(&recorder->tally, &loss);
	return output_flush(recorder);
}
