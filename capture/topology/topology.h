/*
 * The machine's CoreSight system as sysfs shows it: CPUs, trace units, links, sinks and the perf
 * PMU. Reading it changes nothing, and leaves the registers of an offline CPU's trace unit alone.
 */
#pragma once

#include "capture/topology/sysfs.h"

enum component_kind {
	COMPONENT_TRACE_UNIT, /* a CPU's */
	COMPONENT_SOURCE,     /* any other, such as an STM */
	COMPONENT_LINK,       /* a funnel or a replicator */
	COMPONENT_SINK,       /* also an ETF, which is a link on the path to a later sink */
	COMPONENT_HELPER,     /* a CTI or a CATU */
};

struct connection {
	const struct component *to;
	int from_port, to_port; /* or UNKNOWN_ID */
};

/* A device on the CoreSight bus. */
struct component {
	char *name; /* "tmc_etr0", "8050000.etr" */
	char *path; /* its folder in sysfs, with the root */
	char *node; /* its folder in the device tree, with the root; or NULL */
	enum component_kind kind;
	ARRAY(struct connection) outputs;
};

/* In rising order of preference. */
enum sink_kind {
	SINK_TPIU, /* a port with no buffer: listed, never chosen */
	SINK_ETB,
	SINK_ETF,
	SINK_SMB, /* UltraSoc's buffer in system memory, whose size the firmware sets */
	SINK_ETR,
	SINK_TRBE, /* the only one that raises an interrupt, and writes unformatted trace */
};

struct sink {
	const struct component *component;
	const char *name, *path; /* the component's */
	char *device;            /* "/dev/NAME" with the root; NULL for a TRBE or a TPIU */
	enum sink_kind kind;
	uint64_t size;      /* in bytes; 0 for a TPIU, and for a TRBE, which fills perf's buffer */
	bool resizable;     /* it has a buffer_size attribute */
	bool contiguous;    /* its buffer is one block of physical memory */
	bool scatters;      /* from 1 MiB on, its buffer is a table of physical pages */
	uint32_t perf_hash; /* for the PMU's sinkid; 0 if the PMU does not list the sink */
	struct cpu_list cpus; /* whose trace units have a path to it, offline ones too */
	bool shared;          /* by several CPUs */
	bool selected;        /* enable_sink is set */
	bool in_use;          /* it is capturing, or is the FIFO on a path that is */
};

/* Whether a recording can choose the size of its buffer. */
static inline bool sink_takes_a_size(const struct sink *sink)
{
	return sink->resizable || sink->kind == SINK_TRBE;
}

enum trace_protocol {
	PROTOCOL_UNKNOWN, /* the CPU is offline */
	PROTOCOL_ETM3,    /* also PTM */
	PROTOCOL_ETM4,
	PROTOCOL_ETE,
};

#define TRCIDR_COUNT 14

struct trace_abilities {
	bool timestamps, cycle_counts, return_stack, branch_broadcast, context_id, vmid, stall;
	int address_ranges; /* that this kernel's driver really programs */
	int counters, context_comparators;
};

/* While the CPU is offline only `component`, `name`, `path`, `trace_id` and `enabled` are set. */
struct trace_unit {
	const struct component *component;
	const char *name, *path; /* the component's */
	enum trace_protocol protocol;
	int major, minor;              /* 4.0 for a Cortex-A57's ETM, 1.0 for the first ETE */
	uint32_t trcidr[TRCIDR_COUNT]; /* 6 and 7 are reserved */
	uint32_t trcauthstatus, trcdevarch;
	int ts_source; /* 1 virtual, 2 guest physical, 3 physical, -1 unknown */
	/*
	 * 0x10 + 2 * cpu, which the kernel gives unless it allots IDs as it goes or someone wrote
	 * to `reset`; UNKNOWN_ID from CPU 48 on. trace_unit_read_trace_id() has the truth.
	 */
	int trace_id;
	bool enabled; /* through sysfs */
	struct trace_abilities abilities;
};

/* Whether a CPU can be traced, or the first reason why not. */
enum cpu_state {
	CPU_TRACEABLE,
	CPU_NO_TRACE_UNIT,
	CPU_OFFLINE, /* it has a trace unit */
	CPU_OLD_PROTOCOL,
	CPU_DEBUG_DENIED,
	CPU_NO_SINK,
};

struct cpu {
	int number;
	bool online;
	char core[48]; /* "Arm Cortex-A57", "NVIDIA Denver 2"; "" if nothing tells */
	uint32_t midr; /* 0 if nothing tells */
	enum cpu_state state;
	struct trace_unit *unit; /* or NULL */
};

/* Where a setting goes in perf_event_attr. */
struct pmu_format {
	char name[32]; /* "timestamp" */
	int config;    /* 0 for `config`, 2 for `config2` */
	int shift, width;
};

struct pmu {
	bool present;
	uint32_t type;
	bool has_sinks; /* a sink is chosen by its hash, and not with the one-shot enable_sink */
	bool kernel_at_el2;    /* with VHE */
	bool allots_trace_ids; /* as they are needed, also to a reader of mgmt/trctraceid */
	uint32_t strobing_id;  /* of the `autofdo` configuration, if configfs shows it; else 0 */
	ARRAY(struct pmu_format) formats;
};

struct topology {
	char *root;
	ARRAY(struct cpu) cpus; /* the present ones, in order */
	ARRAY(struct component) components;
	ARRAY(struct sink) sinks;
	struct pmu pmu;
	struct cpu_list online, traceable;
	bool has_bus; /* the kernel's CoreSight core is there */
	/* False with neither connections/ nor a device tree; each CPU is taken to reach each sink.
	 */
	bool links_known;
};

/* A machine without CoreSight is no error: none of its CPUs is traceable. */
MUST_CHECK struct error *topology_read(const char *root, struct topology **topology);

/* Accepts NULL. */
void topology_free(struct topology *topology);

#define AUTO_TOPOLOGY CLEANUP(topology_release)

static inline void topology_release(struct topology **topology)
{
	topology_free(*topology);
}

/* Each gives NULL if there is none. */
struct component *topology_component(const struct topology *topology, const char *name);
const struct cpu *topology_cpu(const struct topology *topology, int number);
const struct cpu *topology_cpu_of(const struct topology *topology,
				  const struct component *trace_unit);
const struct sink *topology_sink(const struct topology *topology, const char *name);
const struct sink *topology_sink_of(const struct topology *topology,
				    const struct component *component);
const struct pmu_format *pmu_format(const struct pmu *pmu, const char *name);

/* Whether perf can trace the register in which this kernel keeps thread IDs. */
bool pmu_traces_context_ids(const struct pmu *pmu);

/* Whether Arm itself designed the core. */
bool cpu_is_by_arm(const struct cpu *cpu);

/* Why a CPU cannot be traced: "the kernel has no trace unit for it (NVIDIA Denver 2)". Or "". */
struct cpu_reason {
	char text[128];
};

struct cpu_reason cpu_reason(const struct cpu *cpu);

/* The same without the core's name. */
const char *cpu_state_reason(enum cpu_state state);

/* "etr", "etf", "etb", "smb", "trbe" or "tpiu". */
const char *sink_kind_name(enum sink_kind kind);

/*
 * The ID in the hardware's register: true once the unit has been enabled, 0 if it never was.
 * The CPU must be online. Kernels that allot IDs as they go allot one at this call.
 */
MUST_CHECK struct error *trace_unit_read_trace_id(const struct trace_unit *unit, int *trace_id);

#define MAX_PATH_STEPS 32

/* From the trace unit to the sink, both included. */
struct trace_path {
	const struct component *steps[MAX_PATH_STEPS];
	int count; /* 0 if there is no path */
};

struct trace_path topology_path(const struct cpu *cpu, const struct sink *sink);

/*
 * The sink for a CPU that has a trace unit: its TRBE, else an ETR, an SMB, an ETF or ETB, and of
 * one kind the nearest. `wanted` is NULL, or narrows the choice to a sink's name or a kind's name.
 */
MUST_CHECK struct error *topology_choose_sink(const struct topology *topology, int cpu,
					      const char *wanted, const struct sink **sink);

/* That choice when nothing narrows it; NULL for a CPU that cannot be traced. */
const struct sink *topology_default_sink(const struct topology *topology, const struct cpu *cpu);
