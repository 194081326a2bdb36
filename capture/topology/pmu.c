/* Reads the cs_etm PMU: its type, and where each setting goes in perf_event_attr. */
#include "capture/topology/parts.h"
#include "common/perf_format.h"

#define CONFIG_BITS 64

/* "config:12", "config2:0-31". */
static bool parse_format(const char *text, struct pmu_format *format)
{
	char *end;

	if (strncmp(text, "config", strlen("config")) != 0)
		return false;
	format->config = (int)strtol(text + strlen("config"), &end, 10);
	if (*end != ':')
		return false;
	long low = strtol(end + 1, &end, 10);
	long high = *end == '-' ? strtol(end + 1, &end, 10) : low;

	if (*end || low < 0 || high < low || high >= CONFIG_BITS)
		return false;
	format->shift = (int)low;
	format->width = (int)(high - low + 1);
	return true;
}

/* The timer of EL2, which only a kernel that runs there uses. Arm's standards fix its number. */
static bool uses_hypervisor_timer(const char *root)
{
	AUTO_FCLOSE FILE *file = fopen(sysfs_path(root, "proc/interrupts").text, "re");
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	while (file && getline(&line, &capacity, file) > 0)
		if (strstr(line, " 26 Level ") && strstr(line, "arch_timer"))
			return true;
	return false;
}

/* Only since Linux 5.12 does `contextid` stand for the register that the kernel really writes. */
static bool is_kernel_at_el2(const struct topology *topology)
{
	const struct pmu_format *format = pmu_format(&topology->pmu, "contextid");

	return (format && 1ULL << format->shift == CS_ETM_CONFIG_CONTEXT_ID_EL2) ||
	       uses_hypervisor_timer(topology->root);
}

struct error *read_pmu(struct topology *topology)
{
	struct sysfs_path folder = sysfs_path(topology->root, CS_ETM_PMU);
	struct sysfs_path formats = sysfs_path(folder.text, "format");
	AUTO_NAMES struct sysfs_names names = { 0 };
	struct pmu *pmu = &topology->pmu;
	int64_t type = sysfs_number_or(folder.text, "type", -1);

	if (type < 0)
		return NULL;
	pmu->present = true;
	pmu->type = type;
	pmu->has_sinks = sysfs_exists(folder.text, "sinks");
	TRY(sysfs_list(folder.text, "format", &names));
	array_for_each (name, &names) {
		struct pmu_format format = { 0 };

		snprintf(format.name, sizeof format.name, "%s", *name);
		if (parse_format(sysfs_line(formats.text, *name).text, &format))
			TRY_ALLOC(array_push(&pmu->formats, format));
	}
	pmu->kernel_at_el2 = is_kernel_at_el2(topology);
	if (sysfs_exists(topology->root, STROBING_PARAMETERS))
		pmu->strobing_id =
			proc_number_or(folder.text, "events/autofdo", "configid=", 16, 0);
	/* No file tells. This format is the nearest in age that is not older. */
	pmu->allots_trace_ids = pmu_format(pmu, "cc_threshold");
	return NULL;
}

bool pmu_traces_context_ids(const struct pmu *pmu)
{
	const struct pmu_format *format = pmu_format(pmu, "contextid");

	return format &&
	       (!pmu->kernel_at_el2 || 1ULL << format->shift == CS_ETM_CONFIG_CONTEXT_ID_EL2);
}

const struct pmu_format *pmu_format(const struct pmu *pmu, const char *name)
{
	array_for_each (format, &pmu->formats)
		if (strcmp(format->name, name) == 0)
			return format;
	return NULL;
}
