/* Draining with the traced CPUs held; or without real-time priority, with the target stopped. */
#include <sched.h>
#include <sys/prctl.h>

#include "capture/record/state.h"
#include "common/advice.h"
#include "common/units.h"

/* The recorder may fill this part of a sink between two looks at it. */
#define OWN_SHARE 4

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
	/* khugepaged would lock our memory, and a hold could keep it from unlocking. */
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	TRY(session_open_gates(&recorder->session, -1));
	return recorder->session.gates ? NULL : fall_back_on_ptrace(recorder);
}

/* No gate can preempt the thread that drains, so on a traced CPU it must mind its own trace. */
static bool is_traced_itself(const struct recorder *recorder)
{
	return recorder->session.gates &&
	       cpu_list_has(&recorder->session.plan.traced, sched_getcpu());
}

bool needs_pause_to_read(const struct recorder *recorder)
{
	if (!is_traced_itself(recorder))
		return false;
	array_for_each (gauge, &recorder->session.backend->gauges)
		if (session_cost_of_reading(&recorder->session) > gauge->capacity / OWN_SHARE)
			return true;
	return false;
}

/*
 * Our other threads must not be held while they have a lock of the kernel's that a drain needs.
 * And copies of the gates' stacks would come as fast as they could be read.
 */
static void share_cpus(struct recorder *recorder, bool is_held)
{
	write_queue_lend_priority(recorder->queue, is_held);
	copier_lend_priority(recorder->needed.copier, is_held);
	stack_copies_mute(recorder->session.copies, is_held);
}

/* A slow disk is waited for with the trace off, so that it cannot make the sink wrap. */
static struct error *empty_sinks(struct recorder *recorder, bool is_traced)
{
	recorder->breach.off = (struct trace_span){ capture_now(), UNKNOWN_TIME };
	TRY(session_stop(&recorder->session));
	TRY(is_traced ? session_read_sideband(&recorder->session)
		      : write_queue_wait(recorder->queue));
	TRY(session_start(&recorder->session));
	recorder->breach.off.to = capture_now();
	return NULL;
}

static struct error *drain_held(struct recorder *recorder, struct trace_span *pause)
{
	bool is_traced = is_traced_itself(recorder);

	/* With no CPU to spare, the disk's workers run only while the gates may still step aside.
	 */
	if (is_traced)
		TRY(write_queue_wait(recorder->queue));
	gates_hold(recorder->session.gates);
	if (is_traced)
		share_cpus(recorder, true);

	struct error *error = empty_sinks(recorder, is_traced);

	if (is_traced)
		share_cpus(recorder, false);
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
	TRY(empty_sinks(recorder, false));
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
