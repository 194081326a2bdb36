/* Lists the CPUs and names their cores. A name only words messages; nothing is decided by it. */
#include <ctype.h>

#include "capture/topology/device_tree.h"
#include "capture/topology/parts.h"

#define MIDR_IMPLEMENTER 31, 24
#define MIDR_PART 15, 4

enum implementer {
	ARM = 0x41,
	HISILICON = 0x48,
	NVIDIA = 0x4e
};

static const struct core {
	uint8_t implementer;
	uint16_t part;
	const char *name;
	const char *compatible; /* how its node's starts, for a CPU that is offline */
} cores[] = {
	{ ARM, 0xd03, "Arm Cortex-A53", "arm,cortex-a53" },
	{ ARM, 0xd04, "Arm Cortex-A35", "arm,cortex-a35" },
	{ ARM, 0xd05, "Arm Cortex-A55", "arm,cortex-a55" },
	{ ARM, 0xd07, "Arm Cortex-A57", "arm,cortex-a57" },
	{ ARM, 0xd08, "Arm Cortex-A72", "arm,cortex-a72" },
	{ ARM, 0xd09, "Arm Cortex-A73", "arm,cortex-a73" },
	{ ARM, 0xd0a, "Arm Cortex-A75", "arm,cortex-a75" },
	{ ARM, 0xd0b, "Arm Cortex-A76", "arm,cortex-a76" },
	{ ARM, 0xd0c, "Arm Neoverse N1", "arm,neoverse-n1" },
	{ ARM, 0xd0d, "Arm Cortex-A77", "arm,cortex-a77" },
	{ ARM, 0xd40, "Arm Neoverse V1", "arm,neoverse-v1" },
	{ ARM, 0xd41, "Arm Cortex-A78", "arm,cortex-a78" },
	{ ARM, 0xd42, "Arm Cortex-A78AE", "arm,cortex-a78ae" },
	{ ARM, 0xd44, "Arm Cortex-X1", "arm,cortex-x1" },
	{ ARM, 0xd46, "Arm Cortex-A510", "arm,cortex-a510" },
	{ ARM, 0xd47, "Arm Cortex-A710", "arm,cortex-a710" },
	{ ARM, 0xd48, "Arm Cortex-X2", "arm,cortex-x2" },
	{ ARM, 0xd49, "Arm Neoverse N2", "arm,neoverse-n2" },
	{ ARM, 0xd4d, "Arm Cortex-A715", "arm,cortex-a715" },
	{ ARM, 0xd4f, "Arm Neoverse V2", "arm,neoverse-v2" },
	{ HISILICON, 0xd01, "HiSilicon TSV110", "hisilicon,tsv110" },
	{ NVIDIA, 0x000, "NVIDIA Denver", "nvidia,tegra132-denver" },
	{ NVIDIA, 0x003, "NVIDIA Denver 2", "nvidia,tegra186-denver" },
	{ NVIDIA, 0x003, "NVIDIA Denver 2", "nvidia,denver" },
	{ NVIDIA, 0x004, "NVIDIA Carmel", "nvidia,tegra194-carmel" },
	{ NVIDIA, 0x004, "NVIDIA Carmel", "nvidia,carmel" },
};

static void name_core(struct cpu *cpu, const char *folder)
{
	struct compatibles compatible = node_compatibles(sysfs_path(folder, "of_node").text);
	uint32_t implementer = register_field(cpu->midr, MIDR_IMPLEMENTER);
	uint32_t part = register_field(cpu->midr, MIDR_PART);

	for (const struct core *core = cores; core < cores + COUNT_OF(cores); core++) {
		if (cpu->midr ? core->implementer == implementer && core->part == part
			      : compatibles_include(&compatible, core->compatible)) {
			snprintf(cpu->core, sizeof cpu->core, "%s", core->name);
			return;
		}
	}
	if (cpu->midr && (!compatible.text[0] || strcmp(compatible.text, "arm,armv8") == 0))
		snprintf(cpu->core, sizeof cpu->core, "implementer %#x, part %#x", implementer,
			 part);
	else
		snprintf(cpu->core, sizeof cpu->core, "%.*s", (int)sizeof cpu->core - 1,
			 compatible.text);
	/* The name goes into tables as it is, and a board file may come from anyone. */
	for (char *at = cpu->core; *at; at++)
		*at = isprint((unsigned char)*at) ? *at : '?';
}

struct error *read_cpus(struct topology *topology)
{
	struct cpu_list present;

	TRY(sysfs_read_cpus(topology->root, CPU_DEVICES "/present", &present));
	TRY(sysfs_read_cpus(topology->root, CPU_DEVICES "/online", &topology->online));
	cpu_list_for_each (number, &present) {
		struct sysfs_path folder = sysfs_path(topology->root, CPU_DEVICES "/cpu%d", number);
		struct cpu cpu = {
			.number = number,
			.online = cpu_list_has(&topology->online, number),
			.midr = sysfs_number_or(folder.text, "regs/identification/midr_el1", 0),
		};

		name_core(&cpu, folder.text);
		TRY_ALLOC(array_push(&topology->cpus, cpu));
	}
	return NULL;
}

bool cpu_is_by_arm(const struct cpu *cpu)
{
	return register_field(cpu->midr, MIDR_IMPLEMENTER) == ARM;
}
