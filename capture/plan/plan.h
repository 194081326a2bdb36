/* From what the user asks and what the machine has, to what will be traced and how. */
#pragma once

#include "capture/topology/topology.h"
#include "common/notes.h"

enum backend_kind {
	BACKEND_AUTO,
	BACKEND_PERF,
	BACKEND_SYSFS,
};

enum trace_scope {
	SCOPE_CPUS,    /* every process */
	SCOPE_PROCESS, /* one, with its threads and children */
	SCOPE_THREAD,
};

struct trace_features {
	bool kernel, no_timestamps, cycle_counts, return_stack, branch_broadcast;
};

/* A zeroed one asks for user space on every traceable CPU. */
struct trace_request {
	struct cpu_list cpus; /* empty for all */
	enum trace_scope scope;
	bool pinned; /* the target will be kept on the traced CPUs */
	enum backend_kind backend;
	const char *sink;     /* a sink's name or kind; or NULL */
	uint64_t buffer_size; /* or 0 */
	struct trace_features features;
	uint64_t stack_size; /* of each stack copy; 0 for none */
	size_t filter_count;
	bool snapshot; /* the sink is left to wrap, and is read only for its last moments */
	bool streams;  /* it is drained whenever it fills, so a large one loses less */
	bool pauses;   /* and what is traced is held still for that */
};

/* What this process may do and see. */
struct rights {
	bool sysfs;      /* write the devices' attributes and read the sinks */
	bool whole_cpus; /* open perf events for every process */
	bool host_ids;   /* its thread IDs are those that the kernel puts in the trace */
};

struct rights rights_probe(void);

/* How the perf back end's events are attached. */
enum attachment {
	ATTACH_CPUS,    /* one to each CPU. The sysfs back end is like this too */
	ATTACH_THREAD,  /* a single event follows the thread */
	ATTACH_THREADS, /* one to each thread for each CPU */
};

struct planned_cpu {
	const struct cpu *cpu;
	const struct sink *sink;
};

struct planned_sink {
	const struct sink *sink;
	struct cpu_list cpus;
};

/* Points into the topology. */
struct plan {
	const struct topology *topology;
	struct trace_request request; /* `backend` is decided */
	struct rights rights;
	enum attachment attachment;
	struct cpu_list traced;
	ARRAY(struct planned_cpu) cpus;
	ARRAY(struct planned_sink) sinks;
	bool context_ids;      /* the trace will name threads */
	bool kernel_at_el2;    /* and so keeps them in CONTEXTIDR_EL2 */
	struct notes notes;    /* for the user now */
	struct notes warnings; /* also for whoever reads the recording */
};

/* Changes nothing on the machine. Free the plan also after an error. */
MUST_CHECK struct error *plan_make(const struct topology *topology,
				   const struct trace_request *request, struct rights rights,
				   struct plan *plan);

#define AUTO_PLAN CLEANUP(plan_free)
void plan_free(struct plan *plan);

/* What keeps the perf back end from asking for a timestamp at every cycle. */
enum pacing_method {
	PACING_NONE,
	PACING_NOT_NEEDED,
	PACING_BY_EXPONENT,
	PACING_BY_STROBING,
};

enum pacing_method plan_pacing(const struct plan *plan);

/* Whether a sink takes the trace of several of the traced CPUs. */
bool plan_shares_a_sink(const struct plan *plan);

const char *backend_name(enum backend_kind backend);
