/* Reading a trace memory controller's status and write pointer through descriptors kept open. */
#include "capture/backend/gauge.h"

#include <fcntl.h>

#include "capture/output.h"

/* From the Trace Memory Controller's manual (DDI 0461). */
#define TMC_STS_FULL (1 << 0)
#define TMC_STS_READY (1 << 2) /* it has stopped */
#define TMC_WORD_SIZE 4

#define BUFFER_ALIGN (4 * KIB)
#define BASE_UNKNOWN UINT64_MAX
#define WRAPPED 100

/* With no usable pointer, a sink is taken to fill in this time. */
#define BLIND_FILL_TIME (100 * NS_PER_MS)

static int open_register(const struct sink *sink, const char *name)
{
	return open(sysfs_path(sink->path, "mgmt/%s", name).text, O_RDONLY | O_CLOEXEC);
}

static uint64_t read_register(int fd)
{
	char text[32] = "";

	return pread(fd, text, sizeof text - 1, 0) > 0 ? strtoull(text, NULL, 16) : 0;
}

struct gauge gauge_open(const struct sink *sink, uint64_t capacity)
{
	return (struct gauge){ .sink = sink,
			       .status_fd = open_register(sink, "sts"),
			       .pointer_fd = open_register(sink, "rwp"),
			       .capacity = capacity,
			       .base = BASE_UNKNOWN };
}

void gauge_close(struct gauge *gauge)
{
	close_descriptor(&gauge->status_fd);
	close_descriptor(&gauge->pointer_fd);
}

struct gauge gauge_copy(const struct gauge *original)
{
	return gauge_open(original->sink, original->capacity);
}

void gauge_follow(struct gauge *copy, const struct gauge *original)
{
	copy->capacity = MIN(copy->capacity, original->capacity);
	copy->since = original->since;
	if (original->base == BASE_UNKNOWN)
		return;
	copy->base = original->base;
	copy->base_is_exact = original->base_is_exact;
}

void gauge_reset(struct gauge *gauge)
{
	gauge->base = BASE_UNKNOWN;
	gauge->base_is_exact = false;
	gauge->since = capture_now();
}

static void learn_buffer(struct gauge *gauge)
{
	const struct sink *sink = gauge->sink;
	/* The driver may have got less memory than was asked for. */
	uint64_t size = TMC_WORD_SIZE * sysfs_number_or(sink->path, "mgmt/rsz", 0);

	if (size)
		gauge->capacity = MIN(gauge->capacity, size);
	if (sink->kind == SINK_ETR)
		gauge->base = sysfs_number_or(sink->path, "mgmt/dba", (int64_t)BASE_UNKNOWN);
	gauge->base_is_exact = gauge->base != BASE_UNKNOWN;
}

uint64_t gauge_pointer(const struct gauge *gauge)
{
	return read_register(gauge->pointer_fd);
}

int gauge_read(struct gauge *gauge)
{
	if (gauge->status_fd < 0 || gauge->pointer_fd < 0)
		return 0;

	uint64_t status = read_register(gauge->status_fd);

	if (status & TMC_STS_READY)
		return 0;
	if (status & TMC_STS_FULL)
		return WRAPPED;
	if (gauge->base == BASE_UNKNOWN)
		learn_buffer(gauge);

	uint64_t pointer = gauge_pointer(gauge);

	if (!gauge->base_is_exact)
		gauge->base = MIN(gauge->base, pointer & ~(BUFFER_ALIGN - 1));

	uint64_t used = pointer - gauge->base;
	/* In scatter-gather mode the pointer moves among pages all over memory. */
	bool scattered = used > MAX(gauge->capacity, gauge->sink->size);
	uint64_t percent = scattered ? (capture_now() - gauge->since) * 100 / BLIND_FILL_TIME
				     : used * 100 / gauge->capacity;

	return (int)MIN(percent, WRAPPED - 1);
}
