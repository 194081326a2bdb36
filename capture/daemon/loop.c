/* The daemon's loop: triggers first, then signals, clients and chores. */
#include <errno.h>
#include <sys/signalfd.h>

#include "capture/daemon/daemon.h"

/* Logs a failure that the daemon outlives. One that keeps coming is told once. */
static struct error *complain(struct daemon *daemon, struct error *failure)
{
	struct error *error = NULL;

	if (failure && strcmp(failure->message, daemon->last_complaint ?: "") != 0) {
		error = notes_add_error(daemon->notes, failure);
		free(daemon->last_complaint);
		daemon->last_complaint = strdup(failure->message);
	}
	error_free(failure);
	return error;
}

static struct dump_setup dump_setup_of(const struct daemon *daemon, const struct trigger *trigger)
{
	return (struct dump_setup){ .flight = &daemon->flight,
				    .trigger = trigger,
				    .embed_limit = daemon->settings.embed_limit,
				    .command_line = daemon->settings.command_line };
}

/* Each kind has its own clock, so that a function that is called often hides no crash. */
static const char *reason_to_skip(const struct daemon *daemon, enum trigger_kind kind)
{
	uint64_t last = daemon->last_dumps[kind];

	if (kind != TRIGGER_SIGNAL && !session_is_tracing(&daemon->flight.session))
		return "tracing is stopped";
	if (last && capture_now() - last < daemon->settings.dump_interval)
		return "the last one was less than dump-interval ago";
	return writers_have_room(daemon->writers, false) ? NULL : "others are still being written";
}

static struct error *fire(struct daemon *daemon, const struct trigger *trigger)
{
	const char *reason = reason_to_skip(daemon, trigger->kind);
	bool has_told = daemon->told_of_skipping[trigger->kind];

	daemon->told_of_skipping[trigger->kind] = reason;
	if (reason) {
		daemon->counts.skipped++;
		return has_told
			       ? NULL
			       : notes_add(daemon->notes, "%s: no dump: %s", trigger->text, reason);
	}
	daemon->last_dumps[trigger->kind] = capture_now();
	/* What one sink gave is worth a dump also if another has failed. */
	TRY(complain(daemon, flight_drain(&daemon->flight)));

	struct dump_setup setup = dump_setup_of(daemon, trigger);
	struct error *error =
		writers_dump_to_folder(daemon->writers, &setup, &daemon->settings.folder);

	daemon->counts.failed += error != NULL;
	return complain(daemon, error);
}

static struct error *take_triggers(struct daemon *daemon)
{
	uint64_t now = capture_now();
	struct trigger trigger;

	TRY(complain(daemon, session_read_sideband(&daemon->flight.session)));
	while (triggers_take(&daemon->triggers, now, &daemon->flight.session.processes, &trigger))
		TRY(fire(daemon, &trigger));
	return NULL;
}

/* One at a time, so that none hides another. */
static struct error *take_signal(struct daemon *daemon, enum daemon_wish *wish)
{
	struct signalfd_siginfo info;

	if (read(daemon->signals.fd, &info, sizeof info) != sizeof info)
		return NULL;
	switch (info.ssi_signo) {
	case SIGUSR2:
		return fire(daemon, &(struct trigger){ TRIGGER_SIGNAL, .text = "SIGUSR2" });
	case SIGCHLD:
		return writers_collect(daemon->writers, false, &daemon->counts, daemon->notes);
	case SIGHUP:
		*wish = DAEMON_RELOAD;
		return NULL;
	case SIGINT:
	case SIGTERM:
	case SIGQUIT:
	case SIGXCPU:
		*wish = DAEMON_END;
		return NULL;
	default:
		return NULL;
	}
}

static struct error *answer_status(const struct daemon *daemon, int client, bool as_json)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	TRY_ALLOC(out);
	(as_json ? status_show_json : status_show_text)(out, daemon);
	TRY_ALLOC(fclose(out) == 0);
	reply_send(client, text, -1);
	return NULL;
}

static struct error *answer_dump(struct daemon *daemon, int client)
{
	struct trigger trigger = { TRIGGER_REQUEST, .text = "cstrace ctl dump" };
	struct dump_setup setup = dump_setup_of(daemon, &trigger);

	TRY(complain(daemon, flight_drain(&daemon->flight)));
	return writers_dump_for_client(daemon->writers, &setup, client);
}

static struct error *answer_switch(struct daemon *daemon, int client, bool on)
{
	if (on != session_is_tracing(&daemon->flight.session)) {
		TRY(on ? flight_start(&daemon->flight) : flight_stop(&daemon->flight));
		TRY(notes_add(daemon->notes, "tracing %s", on ? "started" : "stopped"));
	}
	reply_send(client, "", -1);
	return NULL;
}

static struct error *answer(struct daemon *daemon, const struct client *client)
{
	const char *request = client->request;

	if (strcmp(request, REQUEST_STATUS) == 0 || strcmp(request, REQUEST_STATUS_JSON) == 0)
		return answer_status(daemon, client->fd, strcmp(request, REQUEST_STATUS) != 0);
	if (strcmp(request, REQUEST_START) == 0 || strcmp(request, REQUEST_STOP) == 0)
		return answer_switch(daemon, client->fd, strcmp(request, REQUEST_START) == 0);
	if (strcmp(request, REQUEST_DUMP) == 0)
		return answer_dump(daemon, client->fd);
	return error_new("unknown request; the daemon knows status, start, stop and dump");
}

/* A request for a dump waits until there is room for its writer. */
static void serve(struct daemon *daemon)
{
	struct server *server = &daemon->server;

	for (size_t i = 0; i < server->client_count;) {
		struct client *client = &server->clients[i];

		if (!client->is_ready || (strcmp(client->request, REQUEST_DUMP) == 0 &&
					  !writers_have_room(daemon->writers, true))) {
			i++;
			continue;
		}

		struct error *error = answer(daemon, client);

		if (error)
			reply_send_error(client->fd, error);
		server_dismiss(server, client);
	}
}

static struct error *do_chores(struct daemon *daemon)
{
	struct flight *flight = &daemon->flight;
	bool cpu_returned = false;

	daemon->last_tending = capture_now();
	TRY(complain(daemon, flight_tend(flight, &cpu_returned)));
	TRY(complain(daemon, triggers_follow(&daemon->triggers, &flight->session.processes,
					     cpu_returned, daemon->notes)));
	/* While it is stopped, someone may still want what it holds. */
	if (!session_is_tracing(&flight->session) || !flight_is_outgrown(flight))
		return NULL;
	TRY(daemon_replace_flight(daemon, &daemon->settings.flight, true));
	return notes_add(daemon->notes, "another CPU has come online: tracing CPUs %s anew",
			 cpu_list_format(&flight->session.plan.traced).text);
}

static uint64_t time_to_chores(const struct daemon *daemon)
{
	uint64_t period = backlog_period(daemon->flight.backlog);
	uint64_t passed = capture_now() - daemon->last_tending;

	return period - MIN(passed, period);
}

struct error *daemon_step(struct daemon *daemon, enum daemon_wish *wish)
{
	enum {
		TRIGGERS,
		SIGNALS,
		SERVER
	};
	struct pollfd list[SERVER + SERVER_POLL_SIZE] = {
		[TRIGGERS] = { .fd = triggers_wake_fd(&daemon->triggers), .events = POLLIN },
		[SIGNALS] = { .fd = daemon->signals.fd, .events = POLLIN },
	};

	*wish = DAEMON_GO_ON;
	if (!daemon->flight.backlog)
		return error_new("the daemon has lost the trace hardware, and ends");

	struct timespec timeout = { .tv_nsec = (long)time_to_chores(daemon) };

	if (ppoll(list, SERVER + server_poll_list(&daemon->server, list + SERVER), &timeout, NULL) <
		    0 &&
	    errno != EINTR)
		return error_errno("cannot wait for events");
	TRY(take_triggers(daemon));
	if (list[SIGNALS].revents)
		TRY(take_signal(daemon, wish));
	server_read(&daemon->server, list + SERVER);
	serve(daemon);
	return time_to_chores(daemon) ? NULL : do_chores(daemon);
}
