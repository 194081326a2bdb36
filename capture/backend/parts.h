/* What the two back ends share, and what each must provide. */
#pragma once

#include "capture/backend/borrow.h"
#include "capture/backend/gauge.h"
#include "capture/backend/pacing.h"
#include "capture/backend/unit_settings.h"
#include "capture/sideband/proc.h"
#include "common/packer.h"

/* The default where memory is not to be spared, or a larger buffer is of no use. */
#define PLAIN_BUFFER_SIZE (4 * MIB)

struct backend;

/* What the pointers lead to must outlive the back end. */
struct backend_setup {
	const struct plan *plan;
	const char *command;           /* "cstrace record": what others are told holds the sink */
	const struct id_list *threads; /* the target's; needed unless the plan attaches to CPUs */
	struct notes *notes;
};

struct backend_operations {
	/* Is tried again with a smaller `buffer_size` after ENOMEM or EPERM and a close. */
	struct error *(*open)(struct backend *backend);
	struct error *(*apply_ranges)(struct backend *backend);
	struct error *(*start)(struct backend *backend);
	struct error *(*stop)(struct backend *backend);
	struct error *(*collect)(struct backend *backend);    /* or NULL */
	int (*percent_unread)(const struct backend *backend); /* or NULL; for any thread */
	void (*lose_cpu)(struct backend *backend, int cpu);   /* or NULL */
	struct error *(*resume_cpu)(struct backend *backend, int cpu);
	void (*close)(struct backend *backend); /* or NULL */
};

extern const struct backend_operations perf_operations, sysfs_operations;

struct backend {
	struct backend_setup setup;
	const struct plan *plan;
	const struct backend_operations *operations;
	struct perf_state *perf;
	struct claim *claim;      /* NULL without the right to change settings */
	struct cpu_list to_reset; /* the units that it cannot restore */
	struct pacing pacing;
	int idle_hold;
	struct trace_description description;
	uint64_t buffer_size;       /* of each sink whose size can be chosen */
	ARRAY(struct gauge) gauges; /* one for each of the plan's sinks */
	ARRAY(struct address_range) ranges;
	bool running;
	uint64_t started;
	struct cpu_list enabled; /* through sysfs, since the last stop */
	size_t touched;          /* of the memory of `trace` */

	/* What waits to be delivered. The chunks' bytes follow one another in `trace`. */
	struct packer trace;
	ARRAY(struct trace_chunk) chunks;
	ARRAY(struct trace_loss) losses;
	struct packer trace_ids; /* records, from kernels that allot trace IDs as they go */
};

/* What a sink of the plan holds, in bytes. */
static inline uint64_t sink_capacity(const struct backend *backend, const struct sink *sink)
{
	return sink->resizable || sink->kind == SINK_TRBE ? backend->buffer_size : sink->size;
}

/*
 * A TRBE writes straight into its ring. At the watermark, and at the ring's end, it stops until its
 * interrupt is served, which loses a little. So pauses have to come before either.
 */
static inline bool pauses_trbe(const struct plan *plan, const struct sink *sink)
{
	return sink->kind == SINK_TRBE && plan->request.pauses && plan->attachment == ATTACH_CPUS;
}

/* Fills the description from the plan. `tried` says that each unit has just been enabled. */
MUST_CHECK struct error *describe_trace(const struct plan *plan, bool tried,
					struct trace_description *description);

/* The cs_etm event that gives what the plan asks, but for the sink. */
struct perf_event_attr trace_event_attr(const struct plan *plan);
