/* Checks the sinks: that nobody else holds one, and that an ETR's buffer can be allocated. */
#include "capture/claim/claim.h"
#include "capture/doctor/exam.h"
#include "common/units.h"

/* The largest block that the page allocator gives with 4 KiB pages; beyond it only CMA can. */
#define LARGEST_PLAIN_BLOCK (4 * MIB)
#define TMC_MODE_CIRCULAR_BUFFER 0

static bool has_perf_event(const char *process)
{
	AUTO_NAMES struct sysfs_names descriptors = { 0 };

	/* Another user's process cannot be looked into, and that is no failure of the check. */
	error_free(sysfs_list(process, "fd", &descriptors));
	array_for_each (fd, &descriptors) {
		char target[64] = "";

		if (readlink(sysfs_path(process, "fd/%s", *fd).text, target, sizeof target - 1) >
			    0 &&
		    strcmp(target, "anon_inode:[perf_event]") == 0)
			return true;
	}
	return false;
}

static struct error *name_perf_user(struct exam *exam)
{
	AUTO_NAMES struct sysfs_names entries = { 0 };

	TRY(sysfs_list(exam->root, "proc", &entries));
	array_for_each (entry, &entries) {
		struct sysfs_path process = sysfs_path(exam->root, "proc/%s", *entry);
		int pid = sysfs_name_index(*entry, "");

		if (pid != UNKNOWN_ID && pid != getpid() && has_perf_event(process.text))
			return exam_fix(exam,
					"wait for it, or stop it; %s (pid %d) has perf events open",
					sysfs_line(process.text, "comm").text, pid);
	}
	return exam_fix(exam,
			"wait for the perf session or the debug probe that holds it, or stop it");
}

/* An error if the sink's CPUs are all that can be traced. */
static enum verdict severity_of_losing(const struct exam *exam, const struct sink *sink)
{
	cpu_list_for_each (cpu, &exam->topology->traceable)
		if (!cpu_list_has(&sink->cpus, cpu))
			return VERDICT_WARNING;
	return VERDICT_ERROR;
}

static struct error *report_in_use(struct exam *exam, const struct sink *sink)
{
	enum verdict verdict = severity_of_losing(exam, sink);
	struct cpu_list sources = { 0 };

	cpu_list_for_each (cpu, &sink->cpus)
		if (topology_cpu(exam->topology, cpu)->unit->enabled)
			cpu_list_add(&sources, cpu);
	if (!cpu_list_count(&sources)) {
		TRY(exam_find(exam, verdict, "%s is in use by another recorder", sink->name));
		return name_perf_user(exam);
	}
	TRY(exam_find(exam, verdict, "%s is in use: %s traced into it through sysfs", sink->name,
		      name_cpus(&sources).text));
	return exam_fix(
		exam,
		"if nobody needs that trace: echo 0 | sudo tee /%s/*/enable_source /%s/%s/enable_sink",
		CORESIGHT_DEVICES, CORESIGHT_DEVICES, sink->name);
}

/* An ETF that only passes trace on is busy because of the sink after it, which is reported. */
static bool is_capturing(const struct sink *sink)
{
	return sink->in_use && sysfs_number_or(sink->path, "mgmt/mode", TMC_MODE_CIRCULAR_BUFFER) ==
				       TMC_MODE_CIRCULAR_BUFFER;
}

static const struct claim_holder *holder_of(const struct claim_holders *holders,
					    const struct sink *sink)
{
	size_t length = strlen(sink->name);

	array_for_each (holder, holders)
		for (const char *at = holder->devices; (at = strstr(at, sink->name)); at += length)
			if ((at == holder->devices || at[-1] == ' ') && at[length] == ' ')
				return holder;
	return NULL;
}

static struct error *check_sink(struct exam *exam, const struct sink *sink,
				const struct claim_holder *holder)
{
	/* An ETF that a recorder holds along with the ETR behind it needs no second finding. */
	if (holder && holder->alive && (is_capturing(sink) || !sink->in_use)) {
		TRY(exam_find(exam, severity_of_losing(exam, sink), "%s is in use by %s (pid %d)",
			      sink->name, holder->command, holder->pid));
		return exam_fix(exam, "wait for it, or end it: sudo kill %d", holder->pid);
	}
	if (holder)
		return NULL;
	if (is_capturing(sink) && cpu_list_count(&sink->cpus))
		return report_in_use(exam, sink);
	if (!sink->selected)
		return NULL;
	TRY(exam_find(exam, VERDICT_WARNING,
		      "%s was left selected, so trace meant for another sink may go there",
		      sink->name));
	return exam_fix(exam, "echo 0 | sudo tee /%s/%s/enable_sink", CORESIGHT_DEVICES,
			sink->name);
}

static void holders_free(struct claim_holders *holders)
{
	array_free(holders);
}

struct error *check_sinks(struct exam *exam)
{
	CLEANUP(holders_free) struct claim_holders holders = { 0 };

	TRY(claims_list(exam->root, &holders));
	array_for_each (holder, &holders) {
		if (holder->alive)
			continue;
		TRY(exam_find(exam, VERDICT_WARNING,
			      "%s (pid %d) was killed, and left its settings on the board",
			      holder->command, holder->pid));
		TRY(exam_fix(exam, "the next recording restores them; so does: sudo cstrace list"));
	}
	array_for_each (sink, &exam->topology->sinks)
		TRY(check_sink(exam, sink, holder_of(&holders, sink)));
	return exam_is_clear(exam) ? exam_find(exam, VERDICT_OK, "no sink is in use") : NULL;
}

static struct error *check_etr(struct exam *exam, const struct sink *sink)
{
	uint64_t pool = KIB * proc_number_or(exam->root, "proc/meminfo", "CmaTotal:", 10, 0);

	if (sink->scatters && !sysfs_exists(exam->root, "proc/kcore")) {
		TRY(exam_find(
			exam, VERDICT_WARNING,
			"%s scatters a buffer of 1 MiB or more, and without /proc/kcore nothing "
			"shows how full that is, so drains come by the clock",
			sink->name));
		return exam_fix(exam, "build a kernel with CONFIG_PROC_KCORE=y");
	}
	if (!sink->contiguous)
		return exam_find(exam, VERDICT_OK, "the %s of %s need not be contiguous",
				 format_size(sink->size).text, sink->name);
	if (sink->size <= MAX(pool, LARGEST_PLAIN_BLOCK))
		return exam_find(exam, VERDICT_OK, "%s takes %s; the CMA pool has %s", sink->name,
				 format_size(sink->size).text, format_size(pool).text);
	/* Through perf a newer driver halves the size until it fits. */
	TRY(exam_find(exam, sink->resizable ? VERDICT_WARNING : VERDICT_ERROR,
		      "the buffer of %s, %s, does not fit the CMA pool of %s", sink->name,
		      format_size(sink->size).text, format_size(pool).text));
	return exam_fix(exam, "boot with cma=%lluM, or lower %s", 2 * sink->size / MIB,
			sink->resizable ? "the sink's buffer_size in sysfs"
					: "arm,buffer-size in the device tree");
}

struct error *check_buffer(struct exam *exam)
{
	array_for_each (sink, &exam->topology->sinks)
		if (sink->kind == SINK_ETR && cpu_list_count(&sink->cpus))
			TRY(check_etr(exam, sink));
	return NULL;
}
