/* Describes the sinks, finds each CPU's path to them, and chooses among them. */
#include "capture/topology/device_tree.h"
#include "capture/topology/parts.h"
#include "common/advice.h"
#include "common/text.h"

/* From the Trace Memory Controller's manual (DDI 0461). */
#define TMC_DEVID_CONFIGTYPE 7, 6
#define TMC_CTL_TRACECAPTEN 0, 0
#define TMC_WORD_SIZE 4
enum tmc_configuration {
	TMC_ETB,
	TMC_ETR,
	TMC_ETF
};

#define DEFAULT_ETR_SIZE MIB

const char *sink_kind_name(enum sink_kind kind)
{
	static const char *const names[] = {
		[SINK_TPIU] = "tpiu", [SINK_ETB] = "etb", [SINK_ETF] = "etf",
		[SINK_SMB] = "smb",   [SINK_ETR] = "etr", [SINK_TRBE] = "trbe"
	};

	return names[kind];
}

static enum sink_kind kind_of(const struct component *component)
{
	int64_t devid = sysfs_number_or(component->path, "mgmt/devid", -1);

	if (sysfs_name_index(component->name, "trbe") != UNKNOWN_ID)
		return SINK_TRBE;
	if (sysfs_exists(component->path, "mgmt/buf_size"))
		return SINK_SMB;
	if (devid < 0)
		return sysfs_exists(component->path, "mgmt/rdp") ? SINK_ETB : SINK_TPIU;
	switch (register_field(devid, TMC_DEVID_CONFIGTYPE)) {
	case TMC_ETR:
		return SINK_ETR;
	case TMC_ETF:
		return SINK_ETF;
	default:
		return SINK_ETB;
	}
}

static uint64_t size_of(const struct sink *sink)
{
	const char *node = sink->component->node;

	if (sink->kind == SINK_SMB)
		return sysfs_number_or(sink->path, "mgmt/buf_size", 0);
	/* An ETR's size register holds nothing, or the last user's size, until it is enabled. */
	if (sink->kind == SINK_ETR && sink->resizable)
		return sysfs_number_or(sink->path, "buffer_size", DEFAULT_ETR_SIZE);
	if (sink->kind == SINK_ETR)
		return node ? (uint64_t)node_cell_or(node, "arm,buffer-size", DEFAULT_ETR_SIZE)
			    : DEFAULT_ETR_SIZE;
	return TMC_WORD_SIZE *
	       sysfs_number_or(sink->path, "mgmt/rsz", sysfs_number_or(sink->path, "mgmt/rdp", 0));
}

/* The drivers that can scatter a buffer are those that can resize one. An IOMMU is preferred. */
static bool scatters(const struct sink *sink)
{
	const char *node = sink->component->node;

	return sink->resizable && !sysfs_exists(sink->path, "../iommu_group") &&
	       ((node && sysfs_exists(node, "arm,scatter-gather")) ||
		strstr(sysfs_line(sink->path, "buf_modes_available").text, "tmc-sg"));
}

static bool needs_contiguous_memory(const struct sink *sink)
{
	if (sink->scatters)
		return false;
	array_for_each (output, &sink->component->outputs)
		if (output->to->kind == COMPONENT_HELPER)
			return false; /* a CATU */
	return !sysfs_exists(sink->path, "../iommu_group");
}

static struct error *add_sink(struct topology *topology, const struct component *component)
{
	const char *path = component->path;
	struct sysfs_path hash = sysfs_path(CS_ETM_PMU, "sinks/%s", component->name);
	struct sink *sink;

	TRY_ALLOC(array_extend(&topology->sinks, topology->sinks.count + 1));
	sink = array_last(&topology->sinks);
	*sink = (struct sink){
		.component = component,
		.name = component->name,
		.path = path,
		.kind = kind_of(component),
		.perf_hash = sysfs_number_or(topology->root, hash.text, 0),
		.selected = sysfs_number_or(path, "enable_sink", 0),
		.in_use = register_field(sysfs_number_or(path, "mgmt/ctl", 0), TMC_CTL_TRACECAPTEN),
	};
	sink->resizable = sink->kind == SINK_ETR && sysfs_exists(path, "buffer_size");
	sink->scatters = scatters(sink);
	sink->contiguous = sink->kind == SINK_ETR && needs_contiguous_memory(sink);
	sink->size = size_of(sink);
	if (sink->kind != SINK_TRBE && sink->kind != SINK_TPIU)
		TRY_ALLOC(sink->device = text_format("%s/dev/%s", topology->root, sink->name));
	array_for_each (cpu, &topology->cpus)
		if (topology_path(cpu, sink).count)
			cpu_list_add(&sink->cpus, cpu->number);
	sink->shared = cpu_list_count(&sink->cpus) > 1;
	return NULL;
}

struct error *read_sinks(struct topology *topology)
{
	array_for_each (component, &topology->components)
		if (component->kind == COMPONENT_SINK)
			TRY(add_sink(topology, component));
	return NULL;
}

static bool extend_path(struct trace_path *path, const struct component *step,
			const struct component *goal)
{
	/* A wrong device tree can hold a loop. */
	for (int i = 0; i < path->count; i++)
		if (path->steps[i] == step)
			return false;
	if (path->count == MAX_PATH_STEPS)
		return false;
	path->steps[path->count++] = step;
	if (step == goal)
		return true;
	array_for_each (output, &step->outputs)
		if (extend_path(path, output->to, goal))
			return true;
	path->count--;
	return false;
}

struct trace_path topology_path(const struct cpu *cpu, const struct sink *sink)
{
	struct trace_path path = { 0 };

	if (!cpu->unit)
		return path;
	if (sink->kind != SINK_TRBE)
		extend_path(&path, cpu->unit->component, sink->component);
	else if (sysfs_name_index(sink->name, "trbe") == cpu->number)
		path = (struct trace_path){ { cpu->unit->component, sink->component }, 2 };
	return path;
}

static bool is_wanted(const struct sink *sink, const char *wanted)
{
	return !wanted || is_typed_word(wanted, sink->name) ||
	       is_typed_word(wanted, sink_kind_name(sink->kind));
}

static struct error *add_sinks_of(struct error *error, const struct topology *topology, int cpu)
{
	array_for_each (sink, &topology->sinks)
		if (sink->kind != SINK_TPIU && cpu_list_has(&sink->cpus, cpu))
			error = error_hint(error, ADVICE_SINK, cpu, sink->name,
					   sink_kind_name(sink->kind));
	return error;
}

static struct error *no_sink(const struct topology *topology, int cpu, const char *wanted)
{
	const struct sink *match = NULL;
	struct error *error;

	if (!wanted)
		return error_hint(error_new("CPU %d has no path to a sink", cpu),
				  "try: cstrace doctor");
	array_for_each (sink, &topology->sinks)
		if (is_wanted(sink, wanted))
			match = sink;
	if (!match)
		error = error_new("there is no sink called '%s'", wanted);
	else if (match->kind == SINK_TPIU)
		error = error_new("%s is a port for an external probe, and has no buffer to read",
				  match->name);
	else
		error = error_new("CPU %d has no path to the sink '%s'", cpu, wanted);
	return add_sinks_of(error, topology, cpu);
}

static const struct sink *best_sink(const struct topology *topology, const struct cpu *cpu,
				    const char *wanted)
{
	const struct sink *best = NULL;

	array_for_each (sink, &topology->sinks) {
		if (sink->kind == SINK_TPIU || !cpu_list_has(&sink->cpus, cpu->number) ||
		    !is_wanted(sink, wanted))
			continue;
		if (!best || sink->kind > best->kind ||
		    (sink->kind == best->kind &&
		     topology_path(cpu, sink).count < topology_path(cpu, best).count))
			best = sink;
	}
	return best;
}

struct error *topology_choose_sink(const struct topology *topology, int number, const char *wanted,
				   const struct sink **sink)
{
	const struct cpu *cpu = topology_cpu(topology, number);

	*sink = cpu ? best_sink(topology, cpu, wanted) : NULL;
	return *sink ? NULL : no_sink(topology, number, wanted);
}

const struct sink *topology_default_sink(const struct topology *topology, const struct cpu *cpu)
{
	return cpu->state == CPU_TRACEABLE ? best_sink(topology, cpu, NULL) : NULL;
}
