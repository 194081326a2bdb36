/* Looking things up in a topology. */
#include "capture/topology/topology.h"

void topology_free(struct topology *topology)
{
	if (!topology)
		return;
	array_for_each (cpu, &topology->cpus)
		free(cpu->unit);
	array_for_each (sink, &topology->sinks)
		free(sink->device);
	array_for_each (component, &topology->components) {
		free(component->name);
		free(component->path);
		free(component->node);
		array_free(&component->outputs);
	}
	array_free(&topology->cpus);
	array_free(&topology->sinks);
	array_free(&topology->components);
	array_free(&topology->pmu.formats);
	free(topology->root);
	free(topology);
}

const struct cpu *topology_cpu(const struct topology *topology, int number)
{
	array_for_each (cpu, &topology->cpus)
		if (cpu->number == number)
			return cpu;
	return NULL;
}

const struct cpu *topology_cpu_of(const struct topology *topology,
				  const struct component *trace_unit)
{
	array_for_each (cpu, &topology->cpus)
		if (cpu->unit && cpu->unit->component == trace_unit)
			return cpu;
	return NULL;
}

struct component *topology_component(const struct topology *topology, const char *name)
{
	array_for_each (component, &topology->components)
		if (strcmp(component->name, name) == 0)
			return component;
	return NULL;
}

const struct sink *topology_sink(const struct topology *topology, const char *name)
{
	return topology_sink_of(topology, topology_component(topology, name));
}

const struct sink *topology_sink_of(const struct topology *topology,
				    const struct component *component)
{
	array_for_each (sink, &topology->sinks)
		if (sink->component == component)
			return sink;
	return NULL;
}

const char *cpu_state_reason(enum cpu_state state)
{
	static const char *const reasons[] = {
		[CPU_TRACEABLE] = "",
		[CPU_NO_TRACE_UNIT] = "the kernel has no trace unit for it",
		[CPU_OFFLINE] = "it is offline",
		[CPU_OLD_PROTOCOL] =
			"its trace unit is an ETMv3 or a PTM, which cstrace cannot program",
		[CPU_DEBUG_DENIED] = "the board's debug authentication forbids trace",
		[CPU_NO_SINK] = "its trace unit has no path to a sink",
	};

	return reasons[state];
}

struct cpu_reason cpu_reason(const struct cpu *cpu)
{
	const char *cause = cpu_state_reason(cpu->state);
	struct cpu_reason reason;

	if (cpu->state == CPU_NO_TRACE_UNIT && cpu->core[0])
		snprintf(reason.text, sizeof reason.text, "%s (%s)", cause, cpu->core);
	else
		snprintf(reason.text, sizeof reason.text, "%s", cause);
	return reason;
}
