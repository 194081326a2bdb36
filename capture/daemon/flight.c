/* Opening, running and closing the daemon's capture. */
#include "capture/daemon/flight.h"

#include <errno.h>
#include <malloc.h>

#include "capture/doctor/doctor.h"
#include "capture/failure.h"

/* Reading /proc takes long, and must not itself cause the next loss. */
#define SCAN_PERIOD NS_PER_SECOND

static bool requests_equal(const struct trace_request *a, const struct trace_request *b)
{
	return memcmp(&a->cpus, &b->cpus, sizeof a->cpus) == 0 && a->backend == b->backend &&
	       strcmp(a->sink ?: "", b->sink ?: "") == 0 && a->buffer_size == b->buffer_size &&
	       a->stack_size == b->stack_size &&
	       memcmp(&a->features, &b->features, sizeof a->features) == 0;
}

bool flight_settings_equal(const struct flight_settings *a, const struct flight_settings *b)
{
	if (a->events.name_count != b->events.name_count)
		return false;
	for (size_t i = 0; i < a->events.name_count; i++)
		if (strcmp(a->events.names[i], b->events.names[i]) != 0)
			return false;
	return requests_equal(&a->trace, &b->trace) &&
	       a->events.call_chains == b->events.call_chains &&
	       a->sideband_size == b->sideband_size;
}

/* A busy sink's message has said all, and names the holder. */
static struct error *of_machine(struct error *error)
{
	if (!error || error->number == EBUSY || error->kind == ERROR_USAGE)
		return error;
	return doctor_explain(SYSTEM_ROOT, error);
}

static struct error *make_plan(const struct flight_settings *settings, struct flight *flight)
{
	struct trace_request request = settings->trace;

	request.scope = SCOPE_CPUS;
	request.snapshot = true;
	TRY(topology_read(SYSTEM_ROOT, &flight->topology));
	TRY(of_machine(session_plan(&flight->session, flight->topology, &request)));
	/* The settings may go before the flight does, and the sinks are chosen now. */
	flight->session.plan.request.sink = NULL;
	array_for_each (cpu, &flight->topology->cpus)
		if (!cpu->online &&
		    (!cpu_list_count(&request.cpus) || cpu_list_has(&request.cpus, cpu->number)))
			cpu_list_add(&flight->awaited, cpu->number);
	return session_add_sideband(&flight->session, settings->events);
}

struct error *flight_check(const struct flight_settings *settings)
{
	struct flight trial = { 0 };
	struct error *error = make_plan(settings, &trial);

	return error_first(error, flight_close(&trial));
}

struct error *flight_open(const struct flight_settings *settings, struct notes *notes,
			  struct flight *flight)
{
	struct session *session = &flight->session;

	TRY(make_plan(settings, flight));
	array_for_each (line, &session->plan.notes.lines)
		TRY(notes_add(notes, "%s", *line));
	array_for_each (line, &session->plan.warnings.lines)
		TRY(notes_add(notes, "%s", *line));
	avoid_traced_cpus(&session->plan);
	TRY(of_machine(session_open(
		session,
		&(struct session_setup){ "cstrace daemon", notes, .scan_period = SCAN_PERIOD,
					 .copy_room = settings->sideband_size / 2 })));
	TRY(backlog_open(session, settings->sideband_size, &flight->backlog));
	session->processes.holds_files = true;
	return session_connect(session, backlog_input(flight->backlog));
}

static struct error *stop(struct flight *flight)
{
	struct error *error = session_stop(&flight->session);

	backlog_end(flight->backlog, flight->session.stopped);
	return error_first(error, session_poll(&flight->session));
}

struct error *flight_start(struct flight *flight)
{
	TRY(session_read_sideband(&flight->session));
	TRY(backlog_begin(flight->backlog));
	/* Only now: while the trace runs, giving memory back would hold up the reading of it. */
	malloc_trim(0);

	struct error *error = session_start(&flight->session);

	return error ? error_first(error, stop(flight)) : NULL;
}

/* The last drain's trace stays, lest a dump just before a crash take its history away. */
static void drop_old_trace(struct flight *flight)
{
	backlog_drop_trace(flight->backlog, flight->stop_before_last);
	flight->stop_before_last = flight->session.stopped;
}

struct error *flight_stop(struct flight *flight)
{
	drop_old_trace(flight);
	return stop(flight);
}

struct error *flight_drain(struct flight *flight)
{
	if (!session_is_tracing(&flight->session))
		return NULL;
	drop_old_trace(flight);

	struct error *error = session_drain(&flight->session);

	return session_is_tracing(&flight->session) ? error : error_first(error, stop(flight));
}

struct error *flight_tend(struct flight *flight, bool *cpu_returned)
{
	TRY(session_poll(&flight->session));
	backlog_tend(flight->backlog);
	return session_tend(&flight->session, cpu_returned);
}

bool flight_is_outgrown(const struct flight *flight)
{
	const char *root = flight->topology->root;

	/* The kernel may find a CPU's trace unit only when that first comes online. */
	array_for_each (cpu, &flight->session.hotplug.cpus)
		if (cpu->watched && cpu_list_has(&flight->awaited, cpu->number) &&
		    (topology_cpu(flight->topology, cpu->number)->unit ||
		     sysfs_exists(sysfs_path(root, CS_ETM_PMU).text,
				  sysfs_path(".", "cpu%d", cpu->number).text)))
			return true;
	return false;
}

struct error *flight_close(struct flight *flight)
{
	backlog_close(flight->backlog);

	struct error *error = session_close(&flight->session);

	topology_free(flight->topology);
	*flight = (struct flight){ 0 };
	return error;
}
