/* The steps of a recording, and the order in which its parts are opened and closed. */
#include "capture/record/recorder.h"

#include <errno.h>
#include <sys/wait.h>

#include "capture/claim/claim.h"
#include "capture/failure.h"
#include "common/advice.h"

#define SCAN_PERIOD (100 * NS_PER_MS)

struct recorder *recorder_new(const struct record_settings *settings, struct notes *notes)
{
	struct recorder *recorder = calloc(1, sizeof *recorder);

	if (recorder) {
		recorder->settings = *settings;
		recorder->notes = notes;
		recorder->own_pid = getpid();
	}
	return recorder;
}

static struct error *of_machine(struct recorder *recorder, struct error *error)
{
	/* A busy sink's message has said all, and names the holder. */
	recorder->blames_machine = error && error->number != EBUSY;
	return error;
}

static struct error *copy_notes(const struct notes *from, struct notes *to)
{
	array_for_each (line, &from->lines)
		TRY(notes_add(to, "%s", *line));
	to->omitted += from->omitted;
	return NULL;
}

static struct error *find_process(struct recorder *recorder)
{
	int pid = recorder->settings.pid, process = proc_process_of(pid);

	if (process == UNKNOWN_ID || !proc_is_alive(process))
		return error_hint(error_new("there is no process %d", pid),
				  "for one in a container, give its ID as seen from here");
	if (process != pid)
		return error_hint(error_new("%d is a thread of process %d", pid, process),
				  ADVICE_WHOLE_PROCESS, process, pid);
	recorder->target = pid;
	return NULL;
}

static struct error *find_filters(struct recorder *recorder)
{
	const struct record_settings *settings = &recorder->settings;
	struct sysfs_path program = { "" };

	if (settings->command)
		program = launch_find_program(settings->command[0]);
	/* The launch will say that, with the right status. */
	if (settings->command && !*program.text)
		return NULL;

	struct filter_context context = { settings->command ? program.text : NULL, settings->pid,
					  settings->trace.features.kernel };

	for (size_t i = 0; i < settings->trace.filter_count; i++)
		TRY(filters_add(&recorder->session.filters, settings->filters[i], &context));
	return NULL;
}

struct error *recorder_plan(struct recorder *recorder)
{
	struct record_settings *settings = &recorder->settings;

	TRY(claims_restore_leftovers(SYSTEM_ROOT, recorder->notes));
	if (!settings->stream)
		TRY(recording_files_check(settings->output));
	if (settings->pid)
		TRY(find_process(recorder));
	TRY(topology_read(SYSTEM_ROOT, &recorder->topology));
	TRY(of_machine(recorder,
		       session_plan(&recorder->session, recorder->topology, &settings->trace)));
	TRY(find_filters(recorder));
	TRY(session_add_sideband(&recorder->session, settings->events));
	TRY(copy_notes(&recorder->session.plan.notes, recorder->notes));
	TRY(copy_notes(&recorder->session.plan.warnings, &recorder->warnings));
	return tell_warnings(recorder);
}

static struct error *take_target(struct recorder *recorder)
{
	const struct record_settings *settings = &recorder->settings;
	struct tracer *tracer = &recorder->tracer;

	tracer->follows = settings->trace.pauses || settings->jit ||
			  !filters_all_placed(&recorder->session.filters);
	if (!settings->command)
		return NULL;

	struct launch_setup setup = {
		settings->command, settings->trace.pinned ? &recorder->session.plan.traced : NULL,
		&recorder->signals.original_mask,
		settings->jit || !filters_all_placed(&recorder->session.filters)
	};

	TRY(launch_start(&setup, tracer, &recorder->launch));
	recorder->target = recorder->launch.pid;
	return NULL;
}

static struct error *explain_ptrace(struct error *error, const struct recorder *recorder)
{
	if (!error || error->number != EPERM || recorder->launch.failure_status)
		return error;
	return error_hint(error, ADVICE_PTRACE);
}

static struct error *open_session(struct recorder *recorder)
{
	struct session_setup setup = { .holder = "cstrace record",
				       .notes = recorder->notes,
				       .target = recorder->target,
				       .target_is_new = recorder->launch.pid,
				       .target_at_exec = recorder->launch.at_exec,
				       .scan_period = SCAN_PERIOD,
				       .window = recorder->settings.sampling.window };

	return of_machine(recorder, session_open(&recorder->session, &setup));
}

/* Only now is it known which of a running process's filters must wait for their code. */
static struct error *hold_for_filters(struct recorder *recorder)
{
	struct tracer *tracer = &recorder->tracer;

	tracer->stops_at_syscalls = !filters_all_placed(&recorder->session.filters);
	if (!tracer->stops_at_syscalls || !recorder->settings.pid)
		return NULL;
	TRY(tracer_seize_family(tracer, recorder->target));
	return tracer_pause(tracer);
}

static struct error *watch_for_new_code(struct recorder *recorder)
{
	const struct jit_setup setup = { &recorder->tracer, writer_spool(recorder->writer),
					 recorder->settings.embed_limit, &recorder->warnings };

	if (recorder->settings.pid)
		TRY(tracer_seize_family(&recorder->tracer, recorder->target));
	return jit_open(&setup, &recorder->jit);
}

struct error *recorder_start(struct recorder *recorder)
{
	TRY(signals_take(&recorder->signals));
	TRY(explain_ptrace(take_target(recorder), recorder));
	/* After the command is made, which must inherit neither. */
	allow_many_files();
	avoid_traced_cpus(&recorder->session.plan);
	TRY(open_session(recorder));
	if (recorder->session.plan.request.snapshot)
		TRY(snapshot_open(&recorder->session, !recorder->settings.ignores_handled,
				  &recorder->snapshot));
	TRY(output_open(recorder));
	/* A drain or a stop comes too late if this thread must wait for a CPU, as a user's must. */
	sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK,
			   &(struct sched_param){ .sched_priority = 1 });
	if (recorder->settings.trace.pauses)
		TRY(explain_ptrace(pauses_open(recorder), recorder));
	TRY(snapshot_guard(&recorder->snapshot));
	TRY(explain_ptrace(hold_for_filters(recorder), recorder));
	if (recorder->settings.jit)
		TRY(explain_ptrace(watch_for_new_code(recorder), recorder));
	TRY(session_read_sideband(&recorder->session));
	TRY(needed_files_add_running(&recorder->needed));
	recorder->windows.sampling = recorder->settings.sampling;
	TRY(windows_open(&recorder->windows, &recorder->session));
	return tell_warnings(recorder);
}

struct error *recorder_run(struct recorder *recorder)
{
	struct tracer *tracer = &recorder->tracer;

	recorder->released = true;
	if (recorder->launch.pid)
		TRY(launch_release(&recorder->launch));
	if (keeps_tracer(recorder))
		tracer_resume(tracer);
	else
		TRY(tracer_release(tracer));
	return watch(recorder);
}

/* A launcher or a daemon's first process ends at once, and leaves the work to its children. */
static struct error *warn_of_survivors(struct recorder *recorder)
{
	struct task_status status;
	int first = 0, count = 0;

	if (proc_is_alive(recorder->target))
		return NULL;
	map_for_each (entry, &recorder->session.processes.by_pid) {
		const struct known_process *process = entry->pointer;

		if (process->is_target && proc_is_alive(process->pid))
			first = count++ ? MIN(first, process->pid) : process->pid;
	}
	if (!count || !proc_read_status(first, &status))
		return NULL;
	return notes_add(
		&recorder->warnings,
		"the program has ended, and so has the recording, but %d process%s that it started "
		"still ran, such as %s (pid %d); " ADVICE_ATTACH,
		count, count == 1 ? "" : "es", status.name, first, first);
}

static struct error *take_the_rest(struct recorder *recorder)
{
	if (!recorder->session.began)
		return NULL;
	recorder->tally.duration = capture_now() - recorder->session.began;
	TRY(session_end(&recorder->session));
	if (recorder->snapshot.backlog)
		backlog_end(recorder->snapshot.backlog, recorder->session.stopped);
	TRY(windows_end(&recorder->windows, &recorder->session));
	recorder->tally.windows = recorder->settings.sampling.period ? recorder->windows.count : 0;
	TRY(session_poll(&recorder->session));
	if (recorder->tracer.child_ended && WIFSIGNALED(recorder->tracer.child_status))
		TRY(stack_copies_see_death(recorder->session.copies, recorder->target,
					   WTERMSIG(recorder->tracer.child_status)));
	TRY(warn_of_survivors(recorder));
	return recorder->snapshot.backlog ? output_snapshot(recorder) : NULL;
}

struct error *recorder_finish(struct recorder *recorder, char **summary)
{
	struct error *error = take_the_rest(recorder);

	error = error_first(error, jit_end(recorder->jit));
	if (recorder->launch.pid && !recorder->released)
		launch_abort(&recorder->launch, &recorder->tracer);
	error = error_first(error, tracer_release(&recorder->tracer));
	gates_close(TAKE(recorder->session.gates));
	sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){ 0 });
	/* The file is finished first: the kernel's text is stored while the events are open. */
	error = error_first(output_close(recorder), error);
	snapshot_close(&recorder->snapshot);
	if (recorder->session.began && !recorder->launch.failure_status)
		error = error_first(
			error, tally_describe(&recorder->tally, &recorder->session.plan, summary));
	error = error_first(error, session_close(&recorder->session));
	error = error_first(error, tell_warnings(recorder));
	recorder->notes->omitted += recorder->warnings.omitted;
	return error;
}

static void pass_signal_on(struct recorder *recorder)
{
	struct signals *signals = &recorder->signals;

	if (signals->ending && !signals->from_terminal)
		kill(recorder->launch.pid, signals->ending);
	signals->ending = 0;
}

static struct error *wait_for_command(struct recorder *recorder)
{
	struct tracer *tracer = &recorder->tracer;
	bool child_changed;

	TRY(tracer_collect(tracer, false));
	if (recorder->out_of_time && !tracer->child_ended)
		kill(recorder->launch.pid, SIGTERM);
	while (!tracer->child_ended) {
		tracer_resume(tracer);
		pass_signal_on(recorder);
		TRY(signals_wait(&recorder->signals, UNKNOWN_TIME, -1, &child_changed));
		TRY(tracer_collect(tracer, false));
	}
	return NULL;
}

int recorder_wait(struct recorder *recorder)
{
	if (recorder->launch.failure_status)
		return recorder->launch.failure_status;
	if (!recorder->launch.pid || !recorder->released)
		return UNKNOWN_ID;
	error_free(wait_for_command(recorder));
	if (!recorder->tracer.child_ended)
		return UNKNOWN_ID;

	int status = recorder->tracer.child_status;

	return WIFSIGNALED(status) ? STATUS_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder)
		return;
	jit_close(recorder->jit);
	writer_free(recorder->writer);
	kernel_code_free(&recorder->kernel);
	needed_files_free(&recorder->needed);
	breach_watch_free(&recorder->breach);
	tally_free(&recorder->tally);
	launch_free(&recorder->launch);
	tracer_free(&recorder->tracer);
	signals_give_back(&recorder->signals);
	topology_free(recorder->topology);
	notes_free(&recorder->warnings);
	free(recorder);
}
