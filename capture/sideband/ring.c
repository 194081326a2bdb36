/* perf_event_open and its memory-mapped ring. */
#include "capture/sideband/ring.h"

#include <errno.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "capture/sideband/records.h"

struct perf_event_attr event_attr(uint32_t type, uint64_t config)
{
	return (struct perf_event_attr){
		.type = type,
		.size = EVENT_ATTR_SIZE,
		.config = config,
		.sample_period = 1,
		.sample_type = SAMPLE_ID_FIELDS | PERF_SAMPLE_IP,
		.disabled = true,
		.sample_id_all = true,
		.use_clockid = true,
		.clockid = CAPTURE_CLOCK,
	};
}

static int perf_event_open(const struct perf_event_attr *attr, int tid, int cpu)
{
	/* A copy, because the kernel writes its own size there if it dislikes ours. */
	struct perf_event_attr copy = *attr;

	return (int)syscall(SYS_perf_event_open, &copy, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static struct error *explain_refusal(struct error *error, const struct perf_event_attr *attr,
				     int tid)
{
	int needed = attr->sample_type & PERF_SAMPLE_RAW ? -1
		     : tid == ANY_THREAD                 ? 0
		     : attr->exclude_kernel              ? 2
							 : 1;

	switch (error->number) {
	case EACCES:
	case EPERM:
		return error_hint(error,
				  "run as root, or as the traced program's user after: "
				  "sudo sysctl kernel.perf_event_paranoid=%d",
				  needed);
	case ENOSYS:
		return error_hint(error, "build the kernel with CONFIG_PERF_EVENTS");
	case EMFILE:
		return error_hint(error, "each thread takes a descriptor for each CPU and event; "
					 "raise the limit with ulimit -n");
	default:
		return error;
	}
}

struct error *event_open(const struct perf_event_attr *attr, const char *name, int tid, int cpu,
			 int *fd)
{
	*fd = perf_event_open(attr, tid, cpu);
	if (*fd >= 0)
		return NULL;
	return explain_refusal(
		tid == ANY_THREAD
			? error_errno("cannot open the %s event on CPU %d", name, cpu)
			: error_errno("cannot open the %s event for thread %d", name, tid),
		attr, tid);
}

void allow_many_files(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) != 0)
		return;
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
}

bool event_can_watch_cpus(void)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	AUTO_CLOSE int fd = perf_event_open(&attr, ANY_THREAD, MAX(sched_getcpu(), 0));

	return fd >= 0;
}

struct error *ring_map(struct ring *ring, int fd, size_t size)
{
	void *pages = mmap(NULL, getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (pages == MAP_FAILED) {
		struct error *error = error_errno("cannot map the buffer of a perf event");

		return error->number != EPERM
			       ? error
			       : error_hint(error, "it is over the limit on locked memory; raise "
						   "ulimit -l or kernel.perf_event_mlock_kb");
	}
	*ring = (struct ring){ .control = pages, .size = size };
	return NULL;
}

void ring_unmap(struct ring *ring)
{
	if (ring->control)
		munmap(ring->control, getpagesize() + ring->size);
	*ring = (struct ring){ 0 };
}

void copy_from_circle(void *to, const void *circle, size_t circle_size, uint64_t offset,
		      size_t size)
{
	size_t start = offset & (circle_size - 1), first = MIN(size, circle_size - start);

	memcpy(to, (const char *)circle + start, first);
	memcpy((char *)to + first, circle, size - first);
}

static const char *data_of(const struct ring *ring)
{
	return (const char *)ring->control + ring->control->data_offset;
}

/* Records are made of whole words, so none of those is split by the ring's end. */
static const void *peek(const struct ring *ring, size_t offset)
{
	return data_of(ring) + ((ring->tail + offset) & (ring->size - 1));
}

size_t ring_unread(const struct ring *ring)
{
	return ring->control
		       ? __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) - ring->tail
		       : 0;
}

bool ring_is_older(const struct ring *ring, uint64_t *time)
{
	if (!ring_unread(ring))
		return false;

	const struct perf_event_header *header = peek(ring, 0);
	size_t time_at = header->type == PERF_RECORD_SAMPLE
				 ? offsetof(struct sample_record, time)
				 : header->size - sizeof(struct sample_id) +
					   offsetof(struct sample_id, time);
	uint64_t next = *(const uint64_t *)peek(ring, time_at);

	if (next > *time)
		return false;
	*time = next;
	return true;
}

struct record ring_take(struct ring *ring, union record_buffer *buffer)
{
	const struct perf_event_header *header = peek(ring, 0);

	copy_from_circle(buffer, data_of(ring), ring->size, ring->tail, header->size);
	ring->tail += buffer->header.size;
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
	return record_of(&buffer->header);
}
