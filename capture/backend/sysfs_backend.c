/* The back end that enables trace units through sysfs, and reads each sink's character device. */
#include <errno.h>
#include <fcntl.h>

#include "capture/backend/parts.h"
#include "capture/failure.h"

static const struct trace_unit *unit_of(const struct backend *backend, int cpu)
{
	return topology_cpu(backend->plan->topology, cpu)->unit;
}

static struct error *open_sysfs(struct backend *backend)
{
	array_for_each (planned, &backend->plan->cpus)
		TRY(unit_program(backend->plan, planned->cpu->unit, backend->setup.notes));
	return select_sink(backend->plan, backend->plan->sinks.items->sink);
}

static struct error *apply_ranges(struct backend *backend)
{
	array_for_each (planned, &backend->plan->cpus)
		TRY(unit_program_ranges(backend->plan, planned->cpu->unit, backend->ranges.items,
					backend->ranges.count));
	return NULL;
}

/* The newest kernels answer with ENODEV. */
static struct error *unless_offline(struct error *error)
{
	return error_unless(error_unless(error, ENXIO), ENODEV);
}

static struct error *enable_source(struct backend *backend, const struct sink *sink, int cpu)
{
	if (backend->plan->sinks.count > 1)
		TRY(select_sink(backend->plan, sink));

	struct error *error = sysfs_write(unit_of(backend, cpu)->path, "enable_source", "1\n");

	if (!error)
		cpu_list_add(&backend->enabled, cpu);
	if (!error || error->number != EBUSY)
		return unless_offline(error);
	error_free(error);
	return error_start_refused(sink->name);
}

static struct error *start_sysfs(struct backend *backend)
{
	struct gauge *gauge = backend->gauges.items;

	array_for_each (used, &backend->plan->sinks) {
		/* The driver may give the sink a new buffer. */
		gauge_reset(gauge);
		cpu_list_for_each (cpu, &used->cpus) {
			TRY(enable_source(backend, used->sink, cpu));
			if (cpu == cpu_list_next(&used->cpus, -1))
				gauge_read(gauge);
		}
		gauge++;
	}
	return NULL;
}

static struct error *read_device(struct backend *backend, const struct sink *sink,
				 struct trace_chunk *chunk)
{
	AUTO_CLOSE int fd = open(sink->device, O_RDONLY | O_CLOEXEC);
	size_t capacity = sink_capacity(backend, sink);

	chunk->end = capture_now();
	/* It was never started, as all its CPUs are offline. */
	if (fd < 0 && errno == EINVAL)
		return NULL;
	if (fd < 0)
		return errno == EBUSY ? error_sink_busy(sink->name)
				      : error_errno("cannot open %s", sink->device);

	uint8_t *room = pack_room(&backend->trace, capacity);
	ssize_t got = 1;

	TRY_ALLOC(room);
	while (chunk->size < capacity &&
	       (got = TEMP_FAILURE_RETRY(read(fd, room + chunk->size, capacity - chunk->size))) > 0)
		chunk->size += got;
	if (got < 0)
		chunk->size = 0;
	backend->trace.size -= capacity - chunk->size;
	return got < 0 ? error_errno("cannot read %s", sink->device) : NULL;
}

static struct error *read_sink(struct backend *backend, const struct planned_sink *used)
{
	struct trace_chunk chunk = { .start = backend->started,
				     .cpu = cpu_list_next(&used->cpus, -1),
				     .pid = UNKNOWN_ID,
				     .tid = UNKNOWN_ID };

	TRY(read_device(backend, used->sink, &chunk));
	/* Old kernels tell of a wrap in no other way. */
	if (chunk.size == sink_capacity(backend, used->sink))
		chunk.flags = PERF_AUX_FLAG_TRUNCATED;
	TRY_ALLOC(!chunk.size || array_push(&backend->chunks, chunk));
	return NULL;
}

static struct error *disable_source(struct backend *backend, int cpu)
{
	cpu_list_remove(&backend->enabled, cpu);
	return unless_offline(sysfs_write(unit_of(backend, cpu)->path, "enable_source", "0\n"));
}

/*
 * An ETR that is read with every unit off loses its buffer. Getting another is slow, and waits for
 * the kernel's workers on CPUs that may be held. So one unit stays on for the reading, which stops
 * the sink meanwhile; the next start discards what that unit adds afterwards.
 */
static struct error *stop_sink(struct backend *backend, const struct planned_sink *used)
{
	struct error *error = NULL;
	int kept = UNKNOWN_ID;

	cpu_list_for_each (cpu, &used->cpus)
		if (used->sink->kind == SINK_ETR && cpu_list_has(&backend->enabled, cpu))
			kept = cpu;
	cpu_list_for_each (cpu, &used->cpus)
		if (cpu != kept)
			error = error_first(error, disable_source(backend, cpu));
	error = error_first(error, read_sink(backend, used));
	return kept == UNKNOWN_ID ? error : error_first(error, disable_source(backend, kept));
}

/* The units are turned off, and not only the sink, so that each begins anew with a sync. */
static struct error *stop_sysfs(struct backend *backend)
{
	struct error *error = NULL;

	array_for_each (used, &backend->plan->sinks)
		error = error_first(error, stop_sink(backend, used));
	return error;
}

/* The kernel restarts a unit that was enabled, but not one that a drain found offline. */
static struct error *resume_cpu(struct backend *backend, int cpu)
{
	array_for_each (used, &backend->plan->sinks)
		if (backend->running && cpu_list_has(&used->cpus, cpu))
			return enable_source(backend, used->sink, cpu);
	return NULL;
}

const struct backend_operations sysfs_operations = {
	.open = open_sysfs,
	.apply_ranges = apply_ranges,
	.start = start_sysfs,
	.stop = stop_sysfs,
	.resume_cpu = resume_cpu,
};
