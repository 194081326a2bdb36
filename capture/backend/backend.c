/* What is the same for both back ends: setting up, sizing the buffers, and handing over. */
#include "capture/backend/backend.h"

#include <errno.h>
#include <fcntl.h>

#include "capture/backend/unit_reset.h"
#include "capture/failure.h"
#include "capture/sideband/records.h"
#include "common/advice.h"
#include "common/units.h"

#define DEFAULT_BUFFER_SIZE (4 * MIB)
#define SMALLEST_DEFAULT_SIZE (64 * KIB)

uint64_t backend_capacity(const struct backend *backend)
{
	uint64_t smallest = UINT64_MAX;

	array_for_each (gauge, &backend->gauges)
		smallest = MIN(smallest, gauge->capacity);
	return smallest;
}

/* A unit can lose its state when its core is powered down. The hold ends with the descriptor. */
static struct error *hold_off_deep_idle(struct backend *backend)
{
	const int32_t no_latency = 0;
	struct sysfs_path path = sysfs_path(backend->plan->topology->root, "dev/cpu_dma_latency");

	backend->idle_hold = open(path.text, O_WRONLY | O_CLOEXEC);
	if (backend->idle_hold < 0 && errno == ENOENT)
		return NULL;
	if (backend->idle_hold >= 0 &&
	    write(backend->idle_hold, &no_latency, sizeof no_latency) > 0)
		return NULL;
	return notes_add(
		backend->setup.notes,
		"cannot hold off deep idle through %s, so a CPU that sleeps may stop tracing",
		path.text);
}

/* A power of two, as perf's rings must be. */
static uint64_t first_buffer_size(const struct plan *plan)
{
	uint64_t wanted = plan->request.buffer_size, size = getpagesize();

	if (!wanted) {
		wanted = DEFAULT_BUFFER_SIZE;
		array_for_each (used, &plan->sinks)
			if (used->sink->resizable && plan->rights.sysfs)
				wanted = MAX(wanted, used->sink->size);
	}
	while (size < wanted)
		size *= 2;
	return size;
}

static void forget_trace(struct backend *backend)
{
	backend->trace.size = backend->chunks.count = backend->losses.count = 0;
}

static struct error *try_a_start(struct backend *backend)
{
	TRY(backend_start(backend));
	TRY(backend_stop(backend));
	array_for_each (loss, &backend->losses)
		if (loss->cause == TRAILER_LOSS_SINK_BUSY)
			return error_start_refused(backend->plan->sinks.items->sink->name);
	forget_trace(backend);
	return NULL;
}

static struct error *set_up(struct backend *backend)
{
	array_for_each (used, &backend->plan->sinks) {
		if (used->sink->resizable && backend->claim)
			TRY(sysfs_write(used->sink->path, "buffer_size", "%#llx\n",
					(unsigned long long)backend->buffer_size));
		TRY_ALLOC(array_reserve(&backend->gauges, backend->gauges.count + 1));
		backend->gauges.items[backend->gauges.count++] =
			gauge_open(used->sink, sink_capacity(backend, used->sink));
	}
	TRY(backend->operations->open(backend));
	return backend->plan->attachment == ATTACH_CPUS ? try_a_start(backend) : NULL;
}

static void take_down(struct backend *backend)
{
	error_free(backend_stop(backend));
	forget_trace(backend);
	if (backend->operations->close)
		backend->operations->close(backend);
	array_for_each (gauge, &backend->gauges)
		gauge_close(gauge);
	array_free(&backend->gauges);
}

/* Contiguous memory, and a user's locked memory, may be short of the default size. */
static struct error *set_up_largest(struct backend *backend)
{
	bool chosen = backend->plan->request.buffer_size;

	for (backend->buffer_size = first_buffer_size(backend->plan);; backend->buffer_size /= 2) {
		struct error *error = set_up(backend);

		if (!error || (error->number != ENOMEM && error->number != EPERM))
			return error;
		if (chosen)
			return error_hint(error,
					  "there may be no room for %s: " ADVICE_SMALLER_BUFFER,
					  format_size(backend->buffer_size).text);
		if (backend->buffer_size <= SMALLEST_DEFAULT_SIZE)
			return error;
		error_free(error);
		take_down(backend);
	}
}

static struct error *open_parts(struct backend *backend)
{
	const struct plan *plan = backend->plan;

	TRY(borrow_hardware(plan, backend->setup.command, &backend->claim));
	backend->to_reset = units_needing_reset(plan);
	TRY(hold_off_deep_idle(backend));
	TRY(set_up_largest(backend));
	return describe_trace(plan, plan->attachment == ATTACH_CPUS, &backend->description);
}

struct error *backend_open(const struct backend_setup *setup, struct backend **result)
{
	struct backend *backend = malloc(sizeof *backend);

	TRY_ALLOC(backend);
	*backend = (struct backend){
		.setup = *setup,
		.plan = setup->plan,
		.operations = setup->plan->request.backend == BACKEND_SYSFS ? &sysfs_operations
									    : &perf_operations,
		.idle_hold = -1,
	};

	struct error *error = open_parts(backend);

	if (error)
		return error_first(error, backend_close(backend));
	*result = backend;
	return NULL;
}

const struct trace_description *backend_description(const struct backend *backend)
{
	return &backend->description;
}

struct error *backend_set_ranges(struct backend *backend, const struct address_range *ranges,
				 size_t count)
{
	backend->ranges.count = 0;
	for (size_t i = 0; i < count; i++)
		TRY_ALLOC(array_push(&backend->ranges, ranges[i]));
	return backend->operations->apply_ranges(backend);
}

struct error *backend_start(struct backend *backend)
{
	if (backend->running)
		return NULL;
	/* Also after a failure, some sources may be on. */
	backend->running = true;
	backend->started = capture_now();
	return backend->operations->start(backend);
}

struct error *backend_stop(struct backend *backend)
{
	if (!backend->running)
		return NULL;
	backend->running = false;
	return backend->operations->stop(backend);
}

bool backend_is_running(const struct backend *backend)
{
	return backend->running;
}

static struct error *send_waiting(struct backend *backend, const struct capture_output *output)
{
	const uint8_t *bytes = backend->trace.bytes;

	for (size_t at = 0; output->record && at < backend->trace_ids.size;) {
		struct record record = record_of((const void *)(backend->trace_ids.bytes + at));

		TRY(output->record(output->taker, &record));
		at += record.header->size;
	}
	array_for_each (loss, &backend->losses)
		if (output->loss)
			TRY(output->loss(output->taker, loss));
	array_for_each (chunk, &backend->chunks) {
		chunk->bytes = bytes;
		bytes += chunk->size;
		TRY(output->chunk(output->taker, chunk));
	}
	return NULL;
}

struct error *backend_deliver(struct backend *backend, const struct capture_output *output)
{
	if (backend->operations->collect)
		TRY(backend->operations->collect(backend));

	struct error *error = send_waiting(backend, output);

	backend->trace_ids.size = 0;
	forget_trace(backend);
	return error;
}

int backend_percent_full(struct backend *backend)
{
	int fullest = 0;

	array_for_each (gauge, &backend->gauges) {
		int percent = gauge_read(gauge);

		fullest = MAX(fullest, percent);
	}
	return fullest;
}

struct error *backend_resume_cpu(struct backend *backend, int cpu)
{
	return backend->operations->resume_cpu(backend, cpu);
}

struct error *backend_close(struct backend *backend)
{
	if (!backend)
		return NULL;
	take_down(backend);
	units_reset(backend->plan, &backend->to_reset);

	struct error *error = claim_release(backend->claim);

	close_descriptor(&backend->idle_hold);
	array_free(&backend->description.sources);
	array_free(&backend->ranges);
	array_free(&backend->chunks);
	array_free(&backend->losses);
	packer_free(&backend->trace);
	packer_free(&backend->trace_ids);
	free(backend);
	return error;
}
