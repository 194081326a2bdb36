/* What a source's registers mean for decoding it. */
#pragma once

#include "common/etm4.h"
#include "decode/input/registers.h"

#define TRCCONFIGR_LOADS_AND_STORES (3U << 1)
#define TRCCONFIGR_CYCLES (1U << 4)
#define TRCCONFIGR_CONDITIONALS (7U << 8)
#define TRCCONFIGR_RETURN_STACK (1U << 12)
#define TRCCONFIGR_DATA (3U << 16)

/* The architecture allows 15 entries; OpenCSD keeps 16. */
#define RETURN_STACK_SIZE 16

static inline bool source_is_etm4(const struct source *source)
{
	return source->protocol == PROTOCOL_ETM4 || source->protocol == PROTOCOL_ETE;
}

static inline uint32_t source_devarch(const struct source *source)
{
	return source->protocol == PROTOCOL_ETE ? source->etm4.devarch ?: TRCDEVARCH_ETE_1_0 : 0;
}

/* For ETMv4 and ETE. */
static inline struct etm4_format source_format(const struct source *source)
{
	const uint32_t *idr = source->etm4.idr;

	return etm4_format_of(idr[0], idr[1], idr[2], idr[8], source_devarch(source));
}

static inline bool source_has_return_stack(const struct source *source)
{
	return source_is_etm4(source) && source->etm4.configr & TRCCONFIGR_RETURN_STACK;
}

/* ETMv4 or ETE on an A or R core, tracing branches only, with no speculation. */
static inline bool source_is_plain(const struct source *source)
{
	const uint32_t unusual =
		TRCCONFIGR_LOADS_AND_STORES | TRCCONFIGR_CONDITIONALS | TRCCONFIGR_DATA;

	return source_is_etm4(source) && source->architecture == ARCHITECTURE_V8 &&
	       source->profile != PROFILE_M && !source->etm4.idr[8] &&
	       !(source->etm4.configr & unusual);
}

/* The thread ID in a context packet, or UNKNOWN_ID. */
static inline int64_t source_thread_id(const struct source *source,
				       const struct etm4_packet *packet)
{
	if (source->thread_tag == THREAD_TAG_CONTEXT_ID && packet->context & ETM4_CONTEXT_HAS_ID)
		return packet->context_id;
	if (source->thread_tag == THREAD_TAG_VMID && packet->context & ETM4_CONTEXT_HAS_VMID)
		return packet->vmid;
	return UNKNOWN_ID;
}
