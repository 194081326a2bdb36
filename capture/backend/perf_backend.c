/*
 * The back end that opens cs_etm events and reads their AUX rings. A shared sink's trace goes to
 * the ring of whichever event stops last, and only then.
 */
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "capture/backend/context_ids.h"
#include "capture/backend/parts.h"
#include "capture/failure.h"
#include "capture/sideband/records.h"
#include "capture/sideband/ring.h"
#include "capture/sideband/visit.h"
#include "common/advice.h"

/* A thread's event makes a record at each context switch. */
#define RECORD_RING_SIZE (64 * KIB)
#define FILTER_TEXT_SIZE 64
#define VISIT_PATIENCE (200 * NS_PER_MS)

/* The events of one CPU, or the single event that follows a thread, and their rings. */
struct aux_ring {
	int cpu; /* or ANY_CPU */
	size_t sink_index;
	ARRAY(int) events; /* the first has the rings */
	struct ring records;
	uint8_t *bytes;
	size_t size;
	uint64_t off_since; /* the kernel has turned the events off; else 0 */
	enum trailer_loss_cause off_cause;
	bool has_container; /* one has been met on its CPU */
};

struct perf_state {
	ARRAY(struct aux_ring) rings;
	ARRAY(uint64_t) chunk_ends; /* for each sink, when its last chunk ended */
	pthread_rwlock_t remapping; /* gates look at the rings */
	union record_buffer buffer;
};

static const struct planned_sink *sink_of(const struct backend *backend,
					  const struct aux_ring *ring)
{
	return &backend->plan->sinks.items[ring->sink_index];
}

/* The rings are stopped in order, so the trace of a sink's CPUs goes to that of the last. */
static bool is_last_of_sink(const struct backend *backend, const struct aux_ring *ring)
{
	return cpu_list_next(&sink_of(backend, ring)->cpus, ring->cpu) < 0;
}

static size_t ring_size_for(const struct backend *backend, const struct aux_ring *ring)
{
	const struct plan *plan = backend->plan;
	const struct sink *sink = sink_of(backend, ring)->sink;

	/* The others are needed only while the last CPU is offline. */
	if (sink->resizable && backend->claim && plan->attachment == ATTACH_CPUS &&
	    plan->request.streams && !plan->request.buffer_size && !is_last_of_sink(backend, ring))
		return MIN(backend->buffer_size, PLAIN_BUFFER_SIZE);
	/* An ETR's buffer grows to the ring's size. Other sinks need room to be read whole. */
	if (sink_takes_a_size(sink))
		return backend->buffer_size;

	size_t size = backend->plan->attachment == ATTACH_CPUS ? (size_t)getpagesize()
							       : backend->buffer_size;

	while (size <= sink->size)
		size *= 2;
	return size;
}

static struct error *map_rings(struct backend *backend, struct aux_ring *ring, int fd)
{
	const struct sink *sink = sink_of(backend, ring)->sink;
	size_t size = ring_size_for(backend, ring);

	TRY(ring_map(&ring->records, fd, RECORD_RING_SIZE));
	/* Without sinks/, each mapping takes the flagged sink and clears its flag. */
	if (!backend->plan->topology->pmu.has_sinks)
		TRY(select_sink(backend->plan, sink));
	ring->records.control->aux_offset = getpagesize() + RECORD_RING_SIZE;
	ring->records.control->aux_size = size;

	void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
			   (off_t)ring->records.control->aux_offset);

	if (bytes == MAP_FAILED)
		return error_errno("cannot set up a trace buffer for %s", sink->name);
	ring->bytes = bytes;
	ring->size = size;
	return NULL;
}

static struct error *open_event(struct backend *backend, struct aux_ring *ring, int tid)
{
	const struct plan *plan = backend->plan;
	const struct sink *sink = sink_of(backend, ring)->sink;
	struct perf_event_attr attr = trace_event_attr(plan);
	int fd;

	attr.config |= backend->pacing.config;
	attr.config2 = backend->pacing.config2 | sink->perf_hash;
	/* Only at the watermark does a running TRBE hand over what it has. */
	if (sink->kind == SINK_TRBE)
		attr.aux_watermark = backend->buffer_size / (pauses_trbe(plan, sink) ? 1 : 4);
	attr.inherit = plan->attachment == ATTACH_THREADS && plan->request.scope == SCOPE_PROCESS;
	/*
	 * perf takes a plain address for the kernel's, and before Linux 5.18 refuses it if the
	 * kernel is excluded. The ranges themselves keep the kernel out.
	 */
	if (plan->request.filter_count && plan->rights.whole_cpus)
		attr.exclude_kernel = false;
	TRY_ALLOC(array_reserve(&ring->events, ring->events.count + 1));
	TRY(event_open(&attr, "cs_etm", tid, ring->cpu, &fd));
	ring->events.items[ring->events.count++] = fd;
	if (!ring->bytes)
		return map_rings(backend, ring, fd);
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, *ring->events.items) != 0)
		return error_errno("cannot join the trace events of CPU %d", ring->cpu);
	return NULL;
}

static struct error *open_ring(struct backend *backend, struct aux_ring *ring)
{
	if (backend->plan->attachment == ATTACH_CPUS)
		return open_event(backend, ring, ANY_THREAD);
	array_for_each (tid, backend->setup.threads)
		TRY(error_unless(open_event(backend, ring, *tid), ESRCH));
	return ring->events.count ? NULL : error_new("the process to trace has ended");
}

static void close_ring(struct aux_ring *ring)
{
	if (ring->bytes)
		munmap(TAKE(ring->bytes), ring->size);
	ring_unmap(&ring->records);
	array_for_each (fd, &ring->events)
		close(*fd);
	array_free(&ring->events);
	ring->off_since = 0;
}

static struct error *add_ring(struct backend *backend, size_t sink_index, int cpu)
{
	TRY_ALLOC(array_push(&backend->perf->rings,
			     (struct aux_ring){ .cpu = cpu, .sink_index = sink_index }));
	return open_ring(backend, array_last(&backend->perf->rings));
}

static struct error *open_perf(struct backend *backend)
{
	const struct plan *plan = backend->plan;

	TRY_ALLOC(backend->perf = calloc(1, sizeof *backend->perf));
	pthread_rwlock_init(&backend->perf->remapping, NULL);
	TRY_ALLOC(array_extend(&backend->perf->chunk_ends, plan->sinks.count));
	if (plan->attachment == ATTACH_THREAD)
		return add_ring(backend, 0, ANY_CPU);
	for (size_t i = 0; i < plan->sinks.count; i++)
		cpu_list_for_each (cpu, &plan->sinks.items[i].cpus)
			TRY(add_ring(backend, i, cpu));
	return NULL;
}

static struct error *filter_ring(const struct backend *backend, const struct aux_ring *ring)
{
	AUTO_PACKER struct packer text = { 0 };

	if (!backend->ranges.count)
		return NULL;
	array_for_each (range, &backend->ranges) {
		char filter[FILTER_TEXT_SIZE];

		/* The driver adds the size to the start, and the hardware includes that end. */
		snprintf(filter, sizeof filter, "%sfilter %#" PRIx64 "/%#" PRIx64,
			 text.size ? "," : "", range->start, MAX(range->end - range->start - 1, 1));
		pack_bytes(&text, filter, strlen(filter));
	}
	pack_u8(&text, '\0');
	TRY(packer_check(&text));
	array_for_each (fd, &ring->events)
		if (ioctl(*fd, PERF_EVENT_IOC_SET_FILTER, text.bytes) != 0)
			return error_hint(error_errno("perf refuses '%s'", (char *)text.bytes),
					  ADVICE_SYSFS_AS_ROOT);
	return NULL;
}

static struct error *reopen_ring(struct backend *backend, struct aux_ring *ring)
{
	pthread_rwlock_wrlock(&backend->perf->remapping);
	close_ring(ring);

	struct error *error = open_ring(backend, ring);

	pthread_rwlock_unlock(&backend->perf->remapping);
	return error ?: filter_ring(backend, ring);
}

static struct error *apply_ranges(struct backend *backend)
{
	array_for_each (ring, &backend->perf->rings)
		TRY(filter_ring(backend, ring));
	return NULL;
}

static struct error *switch_ring(const struct aux_ring *ring, bool on)
{
	array_for_each (fd, &ring->events)
		if (ioctl(*fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) != 0)
			return error_errno("cannot %s the trace", on ? "start" : "stop");
	return NULL;
}

/*
 * The driver traces context IDs only if the task that runs as an event starts is outside every PID
 * namespace. Started from another CPU, that is whichever task gets interrupted.
 */
static bool lacks_context_ids(const struct backend *backend, const struct aux_ring *ring)
{
	const struct plan *plan = backend->plan;

	return plan->attachment == ATTACH_CPUS && plan->context_ids &&
	       !(sysfs_number_or(topology_cpu(plan->topology, ring->cpu)->unit->path,
				 "mgmt/trcconfig", -1) &
		 (CS_ETM4_CONFIGR_CONTEXT_ID | CS_ETM4_CONFIGR_VMID));
}

static struct error *warn_of_container(const struct backend *backend, int cpu)
{
	return notes_add(
		backend->setup.notes,
		"the kernel left the thread IDs out of the trace of CPU %d, because of a container; "
		"threads there are told apart by switch records and timestamps",
		cpu);
}

struct restart {
	const struct aux_ring *ring;
	struct error *error;
};

static void *restart_ring(void *context)
{
	struct restart *restart = context;

	restart->error = switch_ring(restart->ring, false) ?: switch_ring(restart->ring, true);
	return NULL;
}

/* Nothing else runs on the CPU meanwhile, so nothing is missed if the event was on. */
static struct error *start_from_own_cpu(const struct backend *backend, struct aux_ring *ring)
{
	struct restart restart = { ring, NULL };

	/* A CPU that is not to be had is not waited for again. */
	ring->has_container = visit_and_work(ring->cpu, VISIT_PATIENCE, restart_ring, &restart);
	if (restart.error || ring->has_container || !lacks_context_ids(backend, ring) ||
	    !sysfs_number_or(backend->plan->topology->root,
			     sysfs_path("sys/devices/system/cpu", "cpu%d/online", ring->cpu).text,
			     1))
		return restart.error;
	return warn_of_container(backend, ring->cpu);
}

static struct error *keep_context_ids(const struct backend *backend, struct aux_ring *ring)
{
	return lacks_context_ids(backend, ring) ? start_from_own_cpu(backend, ring) : NULL;
}

static struct error *start_perf(struct backend *backend)
{
	/* Nothing else takes a TRBE back to the start of its ring. The CPU may be offline. */
	array_for_each (ring, &backend->perf->rings)
		if (pauses_trbe(backend->plan, sink_of(backend, ring)->sink) && ring->bytes &&
		    ring->records.control->aux_head > ring->size / 2)
			TRY(error_unless(reopen_ring(backend, ring), ENODEV));
	array_for_each (ring, &backend->perf->rings)
		TRY(ring->has_container ? start_from_own_cpu(backend, ring)
					: switch_ring(ring, true));
	array_for_each (ring, &backend->perf->rings)
		TRY(keep_context_ids(backend, ring));
	array_for_each (gauge, &backend->gauges) {
		gauge->since = backend->started;
		gauge_read(gauge);
	}
	return NULL;
}

static struct error *take_chunk(struct backend *backend, struct aux_ring *ring,
				const struct record *record)
{
	const struct aux_record *aux = RECORD_AS(aux_record, record);
	uint64_t *last_end = &backend->perf->chunk_ends.items[ring->sink_index];
	const struct sink *sink = sink_of(backend, ring)->sink;
	bool of_thread = ring->cpu == ANY_CPU;
	struct trace_chunk chunk = {
		.size = MIN(aux->size, ring->size),
		.start = MIN(MAX(backend->started, *last_end), record->time),
		.end = record->time,
		.flags = aux->flags,
		.cpu = of_thread ? UNKNOWN_ID : cpu_list_next(&sink_of(backend, ring)->cpus, -1),
		.pid = of_thread ? record->pid : UNKNOWN_ID,
		.tid = of_thread ? record->tid : UNKNOWN_ID,
	};

	/* This flag turns the event off. On an empty chunk it says that the start failed. */
	if (aux->flags & PERF_AUX_FLAG_TRUNCATED && !ring->off_since) {
		ring->off_since = record->time;
		ring->off_cause = sink->kind == SINK_TRBE ? TRAILER_LOSS_RING_FULL
				  : chunk.size            ? TRAILER_LOSS_DRAIN
							  : TRAILER_LOSS_SINK_BUSY;
	}
	if (!chunk.size)
		return NULL;
	/* An SMB tells in no other way that it was full. */
	if (sink->kind == SINK_SMB && chunk.size >= sink->size)
		chunk.flags |= PERF_AUX_FLAG_TRUNCATED;
	TRY_ALLOC(array_reserve(&backend->chunks, backend->chunks.count + 1));

	void *room = pack_room(&backend->trace, chunk.size);

	TRY_ALLOC(room);
	copy_from_circle(room, ring->bytes, ring->size, aux->offset, chunk.size);
	__atomic_store_n(&ring->records.control->aux_tail, aux->offset + aux->size,
			 __ATOMIC_RELEASE);
	backend->chunks.items[backend->chunks.count++] = chunk;
	*last_end = chunk.end;
	/* A thread's own event starts as that thread comes to run, so there is no way round. */
	if (backend->plan->attachment == ATTACH_THREADS && backend->plan->context_ids &&
	    chunk_lacks_context_ids(topology_cpu(backend->plan->topology, ring->cpu)->unit, room,
				    chunk.size, sink->kind == SINK_TRBE))
		return warn_of_container(backend, ring->cpu);
	return NULL;
}

/* Without its record a chunk has no bounds, and is passed over when the next one is taken. */
static struct error *take_lost_records(struct backend *backend, const struct aux_ring *ring,
				       const struct record *record)
{
	uint64_t since = MAX(backend->started, backend->perf->chunk_ends.items[ring->sink_index]);

	TRY_ALLOC(array_push(&backend->losses,
			     (struct trace_loss){ MIN(since, record->time), record->time, ring->cpu,
						  TRAILER_LOSS_WRITE }));
	return NULL;
}

static struct error *take_record(struct backend *backend, struct aux_ring *ring)
{
	struct record record = ring_take(&ring->records, &backend->perf->buffer);

	switch (record.header->type) {
	case PERF_RECORD_AUX:
		return take_chunk(backend, ring, &record);
	case PERF_RECORD_LOST:
		return take_lost_records(backend, ring, &record);
	case PERF_RECORD_AUX_OUTPUT_HW_ID:
		record_set_event(&backend->perf->buffer.header, EVENT_ID_TRACE);
		pack_bytes(&backend->trace_ids, record.header, record.header->size);
		return packer_check(&backend->trace_ids);
	default:
		return NULL;
	}
}

static struct error *take_records(struct backend *backend)
{
	for (uint64_t end = capture_now();;) {
		struct aux_ring *oldest = NULL;
		uint64_t oldest_time = end;

		array_for_each (ring, &backend->perf->rings)
			if (ring_is_older(&ring->records, &oldest_time))
				oldest = ring;
		if (!oldest)
			return NULL;
		TRY(take_record(backend, oldest));
	}
}

static struct error *end_time_off(struct backend *backend, struct aux_ring *ring)
{
	struct trace_loss loss = { ring->off_since, capture_now(), ring->cpu, ring->off_cause };

	ring->off_since = 0;
	TRY_ALLOC(array_push(&backend->losses, loss));
	return NULL;
}

static struct error *collect(struct backend *backend)
{
	TRY(take_records(backend));
	array_for_each (ring, &backend->perf->rings) {
		if (!ring->off_since || !backend->running)
			continue;
		/* On CPU 0, Linux 6.1 leaves it on, and it may have started again with no room. */
		TRY(switch_ring(ring, false) ?: take_records(backend));
		TRY(switch_ring(ring, true));
		TRY(keep_context_ids(backend, ring));
		TRY(end_time_off(backend, ring));
	}
	return NULL;
}

static struct error *stop_perf(struct backend *backend)
{
	uint64_t stopping = capture_now();

	array_for_each (ring, &backend->perf->rings)
		TRY(switch_ring(ring, false));
	TRY(take_records(backend));
	array_for_each (ring, &backend->perf->rings) {
		/* An event that our own stop turned off has missed nothing more. */
		if (ring->off_since >= stopping)
			ring->off_since = 0;
		if (ring->off_since)
			TRY(end_time_off(backend, ring));
	}
	return NULL;
}

static int percent_between(const __u64 *tail, const __u64 *head, size_t size)
{
	uint64_t from = __atomic_load_n(tail, __ATOMIC_ACQUIRE),
		 to = __atomic_load_n(head, __ATOMIC_ACQUIRE);

	return to > from ? (int)MIN((to - from) * 100 / size, 100) : 0;
}

/* A TRBE and a thread's events fill their rings with no drain. */
static int percent_unread(const struct backend *backend)
{
	int fullest = 0;

	if (backend->plan->attachment == ATTACH_CPUS &&
	    backend->plan->sinks.items->sink->kind != SINK_TRBE)
		return 0;
	if (pthread_rwlock_tryrdlock(&backend->perf->remapping) != 0)
		return 100;
	array_for_each (ring, &backend->perf->rings) {
		const struct perf_event_mmap_page *page = ring->records.control;

		if (!ring->bytes)
			continue;

		int trace = percent_between(&page->aux_tail, &page->aux_head, ring->size);
		int records = percent_between(&page->data_tail, &page->data_head, RECORD_RING_SIZE);

		fullest = MAX(fullest, MAX(trace, records));
	}
	pthread_rwlock_unlock(&backend->perf->remapping);
	return fullest;
}

static void lose_cpu(struct backend *backend, int cpu)
{
	array_for_each (ring, &backend->perf->rings) {
		struct gauge *gauge = &backend->gauges.items[ring->sink_index];

		if (ring->cpu != cpu || !is_last_of_sink(backend, ring))
			continue;
		array_for_each (other, &backend->perf->rings)
			if (other->sink_index == ring->sink_index && other->size)
				gauge->capacity = MIN(gauge->capacity, other->size);
	}
}

/* The kernel drops a CPU's own events when it goes offline. Those of threads stay. */
static struct error *resume_cpu(struct backend *backend, int cpu)
{
	if (backend->plan->attachment != ATTACH_CPUS)
		return NULL;
	TRY(take_records(backend));
	array_for_each (ring, &backend->perf->rings) {
		if (ring->cpu != cpu)
			continue;
		TRY(reopen_ring(backend, ring));
		/* A sink that has no other CPU has got a new buffer. */
		if (cpu_list_count(&sink_of(backend, ring)->cpus) == 1)
			gauge_reset(&backend->gauges.items[ring->sink_index]);
		if (backend->running)
			TRY(switch_ring(ring, true) ?: keep_context_ids(backend, ring));
	}
	return NULL;
}

static void close_perf(struct backend *backend)
{
	if (!backend->perf)
		return;
	array_for_each (ring, &backend->perf->rings)
		close_ring(ring);
	array_free(&backend->perf->rings);
	array_free(&backend->perf->chunk_ends);
	free(TAKE(backend->perf));
}

const struct backend_operations perf_operations = {
	.open = open_perf,
	.apply_ranges = apply_ranges,
	.start = start_perf,
	.stop = stop_perf,
	.collect = collect,
	.percent_unread = percent_unread,
	.lose_cpu = lose_cpu,
	.resume_cpu = resume_cpu,
	.close = close_perf,
};
