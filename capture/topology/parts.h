/* The steps of topology_read(), in order. Each relies on those before it. */
#pragma once

#include "capture/topology/topology.h"

MUST_CHECK struct error *read_pmu(struct topology *topology);
MUST_CHECK struct error *read_cpus(struct topology *topology);
MUST_CHECK struct error *read_components(struct topology *topology);
MUST_CHECK struct error *read_links(struct topology *topology);
MUST_CHECK struct error *read_trace_units(struct topology *topology);
MUST_CHECK struct error *read_sinks(struct topology *topology);

/* The field of a register from bit `high` down to bit `low`, as Arm's manuals give it. */
static inline uint32_t register_field(uint32_t value, int high, int low)
{
	return value >> low & ((2ULL << (high - low)) - 1);
}
