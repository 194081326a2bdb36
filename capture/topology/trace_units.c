/* Gives each CPU its trace unit, and reads from the ID registers what the unit can do. */
#include "capture/topology/parts.h"
#include "common/perf_format.h"

/* Fields, from the ETMv4 (IHI 0064) and ETMv3 (IHI 0014) specifications. */
#define TRCIDR0_TRCBB 5, 5
#define TRCIDR0_TRCCCI 7, 7
#define TRCIDR0_RETSTACK 9, 9
#define TRCIDR0_TSSIZE 28, 24
#define TRCIDR1_TRCARCHMAJ 11, 8
#define TRCIDR1_TRCARCHMIN 7, 4
#define TRCIDR2_CIDSIZE 9, 5
#define TRCIDR2_VMIDSIZE 14, 10
#define TRCIDR3_STALLCTL 26, 26
#define TRCIDR3_SYSSTALL 27, 27
#define TRCIDR4_NUMACPAIRS 3, 0
#define TRCIDR4_NUMCIDC 27, 24
#define TRCIDR5_NUMCNTR 30, 28
#define TRCDEVARCH_ARCHVER 15, 12
#define TRCDEVARCH_REVISION 19, 16
#define TRCTRACEIDR_TRACEID 6, 0
#define ETMIDR_MINOR 7, 4
#define ARCHVER_ETE 5

static void read_abilities(struct trace_unit *unit)
{
	const uint32_t *id = unit->trcidr;

	unit->abilities = (struct trace_abilities){
		.timestamps = register_field(id[0], TRCIDR0_TSSIZE),
		.cycle_counts = register_field(id[0], TRCIDR0_TRCCCI),
		.return_stack = register_field(id[0], TRCIDR0_RETSTACK),
		.branch_broadcast = register_field(id[0], TRCIDR0_TRCBB),
		.context_id = register_field(id[2], TRCIDR2_CIDSIZE),
		.vmid = register_field(id[2], TRCIDR2_VMIDSIZE),
		.stall = register_field(id[3], TRCIDR3_STALLCTL) &&
			 register_field(id[3], TRCIDR3_SYSSTALL),
		.address_ranges = (int)register_field(id[4], TRCIDR4_NUMACPAIRS),
		.context_comparators = (int)register_field(id[4], TRCIDR4_NUMCIDC),
		.counters = (int)register_field(id[5], TRCIDR5_NUMCNTR),
	};
	/*
	 * Old drivers count pairs as comparators, and so program half of them. No file tells that
	 * fault; addr_cmp_view is the nearest in age to its repair.
	 */
	if (!sysfs_exists(unit->path, "addr_cmp_view"))
		unit->abilities.address_ranges /= 2;
}

static void read_registers(struct trace_unit *unit)
{
	/* The name says nothing: L4T calls its ETMv4 units "ptm". */
	if (!sysfs_exists(unit->path, "trcidr")) {
		unit->protocol = PROTOCOL_ETM3;
		unit->major = 3;
		unit->minor = (int)register_field(sysfs_number_or(unit->path, "mgmt/etmidr", 0),
						  ETMIDR_MINOR);
		return;
	}
	for (int i = 0; i < TRCIDR_COUNT; i++)
		unit->trcidr[i] =
			sysfs_number_or(unit->path, sysfs_path("trcidr", "trcidr%d", i).text, 0);
	unit->trcauthstatus = sysfs_number_or(unit->path, "mgmt/trcauthstatus", 0);
	unit->trcdevarch = sysfs_number_or(unit->path, "mgmt/trcdevarch", 0);
	unit->ts_source = (int)sysfs_number_or(unit->path, "ts_source", -1);
	if (register_field(unit->trcdevarch, TRCDEVARCH_ARCHVER) == ARCHVER_ETE) {
		unit->protocol = PROTOCOL_ETE;
		unit->major = 1;
		unit->minor = (int)register_field(unit->trcdevarch, TRCDEVARCH_REVISION);
	} else {
		unit->protocol = PROTOCOL_ETM4;
		unit->major = (int)register_field(unit->trcidr[1], TRCIDR1_TRCARCHMAJ);
		unit->minor = (int)register_field(unit->trcidr[1], TRCIDR1_TRCARCHMIN);
	}
	read_abilities(unit);
}

/* The PMU's link decides. Without a PMU, a unit's own word for it does. */
static const struct component *unit_of(const struct topology *topology, int cpu)
{
	if (topology->pmu.present) {
		struct sysfs_path link = sysfs_path(CS_ETM_PMU, "cpu%d", cpu);

		return topology_component(topology,
					  basename(sysfs_resolve(topology->root, link.text).text));
	}
	array_for_each (component, &topology->components)
		if (component->kind == COMPONENT_TRACE_UNIT &&
		    sysfs_number_or(component->path, "cpu", UNKNOWN_ID) == cpu)
			return component;
	return NULL;
}

struct error *read_trace_units(struct topology *topology)
{
	array_for_each (cpu, &topology->cpus) {
		const struct component *component = unit_of(topology, cpu->number);
		int trace_id = CS_ETM_FIXED_TRACE_ID(cpu->number);

		if (!component)
			continue;
		TRY_ALLOC(cpu->unit = malloc(sizeof *cpu->unit));
		*cpu->unit = (struct trace_unit){
			.component = component,
			.name = component->name,
			.path = component->path,
			.ts_source = -1,
			.trace_id = trace_id <= CS_ETM_TRACE_ID_LAST ? trace_id : UNKNOWN_ID,
			.enabled = sysfs_number_or(component->path, "enable_source", 0),
		};
		/* An offline CPU's unit may have no power: reads give garbage, or hang the bus. */
		if (cpu->online)
			read_registers(cpu->unit);
	}
	return NULL;
}

struct error *trace_unit_read_trace_id(const struct trace_unit *unit, int *trace_id)
{
	uint64_t value;

	TRY(sysfs_read_number(unit->path, "mgmt/trctraceid", &value));
	*trace_id = (int)register_field(value, TRCTRACEIDR_TRACEID);
	return NULL;
}
