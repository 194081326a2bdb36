/* Reads the topology step by step, and judges whether each CPU can be traced. */
#include "capture/topology/parts.h"

#define TRCAUTHSTATUS_NSNID 3, 2
#define DEBUG_IMPLEMENTED_BUT_DISABLED 2

static bool has_sink(const struct topology *topology, const struct cpu *cpu)
{
	array_for_each (sink, &topology->sinks)
		if (sink->kind != SINK_TPIU && cpu_list_has(&sink->cpus, cpu->number))
			return true;
	return false;
}

static enum cpu_state state_of(const struct topology *topology, const struct cpu *cpu)
{
	if (!cpu->unit)
		return CPU_NO_TRACE_UNIT;
	if (!cpu->online)
		return CPU_OFFLINE;
	if (cpu->unit->protocol == PROTOCOL_ETM3)
		return CPU_OLD_PROTOCOL;
	if (register_field(cpu->unit->trcauthstatus, TRCAUTHSTATUS_NSNID) ==
	    DEBUG_IMPLEMENTED_BUT_DISABLED)
		return CPU_DEBUG_DENIED;
	return has_sink(topology, cpu) ? CPU_TRACEABLE : CPU_NO_SINK;
}

struct error *topology_read(const char *root, struct topology **result)
{
	AUTO_TOPOLOGY struct topology *topology = calloc(1, sizeof *topology);

	TRY_ALLOC(topology);
	TRY_ALLOC(topology->root = strdup(root));
	TRY(read_pmu(topology));
	TRY(read_cpus(topology));
	TRY(read_components(topology));
	TRY(read_links(topology));
	TRY(read_trace_units(topology));
	TRY(read_sinks(topology));
	array_for_each (cpu, &topology->cpus) {
		cpu->state = state_of(topology, cpu);
		if (cpu->state == CPU_TRACEABLE)
			cpu_list_add(&topology->traceable, cpu->number);
	}
	*result = TAKE(topology);
	return NULL;
}
