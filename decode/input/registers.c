/* Register names, typical values and core names. */
#include "decode/input/registers.h"

#include <ctype.h>
#include <strings.h>

#include "common/perf_format.h"

#define TRCIDR1_MAJOR(idr) ((idr) >> 8 & 0xf)
#define TRCIDR1_SEE_DEVARCH 0xf
#define TRCIDR2_SIZES(idr) ((idr)&0x7fff) /* of addresses, context IDs and VMIDs */
#define TRCIDR2_SIZES_M_PROFILE 4         /* 32-bit addresses, and neither ID */
#define ETMIDR_CORTEX_M4 0x4114f250
#define ETMIDR_KIND(idr) ((idr) >> 8) /* without its minor version and revision */
#define TRCDEVARCH_VERSION(devarch) ((devarch) >> 12 & 0xf)
#define TRCDEVARCH_VERSION_ETE 5
#define CONTROL_TRACE_ID_SHIFT 16 /* in STMTCSR and ITM_TCR */

/* What follows `prefix`, in any letter case; NULL if the text starts otherwise. */
static const char *after(const char *text, const char *prefix)
{
	return strncasecmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

bool protocol_from_name(const char *name, enum protocol *protocol)
{
	static const struct {
		const char *prefix;
		enum protocol protocol;
	} names[] = {
		{ "etm4", PROTOCOL_ETM4 },  { "etmv4", PROTOCOL_ETM4 }, { "etm3", PROTOCOL_ETM3 },
		{ "etmv3", PROTOCOL_ETM3 }, { "ete", PROTOCOL_ETE },    { "ptm", PROTOCOL_PTM },
		{ "pft", PROTOCOL_PTM },    { "stm", PROTOCOL_STM },    { "itm", PROTOCOL_ITM },
	};

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		const char *version = after(name, names[i].prefix);

		if (version && !version[strspn(version, "0123456789.-_ vVxX")]) {
			*protocol = names[i].protocol;
			return true;
		}
	}
	return false;
}

struct source typical_source(enum protocol protocol)
{
	struct source source = { .cpu = UNKNOWN_ID,
				 .trace_id = UNKNOWN_ID,
				 .protocol = protocol,
				 .config_is_assumed = true };

	switch (protocol) {
	case PROTOCOL_ETM4:
		/* A context packet says itself which IDs it has, so enabling both does no harm. */
		source.etm4.configr = CS_ETM4_CONFIGR_CONTEXT_ID | CS_ETM4_CONFIGR_VMID |
				      CS_ETM4_CONFIGR_TIMESTAMP;
		source.etm4.idr[0] = 0x28000ea1;
		source.etm4.idr[1] = 0x4100f402;
		source.etm4.idr[2] = 0x00000488;
		break;
	case PROTOCOL_ETE:
		source.etm4.configr = CS_ETM4_CONFIGR_CONTEXT_ID | CS_ETM4_CONFIGR_VMID |
				      CS_ETM4_CONFIGR_TIMESTAMP;
		source.etm4.idr[0] = 0x28000ea1;
		source.etm4.idr[1] = 0x4100fff0;
		source.etm4.idr[2] = 0xc0001088;
		source.etm4.devarch = TRCDEVARCH_ETE_1_0;
		break;
	case PROTOCOL_ETM3:
		source.etm3.idr = 0x410cf250;
		source.etm3.ccer = 0x344008f2;
		source.architecture = ARCHITECTURE_V7;
		break;
	case PROTOCOL_PTM:
		source.etm3.idr = 0x411cf312;
		source.etm3.ccer = 0x34c01ac2;
		source.architecture = ARCHITECTURE_V7;
		break;
	default:
		break;
	}
	return source;
}

void source_make_cortex_m(struct source *source, bool is_v8)
{
	source->profile = PROFILE_M;
	source->architecture = is_v8 ? ARCHITECTURE_V8 : ARCHITECTURE_V7;
	if (source->protocol == PROTOCOL_ETM3) {
		source->etm3.idr = ETMIDR_CORTEX_M4;
		source->etm3.ccer = 0x18541800;
		return;
	}
	source->etm4.idr[0] = is_v8 ? 0x280006e1 : 0x080006e1;
	source->etm4.idr[1] = is_v8 ? 0x4100f421 : 0x4100f401;
	source->etm4.idr[2] = TRCIDR2_SIZES_M_PROFILE;
}

const char *typical_unit_name(enum protocol protocol)
{
	static const char *const names[] = {
		[PROTOCOL_ETM4] = "Cortex-A53/A57", [PROTOCOL_ETE] = "Armv9.0",
		[PROTOCOL_ETM3] = "Cortex-A7",      [PROTOCOL_PTM] = "Cortex-A15",
		[PROTOCOL_STM] = "default",         [PROTOCOL_ITM] = "default",
	};

	return names[protocol];
}

const char *const *needed_registers(enum protocol protocol)
{
	static const char *const names[][6] = {
		[PROTOCOL_ETM4] = { "TRCCONFIGR", "TRCIDR0", "TRCIDR1", "TRCIDR2" },
		[PROTOCOL_ETE] = { "TRCCONFIGR", "TRCIDR0", "TRCIDR1", "TRCIDR2", "TRCDEVARCH" },
		[PROTOCOL_ETM3] = { "ETMCR", "ETMIDR", "ETMCCER" },
		[PROTOCOL_PTM] = { "ETMCR", "ETMIDR", "ETMCCER" },
		[PROTOCOL_STM] = { "STMTCSR" },
		[PROTOCOL_ITM] = { "ITMTCR" },
	};

	return names[protocol];
}

const char *register_names(enum protocol protocol)
{
	if (protocol == PROTOCOL_ETM4 || protocol == PROTOCOL_ETE)
		return "TRCCONFIGR, TRCIDR0 to TRCIDR13, TRCDEVARCH and TRCTRACEIDR";
	if (protocol == PROTOCOL_ETM3 || protocol == PROTOCOL_PTM)
		return "ETMCR, ETMIDR, ETMCCER and ETMTRACEIDR";
	return needed_registers(protocol)[0];
}

static bool is(const char *name, const char *wanted)
{
	return strcasecmp(name, wanted) == 0;
}

static uint32_t *etm4_register(struct source *source, const char *name)
{
	char id_name[sizeof "TRCIDR13"];

	if (is(name, "TRCCONFIGR"))
		return &source->etm4.configr;
	if (is(name, "TRCDEVARCH"))
		return &source->etm4.devarch;
	for (size_t i = 0; after(name, "TRCIDR") && i < COUNT_OF(source->etm4.idr); i++) {
		snprintf(id_name, sizeof id_name, "TRCIDR%zu", i);
		if (is(name, id_name))
			return &source->etm4.idr[i];
	}
	return NULL;
}

static uint32_t *find_register(struct source *source, const char *name)
{
	switch (source->protocol) {
	case PROTOCOL_ETM4:
	case PROTOCOL_ETE:
		return etm4_register(source, name);
	case PROTOCOL_ETM3:
	case PROTOCOL_PTM:
		return is(name, "ETMCR")     ? &source->etm3.cr
		       : is(name, "ETMIDR")  ? &source->etm3.idr
		       : is(name, "ETMCCER") ? &source->etm3.ccer
					     : NULL;
	case PROTOCOL_STM:
		return is(name, "STMTCSR") ? &source->control : NULL;
	default:
		return is(name, "ITMTCR") || is(name, "ITM_TCR") ? &source->control : NULL;
	}
}

static bool is_trace_id_register(const struct source *source, const char *name)
{
	if (source->protocol == PROTOCOL_ETM4 || source->protocol == PROTOCOL_ETE)
		return is(name, "TRCTRACEIDR");
	return (source->protocol == PROTOCOL_ETM3 || source->protocol == PROTOCOL_PTM) &&
	       is(name, "ETMTRACEIDR");
}

bool source_has_register(const struct source *source, const char *name)
{
	struct source copy = *source;

	return find_register(&copy, name) || is_trace_id_register(source, name);
}

void source_set_register(struct source *source, const char *name, uint32_t value)
{
	uint32_t *field = find_register(source, name);

	if (is_trace_id_register(source, name))
		source->trace_id = (int)(value & CS_ETM_TRACE_ID_MASK);
	if (!field)
		return;
	*field = value;
	source->config_is_assumed &= !is(name, "TRCCONFIGR");
	if (source->protocol == PROTOCOL_STM || source->protocol == PROTOCOL_ITM)
		source->trace_id = (int)(value >> CONTROL_TRACE_ID_SHIFT & CS_ETM_TRACE_ID_MASK);
}

void source_choose_etm4_or_ete(struct source *source)
{
	if (!source->etm4.devarch && TRCIDR1_MAJOR(source->etm4.idr[1]) == TRCIDR1_SEE_DEVARCH)
		source->etm4.devarch = TRCDEVARCH_ETE_1_0;
	source->protocol = TRCDEVARCH_VERSION(source->etm4.devarch) == TRCDEVARCH_VERSION_ETE
				   ? PROTOCOL_ETE
				   : PROTOCOL_ETM4;
}

static bool set_profile(struct source *source, char letter)
{
	const char *letters = "ARMX", *found = letter ? strchr(letters, toupper(letter)) : NULL;
	static const enum profile profiles[] = { PROFILE_A, PROFILE_R, PROFILE_M, PROFILE_A };

	if (found)
		source->profile = profiles[found - letters];
	return found;
}

bool source_set_core(struct source *source, const char *core)
{
	/* The Cortex cores with a number up to these implement Armv7 or older. */
	static const long last_v7[] = { [PROFILE_A] = 17, [PROFILE_R] = 8, [PROFILE_M] = 7 };
	const char *model = after(core, "Cortex-"), *version = after(core, "ARMv");

	if (model && set_profile(source, *model)) {
		bool is_v7 = toupper(*model) != 'X' &&
			     strtol(model + 1, NULL, 10) <= last_v7[source->profile];

		source->architecture = is_v7 ? ARCHITECTURE_V7 : ARCHITECTURE_V8;
		return true;
	}
	if (version && isdigit((unsigned char)*version)) {
		const char *dash = strchr(version, '-');

		source->architecture = *version < '8' ? ARCHITECTURE_V7 : ARCHITECTURE_V8;
		if (dash)
			set_profile(source, dash[1]);
		return true;
	}
	if (after(core, "ARM-AA64") || after(core, "Neoverse"))
		return true;
	if (source->protocol == PROTOCOL_ETM4 &&
	    TRCIDR2_SIZES(source->etm4.idr[2]) == TRCIDR2_SIZES_M_PROFILE)
		source->profile = PROFILE_M;
	if (source->protocol == PROTOCOL_ETM3 &&
	    ETMIDR_KIND(source->etm3.idr) == ETMIDR_KIND(ETMIDR_CORTEX_M4))
		source->profile = PROFILE_M;
	return false;
}
