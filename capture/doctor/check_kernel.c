/* Checks the kernel: the drivers that this hardware needs, and thread IDs in the trace. */
#include <sys/stat.h>

#include "capture/doctor/exam.h"

#define CONTEXT_ID_OPTION "PID_IN_CONTEXTIDR"
#define INITIAL_PID_NAMESPACE 0xeffffffc /* its inode number, which is part of the kernel's ABI */

static bool is_wanted(const struct exam *exam, enum driver_id id)
{
	/* With no description to go by, those of a usual SoC. */
	if (!exam->firmware.describes_coresight && !exam->topology->components.count)
		return id <= DRIVER_TMC;
	return exam->firmware.wants[id];
}

static bool is_loadable(const struct running_kernel *kernel, const struct driver *driver)
{
	return kernel->modules
		       ? kernel_has_module_file(kernel, driver->module)
		       : kernel_config_find(kernel->config, driver->option) == KERNEL_OPTION_MODULE;
}

static struct error *report_driver(struct exam *exam, const struct driver *driver)
{
	enum kernel_option state = kernel_config_find(exam->kernel.config, driver->option);
	enum verdict verdict = exam_severity(exam);

	if (is_loadable(&exam->kernel, driver)) {
		TRY(exam_find(exam, verdict, "the module %s, which drives %s, is not loaded",
			      driver->module, driver->device));
		return exam_fix(exam, "sudo modprobe %s", driver->module);
	}
	if (state == KERNEL_OPTION_MODULE) {
		TRY(exam_find(exam, verdict, "the module %s, which drives %s, is not installed",
			      driver->module, driver->device));
		return exam_fix(exam, "install this kernel's modules, then: sudo modprobe %s",
				driver->module);
	}
	TRY(exam_find(exam, verdict, "the kernel %s %s, the driver of %s",
		      state == KERNEL_OPTION_OFF ? "was built without" : "lacks", driver->module,
		      driver->device));
	if (driver == &coresight_drivers[DRIVER_TMC] && exam->kernel.has_driver[DRIVER_ETM4])
		return exam_fix(
			exam,
			"build that module, or a kernel with CONFIG_%s=y; Debian's kernel lacks "
			"just this driver",
			driver->option);
	return exam_fix(exam, "build a kernel with CONFIG_%s=y", driver->option);
}

static struct error *report_no_coresight(struct exam *exam)
{
	bool is_sure = kernel_config_find(exam->kernel.config, "CORESIGHT") == KERNEL_OPTION_OFF;

	TRY(exam_find(exam, VERDICT_ERROR, "the kernel %s CoreSight support",
		      is_sure ? "was built without" : "shows no"));
	return exam_fix(
		exam, "build a kernel with the options CORESIGHT, %s, %s, %s and %s set to y",
		coresight_drivers[DRIVER_ETM4].option, coresight_drivers[DRIVER_FUNNEL].option,
		coresight_drivers[exam->firmware.wants[DRIVER_TRBE] ? DRIVER_TRBE : DRIVER_TMC]
			.option,
		CONTEXT_ID_OPTION);
}

struct error *check_kernel(struct exam *exam)
{
	const struct running_kernel *kernel = &exam->kernel;

	if (!exam->topology->has_bus && !kernel_has_module_file(kernel, "coresight") &&
	    kernel_config_find(kernel->config, "CORESIGHT") != KERNEL_OPTION_MODULE)
		return report_no_coresight(exam);
	for (enum driver_id id = 0; id < DRIVER_COUNT; id++)
		if (is_wanted(exam, id) && !kernel->has_driver[id])
			TRY(report_driver(exam, &coresight_drivers[id]));
	if (exam_is_clear(exam))
		TRY(exam_find(exam, VERDICT_OK, "the CoreSight drivers are loaded"));
	if (exam->topology->pmu.kernel_at_el2)
		TRY(exam_find(exam, VERDICT_NOTE, "the kernel runs at EL2"));
	if (cpu_list_count(&exam->topology->traceable) && !sysfs_exists(exam->root, "proc/kcore")) {
		TRY(exam_find(
			exam, VERDICT_NOTE,
			"there is no /proc/kcore, so record --kernel cannot store the kernel's code"));
		TRY(exam_fix(exam, "build a kernel with CONFIG_PROC_KCORE=y"));
	}
	return NULL;
}

static bool is_in_pid_namespace(const char *root)
{
	struct stat status;

	return stat(sysfs_path(root, "proc/self/ns/pid").text, &status) == 0 &&
	       status.st_ino != INITIAL_PID_NAMESPACE;
}

static struct error *check_context_id_option(struct exam *exam)
{
	switch (kernel_config_find(exam->kernel.config, CONTEXT_ID_OPTION)) {
	case KERNEL_OPTION_UNKNOWN:
		TRY(exam_find(exam, VERDICT_NOTE,
			      "the kernel's configuration was not found, so CONFIG_%s may be off",
			      CONTEXT_ID_OPTION));
		return exam_fix(exam, "to find out: sudo cstrace doctor --self-test");
	case KERNEL_OPTION_OFF:
		TRY(exam_find(exam, VERDICT_WARNING,
			      "the kernel puts no thread IDs in the trace, so threads are told "
			      "apart by time alone"));
		return exam_fix(exam, "build a kernel with CONFIG_%s=y", CONTEXT_ID_OPTION);
	default:
		return NULL;
	}
}

struct error *check_context_ids(struct exam *exam)
{
	struct cpu_list unable = { 0 };

	array_for_each (cpu, &exam->topology->cpus)
		if (cpu->state == CPU_TRACEABLE && !cpu->unit->abilities.context_id)
			cpu_list_add(&unable, cpu->number);
	if (cpu_list_count(&unable))
		TRY(exam_find(exam, VERDICT_WARNING, "the hardware of %s cannot trace thread IDs",
			      name_cpus(&unable).text));
	TRY(check_context_id_option(exam));
	if (exam->topology->pmu.kernel_at_el2 && !pmu_traces_context_ids(&exam->topology->pmu)) {
		TRY(exam_find(
			exam, VERDICT_WARNING,
			"the kernel runs at EL2, where its driver cannot trace thread IDs, so threads are told apart by time alone"));
		TRY(exam_fix(exam, "use Linux 5.12 or later"));
	}
	if (is_in_pid_namespace(exam->root)) {
		TRY(exam_find(exam, VERDICT_WARNING,
			      "cstrace runs in a PID namespace, whose thread IDs are not those "
			      "in the trace"));
		TRY(exam_fix(exam, "run it outside the container; record --pid reaches into one"));
	}
	if (exam_is_clear(exam))
		TRY(exam_find(exam, VERDICT_OK, "the trace will name each thread"));
	return NULL;
}

struct error *check_timestamps(struct exam *exam)
{
	const struct topology *topology = exam->topology;
	const struct pmu_format *format = pmu_format(&topology->pmu, "timestamp");

	if (!topology->pmu.has_sinks || topology->pmu.strobing_id || (format && format->width > 1))
		return NULL;
	TRY(exam_find(
		exam, VERDICT_NOTE,
		"through perf this kernel makes a timestamp at every cycle, which can take most "
		"of the trace; record avoids that through sysfs where it can"));
	if (!pmu_format(&topology->pmu, "configid"))
		return exam_fix(exam, "use Linux 5.15 or later");
	return exam_fix(exam, "sudo mount -t configfs configfs /sys/kernel/config");
}
