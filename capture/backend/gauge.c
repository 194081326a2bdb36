/* Reading a trace memory controller's status and write pointer through descriptors kept open. */
#include "capture/backend/gauge.h"

#include <fcntl.h>

#include "capture/output.h"

/* From the Trace Memory Controller's manual (DDI 0461). */
#define TMC_STS_FULL (1 << 0)
#define TMC_STS_READY (1 << 2) /* it has stopped */
#define TMC_AXICTL_SCATTER_GATHER (1 << 7)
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
	bool is_smb = sink->kind == SINK_SMB;
	struct gauge gauge = { .sink = sink,
			       .status_fd = open_register(sink, is_smb ? "read_pos" : "sts"),
			       .pointer_fd = open_register(sink, is_smb ? "write_pos" : "rwp"),
			       .capacity = capacity,
			       .base = BASE_UNKNOWN };

	if (sink->scatters)
		scatter_table_open(&gauge.table);
	return gauge;
}

void gauge_close(struct gauge *gauge)
{
	close_descriptor(&gauge->status_fd);
	close_descriptor(&gauge->pointer_fd);
	scatter_table_close(&gauge->table);
}

struct gauge gauge_copy(const struct gauge *original)
{
	struct gauge copy = gauge_open(original->sink, original->capacity);

	copy.is_timed = original->is_timed;
	copy.since = original->since;
	return copy;
}

void gauge_follow(struct gauge *copy, const struct gauge *original)
{
	copy->capacity = MIN(copy->capacity, original->capacity);
	copy->since = original->since;
	if (original->base == BASE_UNKNOWN)
		return;
	copy->base = original->base;
	copy->base_is_exact = original->base_is_exact;
	copy->is_scattered = original->is_scattered;
	scatter_table_rewind(&copy->table, copy->base);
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
	gauge->is_scattered = sink->scatters && sysfs_number_or(sink->path, "mgmt/axictl", 0) &
							TMC_AXICTL_SCATTER_GATHER;
	scatter_table_rewind(&gauge->table, gauge->base);
}

uint64_t gauge_pointer(const struct gauge *gauge)
{
	return read_register(gauge->pointer_fd);
}

static int percent_of(uint64_t part, uint64_t whole)
{
	return (int)MIN(part * 100 / whole, WRAPPED - 1);
}

static int read_tmc(struct gauge *gauge)
{
	uint64_t status = read_register(gauge->status_fd);

	if (status & TMC_STS_READY)
		return 0;
	if (status & TMC_STS_FULL)
		return WRAPPED;
	if (gauge->base == BASE_UNKNOWN)
		learn_buffer(gauge);

	uint64_t pointer = gauge_pointer(gauge), largest = MAX(gauge->capacity, gauge->sink->size);

	if (!gauge->base_is_exact)
		gauge->base = MIN(gauge->base, pointer & ~(BUFFER_ALIGN - 1));

	uint64_t used = pointer - gauge->base;

	if (gauge->is_scattered ? scatter_table_find(&gauge->table, pointer, largest, &used)
				: used <= largest)
		return percent_of(used, gauge->capacity);
	return percent_of(capture_now() - gauge->since, BLIND_FILL_TIME);
}

int gauge_read(struct gauge *gauge)
{
	if (gauge->is_timed)
		return percent_of((capture_now() - gauge->since) / NS_PER_US * FASTEST_TRACE,
				  gauge->capacity);
	if (gauge->status_fd < 0 || gauge->pointer_fd < 0)
		return 0;
	if (gauge->sink->kind != SINK_SMB)
		return read_tmc(gauge);

	uint64_t ahead = gauge_pointer(gauge) - read_register(gauge->status_fd);

	return percent_of((ahead + gauge->sink->size) % gauge->sink->size, gauge->capacity);
}
