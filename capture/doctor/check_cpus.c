/* Checks each CPU: that it can be traced, may be, has its proper trace ID, and keeps its power. */
#include "capture/doctor/exam.h"
#include "common/perf_format.h"

#define SYNC_PERIOD_AFTER_RESET 0x8 /* the driver's own default is 0xc */
#define LATENCY_DEVICE "dev/cpu_dma_latency"

static struct error *report_offline(struct exam *exam)
{
	struct cpu_list offline = cpus_in_state(exam->topology, CPU_OFFLINE);
	int count = cpu_list_count(&offline);

	if (!count)
		return NULL;
	TRY(exam_find(exam, exam_severity(exam), "%s could be traced, but %s offline",
		      name_cpus(&offline).text, count == 1 ? "is" : "are"));
	return exam_fix(exam, "echo 1 | sudo tee /%s/cpu%d/online%s", CPU_DEVICES,
			cpu_list_next(&offline, -1), count == 1 ? "" : ", and so on");
}

/* One finding for each kind of core. */
static struct error *report_without_units(struct exam *exam)
{
	const struct topology *topology = exam->topology;
	struct cpu_list left = cpus_in_state(topology, CPU_NO_TRACE_UNIT);

	cpu_list_for_each (first, &left) {
		const char *core = topology_cpu(topology, first)->core;
		struct cpu_list alike = { 0 };

		cpu_list_for_each (cpu, &left) {
			if (strcmp(topology_cpu(topology, cpu)->core, core) == 0) {
				cpu_list_add(&alike, cpu);
				cpu_list_remove(&left, cpu);
			}
		}
		TRY(exam_find(
			exam, VERDICT_NOTE,
			"the kernel has no trace unit for %s (%s); record keeps a command on the "
			"other CPUs unless given --no-pin",
			name_cpus(&alike).text, core[0] ? core : "unknown core"));
	}
	return NULL;
}

struct error *check_cpus(struct exam *exam)
{
	const struct topology *topology = exam->topology;
	struct cpu_list old = cpus_in_state(topology, CPU_OLD_PROTOCOL);

	if (cpu_list_count(&topology->traceable)) {
		TRY(exam_find(exam, VERDICT_OK, "%s can be traced",
			      name_cpus(&topology->traceable).text));
		TRY(report_without_units(exam));
	}
	TRY(report_offline(exam));
	if (cpu_list_count(&old)) {
		TRY(exam_find(exam, exam_severity(exam),
			      "cstrace cannot program the ETMv3 or PTM of %s",
			      name_cpus(&old).text));
		TRY(exam_fix(exam, "record with perf; cstrace decodes its files"));
	}
	if (cpu_list_count(&topology->traceable) || !diagnosis_is_good(exam->diagnosis))
		return NULL;
	TRY(exam_find(exam, VERDICT_ERROR, "no CPU has a trace unit that the kernel drives"));
	return exam_fix(exam, "look for the coresight-etm4x driver's complaint in dmesg");
}

struct error *check_authentication(struct exam *exam)
{
	struct cpu_list denied = cpus_in_state(exam->topology, CPU_DEBUG_DENIED);
	const struct cpu *first = topology_cpu(exam->topology, cpu_list_next(&denied, -1));

	if (first) {
		TRY(exam_find(
			exam, exam_severity(exam),
			"non-invasive debug is forbidden on %s (TRCAUTHSTATUS is %#x), so no trace is made",
			name_cpus(&denied).text, first->unit->trcauthstatus));
		return exam_fix(exam,
				"fuses or the secure firmware hold NIDEN low; use a board or a "
				"firmware that allows debug");
	}
	if (cpu_list_count(&exam->topology->traceable))
		TRY(exam_find(exam, VERDICT_OK, "non-invasive debug is allowed"));
	return NULL;
}

static struct error *report_changed_ids(struct exam *exam, const struct cpu_list *cpus,
					const char *how)
{
	int count = cpu_list_count(cpus), first = cpu_list_next(cpus, -1);

	if (!count)
		return NULL;
	const struct trace_unit *unit = topology_cpu(exam->topology, first)->unit;

	TRY(exam_find(exam, VERDICT_WARNING,
		      "a write to 'reset' %s the trace ID of %s (%s: from 0x%02x to 0x%02x); perf "
		      "still assumes the old one, and its recordings decode to nothing",
		      how, name_cpus(cpus).text, unit->name, unit->trace_id, first + 1));
	return exam_fix(exam, "reboot, and do not write to a trace unit's 'reset' file");
}

struct error *check_trace_ids(struct exam *exam)
{
	const struct topology *topology = exam->topology;
	struct cpu_list changed = { 0 }, suspect = { 0 };

	if (topology->pmu.allots_trace_ids &&
	    cpu_list_count(&topology->traceable) > CS_ETM_TRACE_ID_LAST)
		return exam_find(
			exam, VERDICT_NOTE,
			"the kernel has %d trace IDs, so the sysfs back end cannot trace all CPUs at once",
			CS_ETM_TRACE_ID_LAST);
	if (topology->pmu.allots_trace_ids)
		return exam_find(exam, VERDICT_OK, "the kernel allots trace IDs as it needs them");
	cpu_list_for_each (cpu, &topology->traceable) {
		const struct trace_unit *unit = topology_cpu(topology, cpu)->unit;

		if (unit->trace_id == UNKNOWN_ID)
			continue;
		/* The register shows the new ID only once the unit has been enabled again. */
		if (sysfs_number_or(unit->path, "mgmt/trctraceid", 0) == cpu + 1)
			cpu_list_add(&changed, cpu);
		else if (sysfs_number_or(unit->path, "syncfreq", 0) == SYNC_PERIOD_AFTER_RESET)
			cpu_list_add(&suspect, cpu);
	}
	TRY(report_changed_ids(exam, &changed, "has changed"));
	TRY(report_changed_ids(exam, &suspect, "seems to have changed"));
	return exam_is_clear(exam) ? exam_find(exam, VERDICT_OK, "no trace ID seems changed")
				   : NULL;
}

/* The name of a CPU's deepest enabled idle state, or "". The first state only stops the clock. */
static struct sysfs_line deepest_idle_state(const char *root, int cpu)
{
	struct sysfs_line name = { "" };

	for (int index = 1;; index++) {
		struct sysfs_path state =
			sysfs_path(root, CPU_DEVICES "/cpu%d/cpuidle/state%d", cpu, index);

		if (!sysfs_exists(state.text, "name"))
			return name;
		if (!sysfs_number_or(state.text, "disable", 0))
			name = sysfs_line(state.text, "name");
	}
}

static bool is_saved_across_idle(const char *root, const struct trace_unit *unit)
{
	enum {
		SAVE_NEVER = 1,
		SAVE_ALWAYS = 2
	};
	int64_t choice = sysfs_number_or(
		root, "sys/module/coresight_etm4x/parameters/pm_save_enable", SAVE_NEVER);

	return choice == SAVE_ALWAYS ||
	       (choice != SAVE_NEVER && unit->component->node &&
		sysfs_exists(unit->component->node, "arm,coresight-loses-context-with-cpu"));
}

struct error *check_idle(struct exam *exam)
{
	struct cpu_list at_risk = { 0 };

	cpu_list_for_each (cpu, &exam->topology->traceable)
		if (deepest_idle_state(exam->root, cpu).text[0] &&
		    !is_saved_across_idle(exam->root, topology_cpu(exam->topology, cpu)->unit))
			cpu_list_add(&at_risk, cpu);
	if (!cpu_list_count(&at_risk))
		return exam_find(exam, VERDICT_OK,
				 "no idle state makes a trace unit lose its settings");
	bool can_hold = access(sysfs_path(exam->root, LATENCY_DEVICE).text, W_OK) == 0;

	TRY(exam_find(exam, can_hold ? VERDICT_NOTE : VERDICT_WARNING,
		      "the idle state %s may cut the power of the trace units of %s; record %s",
		      deepest_idle_state(exam->root, cpu_list_next(&at_risk, -1)).text,
		      name_cpus(&at_risk).text,
		      can_hold ? "holds it off while it runs" : "cannot hold it off as this user"));
	return can_hold ? NULL : exam_fix(exam, "record as root, or boot with cpuidle.off=1");
}
