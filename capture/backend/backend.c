/* What is the same for both back ends: setting up, sizing the buffers, and handing over. */
#include "capture/backend/backend.h"

#include <errno.h>
#include <fcntl.h>

#include "capture/backend/unit_reset.h"
#include "capture/failure.h"
#include "capture/sideband/records.h"
#include "common/advice.h"
#include "common/units.h"

#define SMALLEST_DEFAULT_SIZE (64 * KIB)
#define LARGEST_DEFAULT_SIZE (128 * MIB)
#define LARGEST_PAUSED_SIZE (16 * MIB)
#define LARGEST_UNSCATTERED_SIZE (512 * KIB)

/* The sink's buffer, perf's ring and our two copies then take a quarter of what is available. */
#define MEMORY_SHARE 16

#define SHORTEST_LOOK_PERIOD (100 * NS_PER_US)
#define LONGEST_LOOK_PERIOD (8 * NS_PER_MS)

/* A drain begins with this much room left, or with half of a smaller sink. */
#define HEADROOM (8 * MIB)

/* A pause begins at a quarter, as nothing is gained by waiting; and at this much, to be short. */
#define MOST_PER_PAUSE (4 * MIB)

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

/* What the board can spare for an ETR or a TRBE that is to be drained. */
static uint64_t spare_size(const struct plan *plan, const struct sink *sink)
{
	const char *root = plan->topology->root;
	uint64_t most = plan->request.pauses ? LARGEST_PAUSED_SIZE : LARGEST_DEFAULT_SIZE;
	uint64_t available = KIB * proc_number_or(root, "proc/meminfo", "MemAvailable:", 10, 0);
	uint64_t pool = KIB * proc_number_or(root, "proc/meminfo", "CmaFree:", 10, 0);
	uint64_t size = PLAIN_BUFFER_SIZE;

	most = MIN(most, available / MEMORY_SHARE / plan->sinks.count);
	/* Cameras and GPUs need that pool too. */
	if (sink->contiguous)
		most = MIN(most, pool * 2 / 3 / plan->sinks.count);
	while (size * 2 <= most)
		size *= 2;
	return size;
}

/* A power of two, as perf's rings must be. */
static uint64_t first_buffer_size(const struct plan *plan)
{
	uint64_t wanted = plan->request.buffer_size, size = getpagesize();

	if (!wanted) {
		wanted = PLAIN_BUFFER_SIZE;
		array_for_each (used, &plan->sinks) {
			/* A pause that comes blindly may come too late. */
			if (used->sink->scatters && plan->request.pauses &&
			    access(KCORE, R_OK) != 0)
				return LARGEST_UNSCATTERED_SIZE;
			if (!(used->sink->resizable || used->sink->kind == SINK_TRBE) ||
			    !plan->rights.sysfs)
				continue;
			wanted = MAX(wanted, used->sink->size);
			if (plan->request.streams && plan->attachment != ATTACH_THREADS)
				wanted = MAX(wanted, spare_size(plan, used->sink));
		}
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
		/* Only half of the ring is sure to lie between a start and the ring's end. */
		if (pauses_trbe(backend->plan, used->sink)) {
			array_last(&backend->gauges)->is_timed = true;
			array_last(&backend->gauges)->capacity /= 2;
		}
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
	TRY(pacing_set_up(plan, backend->claim, backend->setup.notes, &backend->pacing));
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

const struct gauge *backend_gauge(const struct backend *backend, int cpu)
{
	size_t index = 0;

	while (!cpu_list_has(&backend->plan->sinks.items[index].cpus, cpu))
		index++;
	return &backend->gauges.items[index];
}

static int drain_percent(const struct backend *backend, const struct gauge *gauge)
{
	if (backend->plan->request.pauses)
		return (int)MIN(25, 1 + 100 * MOST_PER_PAUSE / gauge->capacity);
	return 100 - (int)MIN(50, 1 + 100 * HEADROOM / gauge->capacity);
}

uint64_t backend_look_period(const struct backend *backend, const struct gauge *gauge)
{
	uint64_t room = gauge->capacity * (100 - drain_percent(backend, gauge)) / 100;

	return MAX(SHORTEST_LOOK_PERIOD,
		   MIN(room / FASTEST_TRACE * NS_PER_US, LONGEST_LOOK_PERIOD));
}

int backend_percent_used(const struct backend *backend, struct gauge *gauge)
{
	const struct backend_operations *operations = backend->operations;
	int in_sink = gauge_read(gauge);
	int in_rings = operations->percent_unread ? operations->percent_unread(backend) : 0;

	return MAX(in_sink, in_rings);
}

bool backend_needs_drain(const struct backend *backend, struct gauge *gauge)
{
	return backend_percent_used(backend, gauge) >= drain_percent(backend, gauge);
}

/* Else the first drain would take a page fault for each page, with the trace off. */
static void touch_memory(struct backend *backend, size_t size)
{
	size_t used = backend->trace.size;

	if (size <= MAX(backend->touched, used))
		return;
	if (pack_room(&backend->trace, size - used))
		for (size_t at = MAX(backend->touched, used); at < size; at += getpagesize())
			backend->trace.bytes[at] = 0;
	backend->trace.size = used;
	backend->touched = size;
}

bool backend_is_full(struct backend *backend)
{
	size_t stored = 0;

	array_for_each (gauge, &backend->gauges) {
		int percent = gauge_read(gauge);

		if (percent >= drain_percent(backend, gauge))
			return true;
		stored += gauge->capacity * percent / 100;
	}
	touch_memory(backend, stored);
	return false;
}

void backend_lose_cpu(struct backend *backend, int cpu)
{
	if (backend->operations->lose_cpu)
		backend->operations->lose_cpu(backend, cpu);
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
	error_free(units_run_briefly(backend->plan, &backend->to_reset, 0));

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
