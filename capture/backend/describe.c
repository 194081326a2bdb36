/* The plan as a perf attribute and as register values, which is how a decoder learns of it. */
#include "capture/backend/parts.h"
#include "capture/sideband/ring.h"

/* For the file alone, where there is no PMU: the first type that the kernel would give one. */
#define SOME_PMU_TYPE PERF_TYPE_MAX

struct perf_event_attr trace_event_attr(const struct plan *plan)
{
	const struct trace_features *features = &plan->request.features;
	const struct pmu *pmu = &plan->topology->pmu;
	uint64_t context_id =
		plan->kernel_at_el2 ? CS_ETM_CONFIG_CONTEXT_ID_EL2 : CS_ETM_CONFIG_CONTEXT_ID;
	struct perf_event_attr attr = event_attr(
		pmu->present ? pmu->type : SOME_PMU_TYPE,
		(features->no_timestamps ? 0 : CS_ETM_CONFIG_TIMESTAMP) |
			(features->cycle_counts ? CS_ETM_CONFIG_CYCLE_COUNT : 0) |
			(features->return_stack ? CS_ETM_CONFIG_RETURN_STACK : 0) |
			(features->branch_broadcast ? CS_ETM_CONFIG_BRANCH_BROADCAST : 0) |
			(plan->context_ids ? context_id : 0));

	attr.exclude_kernel = attr.exclude_hv = !features->kernel;
	attr.exclude_guest = true; /* a recording has none of a KVM guest's code */
	return attr;
}

static uint64_t configuration_register(const struct plan *plan)
{
	const struct trace_features *features = &plan->request.features;
	uint64_t context_id =
		plan->kernel_at_el2 ? CS_ETM4_CONFIGR_VMID | CS_ETM4_CONFIGR_VMID_IS_CONTEXT_ID_EL2
				    : CS_ETM4_CONFIGR_CONTEXT_ID;

	return (features->no_timestamps ? 0 : CS_ETM4_CONFIGR_TIMESTAMP) |
	       (features->cycle_counts ? CS_ETM4_CONFIGR_CYCLE_COUNT : 0) |
	       (features->return_stack ? CS_ETM4_CONFIGR_RETURN_STACK : 0) |
	       (features->branch_broadcast ? CS_ETM4_CONFIGR_BRANCH_BROADCAST : 0) |
	       (plan->context_ids ? context_id : 0);
}

/*
 * The register has the truth once the unit has been enabled, also after someone's write to `reset`
 * has changed the ID. Kernels that allot IDs to perf events as they go tell them in records.
 */
static struct error *find_trace_id(const struct plan *plan, const struct planned_cpu *planned,
				   bool tried, int *trace_id)
{
	const struct cpu *cpu = planned->cpu;
	/* There a read takes an ID for good, and there are fewer of them than a server has CPUs. */
	bool is_needless =
		plan->request.backend == BACKEND_PERF &&
		(plan->topology->pmu.allots_trace_ids || planned->sink->kind == SINK_TRBE);
	struct error *error = is_needless ? NULL : trace_unit_read_trace_id(cpu->unit, trace_id);

	if (error && tried)
		return error;
	if (error || !*trace_id)
		*trace_id = CS_ETM_FIXED_TRACE_ID(cpu->number) & CS_ETM_TRACE_ID_MASK;
	error_free(error);
	return NULL;
}

struct error *describe_trace(const struct plan *plan, bool tried,
			     struct trace_description *description)
{
	description->attr = trace_event_attr(plan);
	description->snapshot = plan->request.snapshot;
	array_for_each (planned, &plan->cpus) {
		const struct trace_unit *unit = planned->cpu->unit;
		bool is_ete = unit->protocol == PROTOCOL_ETE;
		int trace_id = 0;

		TRY(find_trace_id(plan, planned, tried, &trace_id));

		struct trace_source source = {
			.cpu = planned->cpu->number,
			.magic = is_ete ? CS_ETM_MAGIC_ETE : CS_ETM_MAGIC_ETM4,
			.word_count = is_ete ? CS_ETE_WORDS : CS_ETM4_WORDS,
			.words = { [CS_ETM4_CONFIGR] = configuration_register(plan),
				   [CS_ETM4_TRACEIDR] = trace_id,
				   [CS_ETM4_IDR0] = unit->trcidr[0],
				   [CS_ETM4_IDR1] = unit->trcidr[1],
				   [CS_ETM4_IDR2] = unit->trcidr[2],
				   [CS_ETM4_IDR8] = unit->trcidr[8],
				   [CS_ETM4_AUTHSTATUS] = unit->trcauthstatus,
				   [CS_ETE_DEVARCH] = unit->trcdevarch },
		};

		TRY_ALLOC(array_push(&description->sources, source));
	}
	return NULL;
}
