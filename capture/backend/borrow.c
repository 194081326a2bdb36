/* Finding whether the devices are free, and noting how they were found. */
#include "capture/backend/borrow.h"

#include <errno.h>

#include "capture/backend/unit_settings.h"
#include "capture/failure.h"

#define TMC_CTL_CAPTURING 1
#define CONSOLE_LEVELS "proc/sys/kernel/printk"
#define CONSOLE_WITHOUT_INFO 6
#define REAL_TIME_BUDGET "proc/sys/kernel/sched_rt_runtime_us"

struct device_names {
	ARRAY(const char *);
};

static void device_names_free(struct device_names *names)
{
	array_free(names);
}

struct error *error_sink_busy(const char *name)
{
	struct error *error = error_new("%s is in use by another tool, and was left alone", name);

	error = error_hint(error, "wait for that tool, such as perf, or end it; cstrace list shows "
				  "what is enabled");
	return error_numbered(error, EBUSY);
}

struct error *error_start_refused(const char *sink)
{
	struct error *error =
		error_new("the kernel's driver refused to start the trace into %s", sink);

	error = error_hint(
		error,
		"a debugger or the firmware may have claimed a device on the way, or another tool has just started; dmesg may say which");
	return error_numbered(error, EBUSY);
}

/* A sink further along takes those before it as FIFOs. */
static bool is_on_a_path(const struct plan *plan, const struct sink *sink)
{
	array_for_each (planned, &plan->cpus) {
		struct trace_path path = topology_path(planned->cpu, planned->sink);

		for (int i = 0; i < path.count; i++)
			if (path.steps[i] == sink->component)
				return true;
	}
	return false;
}

/* The plan's own sinks come first, as the one that a message should name. */
static struct error *name_devices(const struct plan *plan, struct device_names *names)
{
	array_for_each (used, &plan->sinks)
		TRY_ALLOC(array_push(names, used->sink->name));
	array_for_each (sink, &plan->topology->sinks) {
		bool named = false;

		array_for_each (used, &plan->sinks)
			named |= used->sink == sink;
		if (!named && is_on_a_path(plan, sink))
			TRY_ALLOC(array_push(names, sink->name));
	}
	array_for_each (planned, &plan->cpus)
		TRY_ALLOC(array_push(names, planned->cpu->unit->name));
	TRY_ALLOC(array_push(names, NULL));
	return NULL;
}

static struct error *check_free(const struct plan *plan, const struct device_names *names)
{
	for (const char *const *name = names->items; *name; name++) {
		const struct sink *sink = topology_sink(plan->topology, *name);

		if (sink && sysfs_number_or(sink->path, "mgmt/ctl", 0) & TMC_CTL_CAPTURING)
			return error_sink_busy(*name);
	}
	array_for_each (planned, &plan->cpus)
		if (sysfs_number_or(planned->cpu->unit->path, "enable_source", 0))
			return error_sink_busy(planned->cpu->unit->name);
	return NULL;
}

/* Old drivers log several lines at each start and stop, which takes long on a serial console. */
static struct error *quieten_console(struct claim *claim, const char *root)
{
	struct sysfs_line levels = sysfs_line(root, CONSOLE_LEVELS);

	if (strtol(levels.text, NULL, 10) <= CONSOLE_WITHOUT_INFO)
		return NULL;
	levels.text[strcspn(levels.text, "\t ")] = '\0';
	TRY(claim_undo_by_writing(claim, root, CONSOLE_LEVELS, levels.text));
	return error_unless(sysfs_write(root, CONSOLE_LEVELS, "%d\n", CONSOLE_WITHOUT_INFO), EROFS);
}

/*
 * Throttling would take the CPUs from their gates for 50 ms in each second. Turning it off also
 * lets a control group with no real-time budget have such threads. The gates have their own
 * deadline.
 */
static struct error *stop_throttling(struct claim *claim, const char *root)
{
	if (access(sysfs_path(root, REAL_TIME_BUDGET).text, W_OK) != 0)
		return NULL;
	TRY(claim_keep_value(claim, root, REAL_TIME_BUDGET));
	/* If it is refused, gates may still do; what they miss is told as a loss. */
	error_free(sysfs_write(root, REAL_TIME_BUDGET, "-1\n"));
	return NULL;
}

/* Undone from the end: the units go off, then the sinks are emptied, then the settings return. */
static struct error *keep_settings(struct claim *claim, const struct plan *plan)
{
	const struct topology *topology = plan->topology;
	bool through_sysfs = plan->request.backend == BACKEND_SYSFS;

	if (plan->request.pauses)
		TRY(stop_throttling(claim, topology->root));
	if (!topology->pmu.has_sinks)
		TRY(quieten_console(claim, topology->root));
	array_for_each (sink, &topology->sinks)
		if (through_sysfs || !topology->pmu.has_sinks)
			TRY(claim_keep_value(claim, sink->path, "enable_sink"));
	array_for_each (planned, &plan->cpus)
		TRY(unit_keep_settings(claim, plan, planned->cpu->unit));
	array_for_each (used, &plan->sinks) {
		if (used->sink->resizable)
			TRY(claim_keep_value(claim, used->sink->path, "buffer_size"));
		if (through_sysfs)
			TRY(claim_undo_by_emptying(claim, used->sink->device));
	}
	array_for_each (planned, &plan->cpus)
		if (through_sysfs)
			TRY(claim_undo_by_writing(claim, planned->cpu->unit->path, "enable_source",
						  "0"));
	return NULL;
}

struct error *borrow_hardware(const struct plan *plan, const char *command, struct claim **claim)
{
	CLEANUP(device_names_free) struct device_names names = { 0 };
	const char *root = plan->topology->root;

	TRY(name_devices(plan, &names));
	TRY(plan->rights.sysfs ? claim_take(root, command, names.items, claim)
			       : claims_check_free(root, names.items));
	TRY(check_free(plan, &names));
	if (!*claim)
		return NULL;
	/* On old kernels, unread sysfs trace in an ETR makes a start after perf's use crash. */
	array_for_each (used, &plan->sinks)
		if (used->sink->kind == SINK_ETR && !plan->topology->pmu.has_sinks)
			empty_sink_device(used->sink->device);
	return keep_settings(*claim, plan);
}

struct error *select_sink(const struct plan *plan, const struct sink *chosen)
{
	array_for_each (sink, &plan->topology->sinks)
		if (sink->kind != SINK_TRBE)
			TRY(sysfs_write(sink->path, "enable_sink", "%d\n", sink == chosen));
	return NULL;
}
