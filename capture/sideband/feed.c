/* A ring for each CPU, into which all of that CPU's sideband and sampled events write. */
#include "capture/sideband/feed.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "capture/failure.h"
#include "capture/sideband/quiet.h"
#include "capture/sideband/records.h"
#include "capture/sideband/visit.h"
#include "common/map.h"

#define PLAIN_RING_SIZE (512 * KIB)
#define SAMPLING_RING_SIZE (2 * MIB)
#define UNPRIVILEGED_RING_SIZE (128 * KIB)

struct open_event {
	int fd;
	uint64_t kernel_id;
	bool whole_cpu; /* else it is a thread's, and outlasts the CPU's going offline */
};

struct feed_cpu {
	int number;
	ARRAY(struct open_event) events;
	struct ring ring;
	int ring_fd; /* that of one of the events */
	struct quiet quiet;
	struct visit visit;
};

struct feed {
	struct feed_setup setup;
	ARRAY(struct feed_cpu) cpus;
	struct map event_ids; /* from the kernel's sample IDs to the recording's */
	bool started;
	union record_buffer buffer;
};

static bool is_for_whole_cpus(const struct feed *feed, const struct side_event *event)
{
	const struct feed_setup *setup = &feed->setup;

	return !setup->threads || !setup->threads->count ||
	       (setup->whole_cpus && (event == setup->events->items || event->about_others));
}

static size_t ring_size(const struct feed *feed, int cpu)
{
	if (feed->setup.ring_size)
		return cpu_list_has(&feed->setup.traced, cpu)
			       ? feed->setup.ring_size
			       : MIN(feed->setup.ring_size, PLAIN_RING_SIZE);
	if (!feed->setup.whole_cpus)
		return UNPRIVILEGED_RING_SIZE;
	return feed->setup.events->count > 1 ? SAMPLING_RING_SIZE : PLAIN_RING_SIZE;
}

static struct error *connect_to_ring(const struct feed *feed, struct feed_cpu *cpu, int fd)
{
	if (!cpu->ring.control) {
		cpu->ring_fd = fd;
		return ring_map(&cpu->ring, fd, ring_size(feed, cpu->number));
	}
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->ring_fd) != 0)
		return error_errno("cannot join the events of CPU %d", cpu->number);
	return NULL;
}

static struct error *open_event(struct feed *feed, struct feed_cpu *cpu,
				const struct side_event *event, int tid)
{
	struct perf_event_attr attr = event->attr;
	struct open_event opened = { .whole_cpu = tid == ANY_THREAD };

	if (event->on_traced_cpus && !cpu_list_has(&feed->setup.traced, cpu->number))
		return NULL;
	attr.inherit = !opened.whole_cpu && feed->setup.inherit;
	TRY_ALLOC(array_reserve(&cpu->events, cpu->events.count + 1));
	TRY(event_open(&attr, event->name, tid, cpu->number, &opened.fd));

	bool identified = ioctl(opened.fd, PERF_EVENT_IOC_ID, &opened.kernel_id) == 0;

	cpu->events.items[cpu->events.count++] = opened;
	if (!identified)
		return error_errno("cannot identify the %s event", event->name);

	struct map_entry *id = map_add(&feed->event_ids, opened.kernel_id);

	TRY_ALLOC(id);
	id->value = EVENT_ID_SIDEBAND + (event - feed->setup.events->items);
	if (event->filter && ioctl(opened.fd, PERF_EVENT_IOC_SET_FILTER, event->filter) != 0)
		return error_errno("cannot filter the %s event", event->name);
	if (opened.whole_cpu && !event->filter)
		quiet_event(event, opened.fd);
	/* A thread's events on a CPU that is offline get their ring when it comes. */
	if (!cpu->ring.control && event != feed->setup.events->items)
		return NULL;
	return connect_to_ring(feed, cpu, opened.fd);
}

static struct error *open_whole_cpu_events(struct feed *feed, struct feed_cpu *cpu)
{
	array_for_each (event, feed->setup.events)
		if (is_for_whole_cpus(feed, event))
			TRY(open_event(feed, cpu, event, ANY_THREAD));
	return NULL;
}

static struct error *open_thread_events(struct feed *feed, struct feed_cpu *cpu)
{
	array_for_each (event, feed->setup.events) {
		if (is_for_whole_cpus(feed, event))
			continue;
		array_for_each (tid, feed->setup.threads)
			TRY(error_unless(open_event(feed, cpu, event, *tid), ESRCH));
	}
	return NULL;
}

static struct error *open_cpus(struct feed *feed)
{
	TRY_ALLOC(array_extend(&feed->cpus, cpu_list_count(&feed->setup.present)));

	struct feed_cpu *cpu = feed->cpus.items;

	cpu_list_for_each (number, &feed->setup.present) {
		cpu->number = number;
		cpu->quiet.recorder = cpu_list_has(&feed->setup.traced, number) ? 0 : gettid();
		if (cpu_list_has(&feed->setup.online, number))
			TRY(open_whole_cpu_events(feed, cpu));
		TRY(open_thread_events(feed, cpu));
		cpu++;
	}
	return NULL;
}

struct error *feed_open(const struct feed_setup *setup, struct feed **result)
{
	struct feed *feed = calloc(1, sizeof *feed);

	TRY_ALLOC(feed);
	feed->setup = *setup;

	struct error *error = open_cpus(feed);

	if (error)
		feed_close(feed);
	else
		*result = feed;
	return error;
}

static struct error *switch_cpu(struct feed_cpu *cpu, bool on)
{
	array_for_each (event, &cpu->events)
		if (ioctl(event->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) != 0)
			return error_errno("cannot %s the events of CPU %d", on ? "start" : "stop",
					   cpu->number);
	return NULL;
}

static struct error *start_cpu(const struct feed *feed, struct feed_cpu *cpu)
{
	TRY(switch_cpu(cpu, true));
	if (feed->setup.whole_cpus && cpu->ring.control)
		visit_begin(&cpu->visit, cpu->number);
	return NULL;
}

struct error *feed_start(struct feed *feed)
{
	feed->started = true;
	array_for_each (cpu, &feed->cpus)
		TRY(start_cpu(feed, cpu));
	return NULL;
}

struct error *feed_stop(struct feed *feed)
{
	feed->started = false;
	array_for_each (cpu, &feed->cpus)
		TRY(switch_cpu(cpu, false));
	return NULL;
}

static struct error *send_next(struct feed *feed, struct feed_cpu *cpu,
			       const struct capture_output *output)
{
	struct record record = ring_take(&cpu->ring, &feed->buffer);
	uint64_t event = EVENT_ID_SIDEBAND;

	if (record.header->type == PERF_RECORD_SAMPLE) {
		const struct map_entry *id =
			map_find(&feed->event_ids, RECORD_AS(sample_record, &record)->event);

		if (!id)
			return NULL;
		event = id->value;
		record.cpu = cpu->number;
	}
	record_set_event(&feed->buffer.header, event);
	return quiet_send(&cpu->quiet, &record, output);
}

void feed_mute(const struct feed *feed, bool is_muted)
{
	array_for_each (cpu, &feed->cpus)
		if (cpu->ring.control && cpu->events.items->whole_cpu)
			ioctl(cpu->ring_fd, PERF_EVENT_IOC_PAUSE_OUTPUT, is_muted);
}

size_t feed_unread(const struct feed *feed)
{
	size_t size = 0;

	array_for_each (cpu, &feed->cpus)
		size += ring_unread(&cpu->ring);
	return size;
}

struct error *feed_read(struct feed *feed, const struct capture_output *output)
{
	/* With a fixed end, no record is sent before an older one on another CPU. */
	uint64_t end = capture_now();

	for (;;) {
		struct feed_cpu *oldest = NULL;
		uint64_t oldest_time = end;

		array_for_each (cpu, &feed->cpus)
			if (ring_is_older(&cpu->ring, &oldest_time))
				oldest = cpu;
		if (!oldest)
			return NULL;
		TRY(send_next(feed, oldest, output));
	}
}

static void close_whole_cpu_events(struct feed *feed, struct feed_cpu *cpu)
{
	size_t kept = 0;

	ring_unmap(&cpu->ring);
	array_for_each (event, &cpu->events) {
		if (event->whole_cpu) {
			map_remove(&feed->event_ids, event->kernel_id);
			close(event->fd);
		} else {
			cpu->events.items[kept++] = *event;
		}
	}
	cpu->events.count = kept;
}

static struct error *reopen(struct feed *feed, struct feed_cpu *cpu)
{
	close_whole_cpu_events(feed, cpu);
	TRY(open_whole_cpu_events(feed, cpu));
	array_for_each (event, &cpu->events)
		if (!event->whole_cpu)
			TRY(connect_to_ring(feed, cpu, event->fd));
	return feed->started ? start_cpu(feed, cpu) : NULL;
}

struct error *feed_reopen_cpu(struct feed *feed, int number)
{
	array_for_each (cpu, &feed->cpus)
		if (cpu->number == number && is_for_whole_cpus(feed, feed->setup.events->items))
			return reopen(feed, cpu);
	return NULL;
}

void feed_close(struct feed *feed)
{
	if (!feed)
		return;
	array_for_each (cpu, &feed->cpus) {
		visit_end(&cpu->visit);
		ring_unmap(&cpu->ring);
		array_for_each (event, &cpu->events)
			close(event->fd);
		array_free(&cpu->events);
	}
	array_free(&feed->cpus);
	map_free(&feed->event_ids);
	free(feed);
}
