/* Checks what this user may do: permissions, perf_event_paranoid and locked memory. */
#include <inttypes.h>
#include <linux/capability.h>

#include "capture/doctor/exam.h"
#include "common/units.h"

#define PARANOID "proc/sys/kernel/perf_event_paranoid"

/* What each level of perf_event_paranoid still allows. Level 3 is Debian's and Android's. */
enum {
	PARANOID_RAW_DATA = -1,
	PARANOID_CPU_WIDE = 0,
	PARANOID_KERNEL = 1,
	PARANOID_OWN_CODE = 2
};

static bool has_capability(const char *root, int capability)
{
	return proc_number_or(root, "proc/self/status", "CapEff:", 16, 0) >> capability & 1;
}

static int64_t paranoid_level(const struct exam *exam)
{
	return sysfs_number_or(exam->root, PARANOID, PARANOID_OWN_CODE);
}

static struct error *check_perf_access(struct exam *exam)
{
	int64_t level = paranoid_level(exam);

	if (level <= PARANOID_CPU_WIDE ||
	    (level <= PARANOID_OWN_CODE && has_capability(exam->root, CAP_PERFMON)))
		return exam_find(exam, VERDICT_OK, "this user may trace any process through perf");
	if (level > PARANOID_OWN_CODE)
		TRY(exam_find(exam, VERDICT_ERROR,
			      "perf_event_paranoid is %" PRId64 ", which lets only root trace",
			      level));
	else
		TRY(exam_find(exam, VERDICT_WARNING,
			      "perf_event_paranoid is %" PRId64
			      ", so this user may trace only their own "
			      "programs%s, and not whole CPUs",
			      level, level > PARANOID_KERNEL ? ", in user space" : ""));
	return exam_fix(exam,
			"run cstrace with sudo, or: sudo sysctl kernel.perf_event_paranoid=0");
}

struct error *check_permissions(struct exam *exam)
{
	const struct topology *topology = exam->topology;
	const struct cpu *first = topology_cpu(topology, cpu_list_next(&topology->traceable, -1));
	bool is_root = has_capability(exam->root, CAP_SYS_ADMIN);
	bool needs_sysfs = !topology->pmu.has_sinks;

	if (!is_root && needs_sysfs) {
		TRY(exam_find(
			exam, VERDICT_ERROR,
			"on this kernel only root can choose a sink, and so only root can trace"));
		return exam_fix(exam, "run cstrace with sudo");
	}
	if (!is_root)
		return check_perf_access(exam);
	if (access(sysfs_path(first->unit->path, "enable_source").text, W_OK) == 0)
		return exam_find(exam, VERDICT_OK, "running as root");
	TRY(exam_find(exam, needs_sysfs ? VERDICT_ERROR : VERDICT_WARNING,
		      "/sys cannot be written, so the sysfs back end cannot work"));
	return exam_fix(exam,
			"run cstrace outside the container, or: sudo mount -o remount,rw /sys");
}

/* Under this for each CPU, a recording holds a few milliseconds of a busy one. */
#define USEFUL_BUFFER_SIZE MIB

struct error *check_locked_memory(struct exam *exam)
{
	const struct topology *topology = exam->topology;
	int64_t limit = proc_number_or(exam->root, "proc/self/limits", "Max locked memory", 10, -1);

	if (limit < 0 || has_capability(exam->root, CAP_IPC_LOCK) ||
	    paranoid_level(exam) <= PARANOID_RAW_DATA)
		return exam_find(exam, VERDICT_OK, "no limit applies to perf's buffers");
	uint64_t allowed =
		limit +
		KIB * cpu_list_count(&topology->online) *
			sysfs_number_or(exam->root, "proc/sys/kernel/perf_event_mlock_kb", 0);
	uint64_t wanted = USEFUL_BUFFER_SIZE * cpu_list_count(&topology->traceable);

	if (allowed >= wanted)
		return exam_find(exam, VERDICT_OK, "perf's buffers may take %s in all",
				 format_size(allowed).text);
	TRY(exam_find(exam, VERDICT_WARNING,
		      "this user may lock only %s, which leaves perf's buffers under %s a CPU",
		      format_size(allowed).text, format_size(USEFUL_BUFFER_SIZE).text));
	return exam_fix(exam,
			"raise ulimit -l or kernel.perf_event_mlock_kb, or run cstrace with sudo");
}
