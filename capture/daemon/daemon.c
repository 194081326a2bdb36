/* Starting, reconfiguring and ending the daemon. */
#include <sched.h>
#include <sys/resource.h>

#include "capture/daemon/daemon.h"
#include "capture/failure.h"
#include "common/units.h"

/*
 * A busy CPU overwrites a crash in milliseconds, so we must not wait for a CPU. Control groups may
 * refuse real time; then the niceness has to do. Our children inherit neither.
 */
static void take_priority(void)
{
	setpriority(PRIO_PROCESS, 0, PRIO_MIN);
	if (sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK,
			       &(struct sched_param){ .sched_priority = 1 }) != 0)
		sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK,
				   &(struct sched_param){ 0 });
}

/* The default is made at the first dump, so that a read-only system needs no setting. */
static struct error *check_folder(const struct daemon_settings *settings)
{
	bool is_default = strcmp(settings->folder.path, DEFAULT_DUMP_FOLDER) == 0;

	if (is_default && !settings->triggers.watched_count && !settings->triggers.function_count)
		return NULL;

	struct error *error = dump_folder_prepare(settings->folder.path);

	return error ? error_hint(error, "name a folder on a writable disk with dump-folder")
		     : NULL;
}

struct error *daemon_replace_flight(struct daemon *daemon, const struct flight_settings *settings,
				    bool start)
{
	struct error *error = flight_close(&daemon->flight);

	error = error ?: flight_open(settings, daemon->notes, &daemon->flight);
	if (!error && start)
		error = flight_start(&daemon->flight);
	return error ? error_first(error, flight_close(&daemon->flight)) : NULL;
}

static struct error *replace_triggers(struct daemon *daemon,
				      const struct trigger_settings *settings)
{
	/* The old ones go first, since there are few breakpoints. */
	triggers_close(&daemon->triggers);
	TRY(triggers_open(settings, &daemon->triggers));
	return triggers_follow(&daemon->triggers, &daemon->flight.session.processes, false,
			       daemon->notes);
}

static struct error *start(struct daemon *daemon)
{
	const struct daemon_settings *settings = &daemon->settings;
	const struct plan *plan = &daemon->flight.session.plan;

	if (geteuid() != 0)
		return error_hint(error_new("the daemon traces every process, and so needs root"),
				  "run it with sudo");
	/* Here it means "read the configuration", also under nohup. */
	signal(SIGHUP, SIG_DFL);
	TRY(signals_take(&daemon->signals));
	allow_many_files();
	TRY(claims_restore_leftovers(SYSTEM_ROOT, daemon->notes));
	TRY(writers_open(&daemon->writers));
	/* First, so that a second daemon hears who holds the sink. */
	TRY(daemon_replace_flight(daemon, &settings->flight, true));
	TRY(check_folder(settings));
	TRY(replace_triggers(daemon, &settings->triggers));
	take_priority();
	TRY(server_listen(&daemon->server, settings->socket, settings->group));
	return notes_add(daemon->notes, "tracing CPU%s %s; listening at %s",
			 plural(plan->cpus.count), cpu_list_format(&plan->traced).text,
			 settings->socket);
}

struct error *daemon_open(const struct daemon_settings *settings, struct notes *notes,
			  struct daemon **result)
{
	struct daemon *daemon = *result = calloc(1, sizeof *daemon);

	TRY_ALLOC(daemon);
	daemon->settings = *settings;
	daemon->notes = notes;
	return start(daemon);
}

/* The step that costs the backlog comes last. */
static struct error *apply(struct daemon *daemon, const struct daemon_settings *settings,
			   bool is_tracing)
{
	bool needs_flight = !flight_settings_equal(&settings->flight, &daemon->settings.flight);

	if (needs_flight)
		TRY(flight_check(&settings->flight));
	TRY(check_folder(settings));
	TRY(replace_triggers(daemon, &settings->triggers));
	TRY(server_listen(&daemon->server, settings->socket, settings->group));
	return needs_flight ? daemon_replace_flight(daemon, &settings->flight, is_tracing) : NULL;
}

static struct error *go_back(struct daemon *daemon, bool is_tracing)
{
	const struct daemon_settings *settings = &daemon->settings;
	struct error *error = server_listen(&daemon->server, settings->socket, settings->group);

	triggers_close(&daemon->triggers);
	error = error_first(error, triggers_open(&settings->triggers, &daemon->triggers));
	if (daemon->flight.backlog)
		return error;
	return error_first(error, daemon_replace_flight(daemon, &settings->flight, is_tracing));
}

struct error *daemon_reconfigure(struct daemon *daemon, const struct daemon_settings *settings)
{
	bool is_tracing = session_is_tracing(&daemon->flight.session);
	struct error *error = apply(daemon, settings, is_tracing);

	if (!error) {
		daemon->settings = *settings;
		return NULL;
	}

	struct error *worse = go_back(daemon, is_tracing);

	if (worse)
		error = error_hint(error, "and the old settings now fail too: %s", worse->message);
	error_free(worse);
	return error;
}

struct error *daemon_close(struct daemon *daemon)
{
	if (!daemon)
		return NULL;
	server_close(&daemon->server);
	triggers_close(&daemon->triggers);

	struct error *error = flight_close(&daemon->flight);

	if (daemon->writers)
		error = error_first(error, writers_collect(daemon->writers, true, &daemon->counts,
							   daemon->notes));
	writers_close(daemon->writers);
	signals_give_back(&daemon->signals);
	free(daemon->last_complaint);
	free(daemon);
	return error;
}
