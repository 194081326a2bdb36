/* The daemon's backlog and crash trigger, for one run. */
#include "capture/record/snapshot.h"

/* The table of processes knows which of them are the target's. */
static const char *const every_process[] = { "*" };

static struct error *watch_for_crashes(struct snapshot *snapshot, bool handled, struct notes *notes)
{
	struct trigger_settings settings = { every_process, .watched_count = 1,
					     .handled_crashes = handled };
	struct error *failure = triggers_open(&settings, &snapshot->triggers);

	if (!failure)
		return NULL;
	triggers_close(&snapshot->triggers);

	struct error *error =
		notes_add(notes, "%s\n  the trace will stop at the exit instead", failure->message);

	error_free(failure);
	return error;
}

struct error *snapshot_open(struct session *session, bool handled, struct snapshot *snapshot)
{
	snapshot->session = session;
	TRY(backlog_open(session, DEFAULT_SIDEBAND_SIZE, &snapshot->backlog));
	TRY(backlog_begin(snapshot->backlog));
	/* A thread's own events trace nobody else, so nothing overwrites its crash. */
	return session->plan.attachment == ATTACH_CPUS
		       ? watch_for_crashes(snapshot, handled, session->setup.notes)
		       : NULL;
}

struct error *snapshot_guard(struct snapshot *snapshot)
{
	int alarm_fd = triggers_wake_fd(&snapshot->triggers);

	return alarm_fd < 0 ? NULL : session_open_gates(snapshot->session, alarm_fd);
}

bool snapshot_has_crash(struct snapshot *snapshot, uint64_t time)
{
	struct trigger trigger;

	while (snapshot->backlog && !snapshot->crash.pid &&
	       triggers_take(&snapshot->triggers, time, &snapshot->session->processes, &trigger))
		if (processes_is_target(&snapshot->session->processes, trigger.pid))
			snapshot->crash = trigger;
	return snapshot->crash.pid;
}

struct error *snapshot_tend(struct snapshot *snapshot, bool cpu_returned)
{
	if (!snapshot->backlog)
		return NULL;
	backlog_tend(snapshot->backlog);
	return triggers_follow(&snapshot->triggers, &snapshot->session->processes, cpu_returned,
			       snapshot->session->setup.notes);
}

void snapshot_close(struct snapshot *snapshot)
{
	triggers_close(&snapshot->triggers);
	backlog_close(TAKE(snapshot->backlog));
}
