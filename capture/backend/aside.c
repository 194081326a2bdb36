/* A second back end, with a plan of one CPU if it can, on the hardware that the first holds. */
#include "capture/backend/aside.h"

#include "capture/failure.h"
#include "capture/sideband/visit.h"

#define RING_SIZE (64 * KIB)
#define USER_SPACE_END (1ULL << 48)
#define VISIT_PATIENCE (200 * NS_PER_MS)

struct aside {
	struct backend backend;
	struct plan plan;
	struct planned_sink sink;
	struct gauge gauge;
	void (*run)(void *taker);
	const struct capture_output *output;
	struct error *error;
};

/* All of it on that CPU, so that little else gets into the sink. */
static void *trace_the_run(void *argument)
{
	struct aside *aside = argument;

	aside->error = backend_start(&aside->backend);
	if (!aside->error)
		aside->run(aside->output->taker);
	aside->error = error_first(aside->error, backend_stop(&aside->backend));
	return NULL;
}

static struct error *visit_and_deliver(struct aside *aside)
{
	visit_and_work(aside->plan.cpus.items->cpu->number, VISIT_PATIENCE, trace_the_run, aside);
	return TAKE(aside->error) ?: backend_deliver(&aside->backend, aside->output);
}

/* Filters would keep the run out. */
static struct error *through_same_units(struct backend *backend, struct aside *aside)
{
	const struct address_range user_space = { getpagesize(), USER_SPACE_END };

	if (!backend->ranges.count)
		return visit_and_deliver(aside);

	struct error *error =
		backend_set_ranges(&aside->backend, &user_space, 1) ?: visit_and_deliver(aside);

	return error_first(error, backend->operations->apply_ranges(backend));
}

/* An event of this thread's, which the visitor inherits. Any user who can record may open one. */
static struct error *through_own_event(struct aside *aside)
{
	int self = gettid();

	aside->plan.attachment = ATTACH_THREADS;
	aside->plan.context_ids = false;
	aside->plan.request = (struct trace_request){ .scope = SCOPE_PROCESS };
	aside->backend.setup.threads = &(struct id_list){ .items = &self, .count = 1 };
	aside->backend.buffer_size = MAX(RING_SIZE, (size_t)getpagesize());

	struct error *error = perf_operations.open(&aside->backend) ?: visit_and_deliver(aside);

	perf_operations.close(&aside->backend);
	return error;
}

static struct error *trace_aside(struct backend *backend, struct aside *aside)
{
	const struct plan *plan = backend->plan;

	if (backend->operations == &sysfs_operations) {
		if (plan->sinks.count > 1)
			TRY(select_sink(plan, aside->sink.sink));
		return through_same_units(backend, aside);
	}
	/* On old kernels a second event on a sink can crash them. */
	if (plan->attachment != ATTACH_CPUS)
		return plan->topology->pmu.has_sinks ? through_own_event(aside) : NULL;
	/* Beside the events of whole CPUs perf allows no other, but they see the run too. */
	aside->backend.perf = backend->perf;
	aside->backend.plan = plan;
	return through_same_units(backend, aside);
}

struct error *backend_trace_aside(struct backend *backend, void (*run)(void *taker),
				  const struct capture_output *output)
{
	const struct plan *plan = backend->plan;
	struct planned_cpu chosen = *plan->cpus.items;
	struct aside aside = {
		.plan = *plan, .sink.sink = chosen.sink, .run = run, .output = output
	};

	cpu_list_add(&aside.sink.cpus, chosen.cpu->number);
	aside.plan.cpus = (typeof(plan->cpus)){ .items = &chosen, .count = 1 };
	aside.plan.sinks = (typeof(plan->sinks)){ .items = &aside.sink, .count = 1 };
	aside.gauge = gauge_open(chosen.sink, sink_capacity(backend, chosen.sink));
	aside.backend =
		(struct backend){ backend->setup, &aside.plan, .operations = backend->operations,
				  .buffer_size = backend->buffer_size,
				  .gauges = { .items = &aside.gauge, .count = 1 } };

	struct error *error = trace_aside(backend, &aside);

	gauge_close(&aside.gauge);
	array_free(&aside.backend.ranges);
	array_free(&aside.backend.chunks);
	array_free(&aside.backend.losses);
	packer_free(&aside.backend.trace);
	packer_free(&aside.backend.trace_ids);
	return error;
}
