/* The order in which a capture's parts are opened, started, stopped and closed. */
#include "capture/session/session.h"

#include "capture/failure.h"

#define LOOK_PERIOD (10 * NS_PER_MS)
#define SWEEP_PERIOD (250 * NS_PER_MS)
#define MEASURING_PERIOD (10 * NS_PER_SECOND)

/* Roughly, the trace of the code that reads them. A stack is only copied, with few branches. */
#define TRACE_PER_RECORD_BYTE 8
#define STACK_BYTES_PER_TRACE_BYTE 16

struct error *session_plan(struct session *session, const struct topology *topology,
			   const struct trace_request *request)
{
	TRY(plan_make(topology, request, rights_probe(), &session->plan));
	session->processes.traced = session->plan.traced;
	session->processes.follows_children = request->scope != SCOPE_THREAD;
	return NULL;
}

struct error *session_add_sideband(struct session *session, struct event_request request)
{
	request.privileged = session->plan.rights.whole_cpus;
	return event_list_make(session->plan.topology->root, &request, &session->events);
}

static struct error *list_threads(struct session *session)
{
	enum trace_scope scope = session->plan.request.scope;

	if (scope == SCOPE_CPUS)
		return NULL;
	if (scope == SCOPE_PROCESS && !session->setup.target_is_new)
		return proc_list_family_threads(session->setup.target, &session->threads);
	TRY_ALLOC(array_push(&session->threads, session->setup.target));
	return NULL;
}

static struct error *open_sideband(struct session *session)
{
	const struct plan *plan = &session->plan;
	struct feed_setup feed = { .events = &session->events,
				   .online = plan->topology->online,
				   .traced = plan->traced,
				   .whole_cpus = plan->rights.whole_cpus,
				   .threads = &session->threads,
				   .inherit = plan->request.scope == SCOPE_PROCESS };

	array_for_each (cpu, &plan->topology->cpus)
		cpu_list_add(&feed.present, cpu->number);
	TRY(hotplug_open(plan, &session->hotplug));
	return feed_open(&feed, &session->feed);
}

static struct error *open_stack_copies(struct session *session)
{
	struct stack_copies_setup setup = {
		.plan = &session->plan,
		.processes = &session->processes,
		.threads = &session->threads,
		.output = &session->output,
		.notes = session->setup.notes,
		.target_is_new = session->setup.target_is_new,
		.capacity = UINT64_MAX,
		.window = session->setup.window,
		.room = session->setup.copy_room,
	};

	array_for_each (gauge, &session->backend->gauges)
		setup.capacity = MIN(setup.capacity, gauge->capacity);
	return stack_copies_open(&setup, &session->copies);
}

struct error *session_open(struct session *session, const struct session_setup *setup)
{
	session->setup = *setup;
	TRY(list_threads(session));
	if (session->events.count)
		TRY(open_sideband(session));
	TRY(backend_open(&(struct backend_setup){ &session->plan, setup->holder, &session->threads,
						  setup->notes },
			 &session->backend));
	return session->feed ? open_stack_copies(session) : NULL;
}

/* The scheduler's events stay, since they also tell of the thread that the gate preempts. */
static bool is_a_gates_event(const struct session *session, const struct record *record)
{
	return session->gates && record->header->type == PERF_RECORD_SAMPLE &&
	       record->tid == gates_thread(session->gates, record->cpu) &&
	       RECORD_AS(sample_record, record)->event - EVENT_ID_SIDEBAND <
		       session->events.count &&
	       !session->events.items[RECORD_AS(sample_record, record)->event - EVENT_ID_SIDEBAND]
			.about_others;
}

static struct error *take_record(void *taker, const struct record *record)
{
	struct session *session = taker;

	if (is_a_gates_event(session, record))
		return NULL;
	TRY(processes_see(&session->processes, record));
	TRY(stack_copies_see(session->copies, record));
	session->missed_records |= record->header->type == PERF_RECORD_LOST;
	return session->output.record(session->output.taker, record);
}

static struct error *take_chunk(void *taker, const struct trace_chunk *chunk)
{
	struct session *session = taker;

	TRY(stack_copies_see_chunk(session->copies, chunk));
	return session->output.chunk(session->output.taker, chunk);
}

static struct error *take_loss(void *taker, const struct trace_loss *loss)
{
	const struct capture_output *output = &((struct session *)taker)->output;

	return output->loss(output->taker, loss);
}

static struct proc_scan scan_at(const struct session *session, uint64_t time)
{
	return (struct proc_scan){ .output = &session->input,
				   .time = time,
				   .data_mappings = session->events.items->attr.mmap_data };
}

/* Enters the target in the table, with the descendants that it has if `family`. */
static struct error *find_targets(struct session *session, bool family, struct id_list *pids)
{
	if (family && session->plan.request.scope == SCOPE_PROCESS)
		TRY(proc_list_family(session->setup.target, pids));
	else if (session->setup.target)
		TRY_ALLOC(array_push(pids, session->setup.target));
	array_for_each (pid, pids)
		TRY(processes_add_target(&session->processes, *pid));
	return NULL;
}

struct error *session_connect(struct session *session, struct capture_output output)
{
	AUTO_IDS struct id_list targets = { 0 };

	session->output = output;
	session->input = (struct capture_output){ take_record, take_chunk, take_loss, session };
	if (!session->feed)
		return NULL;

	struct proc_scan scan = scan_at(session, 0);

	/* In this order, no mapping falls between the two. */
	TRY(feed_start(session->feed));
	TRY(find_targets(session, !session->setup.target_is_new, &targets));
	scan.skipped = session->setup.target_at_exec ? session->setup.target : 0;
	TRY(proc_scan_all(&scan));
	scan.time = capture_now();
	return scan.skipped ? proc_scan_process(&scan, scan.skipped, true) : NULL;
}

/* Makes up for records that were missed. */
static struct error *scan_again(struct session *session)
{
	struct proc_scan scan = scan_at(session, capture_now());
	AUTO_IDS struct id_list targets = { 0 };

	session->missed_records = false;
	if (session->plan.request.scope == SCOPE_CPUS)
		return proc_scan_all(&scan);
	TRY(find_targets(session, true, &targets));
	array_for_each (pid, &targets)
		TRY(proc_scan_process(&scan, *pid, false));
	return NULL;
}

/* Every start of the trace passes here, also that of a drain. */
static struct error *turn_on(struct session *session)
{
	uint64_t starting = capture_now();

	TRY(backend_start(session->backend));
	stack_copies_resume(session->copies, starting);
	return NULL;
}

/* And every stop here. */
static struct error *turn_off(struct session *session)
{
	stack_copies_stop(session->copies);
	return backend_stop(session->backend);
}

static struct error *add_gate_entry(struct session *session, int tid, int cpu)
{
	const int32_t fields[] = { getpid(), tid, cpu };

	return session_add_entry(session, TRAILER_GATE, capture_now(), fields, sizeof fields);
}

struct error *session_open_gates(struct session *session, int alarm_fd)
{
	TRY(gates_open(session->backend, alarm_fd, &session->gates));
	cpu_list_for_each (cpu, &session->plan.traced)
		if (session->gates)
			TRY(add_gate_entry(session, gates_thread(session->gates, cpu), cpu));
	return add_gate_entry(session, gettid(), UNKNOWN_ID);
}

/* In a hold, so that the gates learn where the sink's buffer is before anything fills it. */
static struct error *turn_on_held(struct session *session)
{
	gates_hold(session->gates);

	struct error *error = turn_on(session);

	gates_release(session->gates);
	return error;
}

static struct error *send_clock_sample(struct session *session)
{
	const struct clock_sample *sample = &session->clock_sample;

	if (!sample->ticks)
		return NULL;
	return session_add_entry(session, TRAILER_CLOCK_SAMPLE, session->stopped, sample,
				 sizeof *sample);
}

/* A backlog may have forgotten the measurement before, which the last moments need too. */
static struct error *measure_clock(struct session *session)
{
	if (!session->feed || session->plan.request.features.no_timestamps)
		return NULL;

	struct clock_sample sample = clock_measure(session->backend);

	session->last_measuring = capture_now();
	if (session->plan.request.snapshot)
		TRY(send_clock_sample(session));
	if (!sample.ticks)
		return NULL;
	session->clock_sample = sample;
	return send_clock_sample(session);
}

struct error *session_start(struct session *session)
{
	struct filters *filters = &session->filters;
	struct error *error = NULL;
	size_t placed = 0;

	if (!session->began)
		TRY(measure_clock(session) ?: stack_copies_start(session->copies));
	array_for_each (filter, filters)
		placed += filter->placed;
	if (placed && (filters->changed || !session->began))
		TRY(filters_apply(filters, session->backend, &placed));
	filters->changed = false;
	if (placed || !filters->count)
		error = session->gates ? turn_on_held(session) : turn_on(session);
	if (error)
		return error_first(error, backend_stop(session->backend));
	if (!session->began)
		session->began = capture_now();
	return NULL;
}

static struct error *stop(struct session *session)
{
	struct error *error = session_is_tracing(session) ? turn_off(session) : NULL;

	session->stopped = capture_now();
	return error;
}

/* A snapshot's every stop may be for a dump. CPUs that gates hold are not to be had. */
struct error *session_stop(struct session *session)
{
	bool was_tracing = session_is_tracing(session);

	TRY(stop(session));
	if (!was_tracing || session->gates)
		return NULL;
	return session->plan.request.snapshot ||
			       session->stopped - session->last_measuring >= MEASURING_PERIOD
		       ? measure_clock(session)
		       : NULL;
}

bool session_is_tracing(const struct session *session)
{
	return session->backend && backend_is_running(session->backend);
}

size_t session_cost_of_reading(const struct session *session)
{
	return (session->feed ? feed_unread(session->feed) * TRACE_PER_RECORD_BYTE : 0) +
	       stack_copies_unread(session->copies) / STACK_BYTES_PER_TRACE_BYTE;
}

struct error *session_read_sideband(struct session *session)
{
	if (session->feed)
		TRY(feed_read(session->feed, &session->input));
	return stack_copies_read(session->copies);
}

struct error *session_poll(struct session *session)
{
	TRY(session_read_sideband(session));
	return backend_deliver(session->backend, &session->input);
}

struct error *session_add_entry(struct session *session, enum trailer_tag tag, uint64_t time,
				const void *fields, size_t size)
{
	return record_send_entry(tag, time, fields, size, &session->output);
}

/* The output is given nothing until the trace runs again, so that little is missed. */
struct error *session_drain(struct session *session)
{
	struct trace_loss loss = { capture_now(), 0, UNKNOWN_ID, TRAILER_LOSS_DRAIN };
	/* What one sink gave is worth having also if another has failed. */
	struct error *stopping = session_stop(session), *starting = session_start(session);

	if (starting)
		return error_first(starting, stopping);
	loss.end = capture_now();
	return error_first(stopping, take_loss(session, &loss) ?: session_poll(session));
}

bool is_due(uint64_t *last, uint64_t period)
{
	uint64_t now = capture_now();

	if (now - *last < period)
		return false;
	*last = now;
	return true;
}

struct error *session_tend(struct session *session, bool *cpu_returned)
{
	if (is_due(&session->last_look, LOOK_PERIOD))
		TRY(hotplug_follow(&session->hotplug, session->feed, session->backend,
				   &session->input, cpu_returned));
	session->missed_records |= *cpu_returned;
	if (*cpu_returned)
		stack_copies_renew(session->copies);
	if (session->missed_records && is_due(&session->last_scan, session->setup.scan_period))
		TRY(scan_again(session));
	return is_due(&session->last_sweep, SWEEP_PERIOD) ? processes_sweep(&session->processes)
							  : NULL;
}

struct error *session_end(struct session *session)
{
	TRY(stop(session));
	gates_close(TAKE(session->gates));
	if (session->feed)
		TRY(feed_stop(session->feed));
	return measure_clock(session);
}

struct error *session_close(struct session *session)
{
	gates_close(session->gates);

	struct error *error = backend_close(session->backend);

	stack_copies_close(session->copies);
	feed_close(session->feed);
	hotplug_close(&session->hotplug);
	processes_free(&session->processes);
	id_list_free(&session->threads);
	filters_free(&session->filters);
	event_list_free(&session->events);
	plan_free(&session->plan);
	*session = (struct session){ 0 };
	return error;
}
