/* Runs the checks in order, and picks the finding that explains a failure. */
#include "capture/doctor/doctor.h"

#include <errno.h>

/* Arm's own cores come with a trace unit, so with them a device tree may just be incomplete. */
static bool may_have_coresight(const struct exam *exam)
{
	if (exam->firmware.describes_coresight || exam->topology->components.count)
		return true;
	array_for_each (cpu, &exam->topology->cpus)
		if (exam->firmware.has_device_tree && cpu_is_by_arm(cpu))
			return true;
	return false;
}

static const struct {
	check_function *run;
	enum check check;
	bool needs_traceable_cpu;
} checks[] = {
	{ check_kernel, CHECK_KERNEL, false },
	{ check_device_tree, CHECK_DEVICE_TREE, false },
	{ check_paths, CHECK_PATHS, false },
	{ check_authentication, CHECK_AUTHENTICATION, false },
	{ check_cpus, CHECK_CPUS, false },
	{ check_permissions, CHECK_PERMISSIONS, true },
	{ check_locked_memory, CHECK_LOCKED_MEMORY, true },
	{ check_sinks, CHECK_SINKS, true },
	{ check_buffer, CHECK_BUFFER, true },
	{ check_trace_ids, CHECK_TRACE_IDS, true },
	{ check_context_ids, CHECK_CONTEXT_IDS, true },
	{ check_timestamps, CHECK_TIMESTAMPS, true },
	{ check_idle, CHECK_IDLE, true },
};

static void exam_free(struct exam *exam)
{
	firmware_free(&exam->firmware);
	running_kernel_free(&exam->kernel);
}

struct error *doctor_examine(const struct topology *topology, struct diagnosis *diagnosis)
{
	CLEANUP(exam_free)
	struct exam exam = {
		.root = topology->root,
		.topology = topology,
		.diagnosis = diagnosis,
		.check = CHECK_HARDWARE,
	};

	TRY(firmware_read(topology, &exam.firmware));
	if (!may_have_coresight(&exam)) {
		TRY(exam_find(&exam, VERDICT_ERROR,
			      "this machine has no CoreSight that Linux can use"));
		return exam_fix(&exam, "record on an Arm board that has; any machine can decode");
	}
	TRY(running_kernel_read(topology, &exam.kernel));
	for (size_t i = 0; i < COUNT_OF(checks); i++) {
		exam.check = checks[i].check;
		if (!checks[i].needs_traceable_cpu || cpu_list_count(&topology->traceable))
			TRY(checks[i].run(&exam));
	}
	return NULL;
}

/* Whether what a check warns of makes the kernel answer with this errno. */
static bool can_cause(enum check check, int number)
{
	switch (check) {
	case CHECK_PERMISSIONS:
		return number == EACCES || number == EPERM || number == EROFS;
	case CHECK_LOCKED_MEMORY:
		return number == EPERM;
	case CHECK_SINKS:
		return number == EBUSY || number == EINVAL || number == ENOMEM;
	case CHECK_BUFFER:
		return number == ENOMEM;
	default:
		return false;
	}
}

static const struct finding *relevant_finding(const struct diagnosis *diagnosis, int number)
{
	const struct finding *warning = NULL;

	array_for_each (finding, &diagnosis->findings) {
		if (finding->verdict == VERDICT_ERROR)
			return finding;
		if (finding->verdict == VERDICT_WARNING && can_cause(finding->check, number))
			warning = finding;
	}
	return warning;
}

struct error *doctor_explain(const char *root, struct error *error)
{
	AUTO_TOPOLOGY struct topology *topology = NULL;
	AUTO_DIAGNOSIS struct diagnosis diagnosis = { 0 };

	if (!error || error->kind == ERROR_USAGE)
		return error;
	/* A failure of the doctor's own must not hide the one to be explained. */
	error_free(topology_read(root, &topology));
	if (topology)
		error_free(doctor_examine(topology, &diagnosis));
	const struct finding *finding = relevant_finding(&diagnosis, error->number);

	if (finding)
		error = error_hint(error, "doctor: %s", finding->message);
	if (finding && finding->fix)
		error = error_hint(error, "fix: %s", finding->fix);
	return error;
}
