/* Choosing the CPUs, their sinks and the back end, judged by the files that the kernel has. */
#include "capture/plan/plan.h"

#include <sys/stat.h>

#include "capture/sideband/ring.h"
#include "capture/topology/kernel_config.h"
#include "common/advice.h"
#include "common/perf_format.h"
#include "common/units.h"

/* The kernel gives the first PID namespace this fixed inode number. */
#define HOST_PID_NAMESPACE 0xeffffffcU

#define SMALLEST_BUFFER (16 * KIB)
#define LARGEST_BUFFER GIB
#define STROBING_COUNTERS 2

struct rights rights_probe(void)
{
	struct stat namespace;

	return (struct rights){
		.sysfs = geteuid() == 0,
		.whole_cpus = event_can_watch_cpus(),
		.host_ids = stat("/proc/self/ns/pid", &namespace) != 0 ||
			    namespace.st_ino == HOST_PID_NAMESPACE,
	};
}

const char *backend_name(enum backend_kind backend)
{
	return backend == BACKEND_SYSFS ? "sysfs" : backend == BACKEND_PERF ? "perf" : "auto";
}

bool plan_shares_a_sink(const struct plan *plan)
{
	return plan->sinks.count < plan->cpus.count;
}

static struct error *add_cpu(struct plan *plan, const struct cpu *cpu, const struct sink *sink)
{
	struct planned_sink *planned = NULL;

	array_for_each (used, &plan->sinks)
		if (used->sink == sink)
			planned = used;
	if (!planned) {
		TRY_ALLOC(array_push(&plan->sinks, (struct planned_sink){ .sink = sink }));
		planned = array_last(&plan->sinks);
	}
	cpu_list_add(&planned->cpus, cpu->number);
	cpu_list_add(&plan->traced, cpu->number);
	TRY_ALLOC(array_push(&plan->cpus, (struct planned_cpu){ cpu, sink }));
	return NULL;
}

static struct cpu_reason why_not(const struct topology *topology, int number)
{
	const struct cpu *cpu = topology_cpu(topology, number);

	return cpu ? cpu_reason(cpu) : (struct cpu_reason){ "this machine has no such CPU" };
}

static struct error *no_cpu_is_traceable(const struct topology *topology,
					 const struct cpu_list *wanted)
{
	struct cpu_list_text traceable = cpu_list_format(&topology->traceable);
	int first = cpu_list_next(wanted, -1);

	if (!cpu_list_count(&topology->traceable))
		return error_new("this machine has no CPU that can be traced");

	struct error *error =
		error_new("cannot trace CPU %d: %s", first, why_not(topology, first).text);

	cpu_list_for_each (cpu, wanted)
		if (cpu != first && topology_cpu(topology, cpu))
			error = error_hint(error, "nor CPU %d: %s", cpu,
					   why_not(topology, cpu).text);
	error = error_hint(error, "traceable CPUs: %s", traceable.text);
	return error_hint(error, ADVICE_CPUS, traceable.text);
}

/* With --sink, a CPU that has no path to it is skipped as long as another has one. */
static struct error *take_or_skip(struct plan *plan, int number, struct error **no_sink)
{
	const struct topology *topology = plan->topology;
	const struct sink *sink;

	if (!cpu_list_has(&topology->traceable, number))
		return notes_add(&plan->notes, "skipping CPU %d: %s", number,
				 why_not(topology, number).text);

	struct error *error = topology_choose_sink(topology, number, plan->request.sink, &sink);

	if (!error)
		return add_cpu(plan, topology_cpu(topology, number), sink);
	if (*no_sink)
		error_free(error);
	else
		*no_sink = error;
	return notes_add(&plan->notes, "skipping CPU %d: it has no path to that sink", number);
}

static struct error *choose_cpus(struct plan *plan)
{
	struct cpu_list wanted = plan->request.cpus, absent = { 0 };
	struct error *error = NULL, *no_sink = NULL;

	if (!cpu_list_count(&wanted))
		array_for_each (cpu, &plan->topology->cpus)
			cpu_list_add(&wanted, cpu->number);
	cpu_list_for_each (cpu, &wanted) {
		if (!topology_cpu(plan->topology, cpu))
			cpu_list_add(&absent, cpu);
		else if (!error)
			error = take_or_skip(plan, cpu, &no_sink);
	}
	if (!error && !plan->cpus.count)
		return no_sink ? no_sink : no_cpu_is_traceable(plan->topology, &wanted);
	error_free(no_sink);
	if (!error && cpu_list_count(&absent))
		error = notes_add(&plan->notes, "skipping CPU%s %s: not on this machine",
				  plural(cpu_list_count(&absent)), cpu_list_format(&absent).text);
	return error;
}

/* Whether perf events of several CPUs may use one sink. This came with the context ID setting. */
static bool pmu_can_share_sinks(const struct pmu *pmu)
{
	return pmu->has_sinks && pmu_format(pmu, "contextid");
}

enum pacing_method plan_pacing(const struct plan *plan)
{
	const struct pmu *pmu = &plan->topology->pmu;
	const struct pmu_format *format = pmu_format(pmu, "timestamp");

	/* Old drivers use no counter for them. */
	if (plan->request.features.no_timestamps || !pmu_can_share_sinks(pmu))
		return PACING_NOT_NEEDED;
	if (format && format->width > 1 && format->config == 0)
		return PACING_BY_EXPONENT;
	array_for_each (planned, &plan->cpus)
		if (planned->cpu->unit->abilities.counters < STROBING_COUNTERS)
			return PACING_NONE;
	return pmu->strobing_id && plan->rights.sysfs ? PACING_BY_STROBING : PACING_NONE;
}

static bool uses_trbe(const struct plan *plan)
{
	array_for_each (used, &plan->sinks)
		if (used->sink->kind == SINK_TRBE)
			return true;
	return false;
}

static struct error *sysfs_obstacle(const struct plan *plan)
{
	if (uses_trbe(plan))
		return error_hint(error_new("the sysfs back end cannot use a TRBE"), ADVICE_PERF);
	if (plan->cpus.count > CS_ETM_TRACE_ID_LAST)
		return error_hint(error_new("sysfs has trace IDs for %d CPUs, and not for %zu",
					    CS_ETM_TRACE_ID_LAST, plan->cpus.count),
				  ADVICE_PERF);
	if (!plan->rights.sysfs)
		return error_hint(error_new("tracing through sysfs needs root"),
				  "run it with sudo");
	return NULL;
}

/* An event that follows a thread traces on every CPU that it can, and has one sink. */
static bool one_event_can_follow(const struct plan *plan)
{
	const struct topology *topology = plan->topology;

	if (plan->sinks.count != 1 || uses_trbe(plan))
		return false;
	array_for_each (cpu, &topology->cpus) {
		bool traced = cpu_list_has(&plan->traced, cpu->number);
		/* Old drivers fail when any CPU that is online has no trace unit. */
		bool matters =
			pmu_can_share_sinks(&topology->pmu) ? cpu->unit != NULL : cpu->online;

		if (matters && !traced)
			return false;
	}
	return true;
}

static enum attachment choose_attachment(const struct plan *plan)
{
	const struct trace_request *request = &plan->request;

	if (request->scope == SCOPE_CPUS || (request->snapshot && plan->rights.whole_cpus))
		return ATTACH_CPUS;
	/* A pause may have to map a TRBE's ring anew, which would drop inherited events. */
	if (request->pauses && uses_trbe(plan) && plan->rights.whole_cpus)
		return ATTACH_CPUS;
	if (request->scope == SCOPE_THREAD && one_event_can_follow(plan))
		return ATTACH_THREAD;
	if (!pmu_can_share_sinks(&plan->topology->pmu))
		return ATTACH_CPUS;
	/* Threads' events that share a sink lose and repeat trace unflagged when they overlap. */
	if (request->scope == SCOPE_PROCESS && plan_shares_a_sink(plan) && plan->rights.whole_cpus)
		return ATTACH_CPUS;
	return ATTACH_THREADS;
}

static struct error *try_sysfs(struct error *error)
{
	return error_hint(error, ADVICE_SYSFS);
}

static struct error *missing_setting(const struct plan *plan)
{
	const struct trace_features *features = &plan->request.features;
	const struct pmu *pmu = &plan->topology->pmu;
	const char *lacking = NULL;

	if (features->return_stack && !pmu_format(pmu, "retstack"))
		lacking = "the return stack";
	if (features->branch_broadcast && !pmu_format(pmu, "branch_broadcast"))
		lacking = "branch broadcast";
	/* Old drivers list the setting, but set the wrong bit for it. */
	if (features->cycle_counts && !pmu->has_sinks)
		lacking = "cycle counts";
	return lacking ? try_sysfs(error_new("this kernel's perf interface cannot turn on %s",
					     lacking))
		       : NULL;
}

static struct error *old_driver_obstacle(const struct plan *plan, bool *one_cpu)
{
	const struct trace_request *request = &plan->request;

	if (!plan->topology->pmu.has_sinks && !plan->rights.sysfs)
		return error_hint(error_new("on this kernel, choosing a sink needs root"),
				  "run it with sudo");
	if (request->snapshot)
		return try_sysfs(error_new("this kernel's perf interface cannot keep a snapshot"));
	if (choose_attachment(plan) == ATTACH_THREAD)
		return NULL;
	if (request->filter_count)
		return try_sysfs(
			error_new("this kernel's perf interface takes no filter for a whole CPU"));
	/* A second event on the sink would get nothing, and on an ETR can crash the kernel. */
	*one_cpu = plan_shares_a_sink(plan);
	if (*one_cpu && (!request->pinned || request->scope == SCOPE_CPUS))
		return try_sysfs(error_new("this kernel's perf interface lets only one CPU use a "
					   "sink, so it cannot trace CPUs %s",
					   cpu_list_format(&plan->traced).text));
	return NULL;
}

static struct error *perf_obstacle(const struct plan *plan, bool *one_cpu)
{
	if (!plan->topology->pmu.present)
		return try_sysfs(error_new("the kernel has no cs_etm perf interface"));
	TRY(missing_setting(plan));
	return pmu_can_share_sinks(&plan->topology->pmu) ? NULL
							 : old_driver_obstacle(plan, one_cpu);
}

static bool is_clear(struct error *obstacle)
{
	bool clear = !obstacle;

	error_free(obstacle);
	return clear;
}

static enum backend_kind choose_backend(const struct plan *plan)
{
	bool one_cpu;
	bool perf_works = is_clear(perf_obstacle(plan, &one_cpu));

	if (uses_trbe(plan) || plan->cpus.count > CS_ETM_TRACE_ID_LAST)
		return BACKEND_PERF;
	/* Only sysfs can shorten the time between syncs. It cannot name threads at EL2, though. */
	if (plan->request.snapshot && plan->rights.sysfs && !plan->kernel_at_el2)
		return BACKEND_SYSFS;
	/* It can always keep timestamps from taking most of the trace. */
	if (plan_pacing(plan) == PACING_NONE && plan->rights.sysfs && !plan->kernel_at_el2 &&
	    choose_attachment(plan) == ATTACH_CPUS)
		return BACKEND_SYSFS;
	/* Old drivers' perf mode names no threads and serves one CPU: sysfs is always better. */
	if (perf_works && (pmu_can_share_sinks(&plan->topology->pmu) || !plan->rights.sysfs))
		return BACKEND_PERF;
	return BACKEND_SYSFS;
}

/* Sets the plan's back end and attachment. `one_cpu` says that it must be cut down to one CPU. */
static struct error *choose_method(struct plan *plan, bool *one_cpu)
{
	if (plan->request.scope == SCOPE_CPUS && !plan->rights.whole_cpus)
		return error_hint(
			error_new("this user may not trace whole CPUs"),
			"run it with sudo, or trace one program: cstrace record -- COMMAND");
	if (plan->request.backend == BACKEND_AUTO)
		plan->request.backend = choose_backend(plan);
	if (plan->request.backend == BACKEND_SYSFS) {
		plan->attachment = ATTACH_CPUS;
		return sysfs_obstacle(plan);
	}
	plan->attachment = choose_attachment(plan);
	return perf_obstacle(plan, one_cpu);
}

static struct error *keep_one_cpu(struct plan *plan)
{
	struct planned_cpu kept = *array_last(&plan->cpus);

	plan->cpus.count = plan->sinks.count = 0;
	plan->traced = (struct cpu_list){ 0 };
	TRY(add_cpu(plan, kept.cpu, kept.sink));
	return notes_add(
		&plan->notes,
		"this kernel's perf interface lets only one CPU use a sink, so the command "
		"runs on CPU %d alone; " ADVICE_SYSFS_FOR_ALL_CPUS,
		kept.cpu->number);
}

static struct error *check_unit(struct plan *plan, const struct cpu *cpu)
{
	const struct trace_abilities *has = &cpu->unit->abilities;
	struct trace_features *wants = &plan->request.features;
	const char *lacking = wants->cycle_counts && !has->cycle_counts   ? "cycle-counts"
			      : wants->return_stack && !has->return_stack ? "return-stack"
			      : wants->branch_broadcast && !has->branch_broadcast
				      ? "branch-broadcast"
				      : NULL;

	if (lacking)
		return error_hint(
			error_new("the trace unit of CPU %d cannot do --%s", cpu->number, lacking),
			"leave it out; cstrace list shows what each unit can do");
	if (plan->request.filter_count > (size_t)has->address_ranges)
		return error_hint(
			error_new("%zu filters are too many: the trace unit of CPU %d takes "
				  "%d address range%s with this kernel",
				  plan->request.filter_count, cpu->number, has->address_ranges,
				  plural(has->address_ranges)),
			"name a whole file, or one range that covers several functions");
	if (wants->no_timestamps || has->timestamps)
		return NULL;
	wants->no_timestamps = true;
	return notes_add(&plan->warnings, "the trace unit of CPU %d has no timestamps",
			 cpu->number);
}

static struct error *check_buffer_size(struct plan *plan)
{
	uint64_t size = plan->request.buffer_size;

	if (size && (size < SMALLEST_BUFFER || size > LARGEST_BUFFER))
		return error_usage("--buffer-size must be between %s and %s",
				   format_size(SMALLEST_BUFFER).text,
				   format_size(LARGEST_BUFFER).text);
	array_for_each (used, &plan->sinks) {
		const struct sink *sink = used->sink;

		if (size && size != sink->size && sink->kind != SINK_TRBE && !sink->resizable)
			TRY(notes_add(&plan->notes, "the buffer of %s stays %s: %s", sink->name,
				      format_size(sink->size).text,
				      sink->kind == SINK_ETR ? ADVICE_DEVICE_TREE
							     : "it is memory on the chip"));
	}
	return NULL;
}

/* Why the trace cannot name threads, or NULL if it can. */
static const char *context_id_obstacle(const struct plan *plan)
{
	const struct topology *topology = plan->topology;
	bool through_perf = plan->request.backend == BACKEND_PERF;

	if (kernel_option(topology->root, "PID_IN_CONTEXTIDR") == KERNEL_OPTION_OFF)
		return "the kernel was built without CONFIG_PID_IN_CONTEXTIDR";
	if (!plan->rights.host_ids)
		return "cstrace is running in a PID namespace";
	if (through_perf && !pmu_traces_context_ids(&topology->pmu))
		return "this kernel's perf interface cannot trace context IDs";
	if (!through_perf && plan->kernel_at_el2)
		return "sysfs cannot trace the context IDs of a kernel at EL2";
	array_for_each (planned, &plan->cpus)
		if (!planned->cpu->unit->abilities.context_id)
			return "a trace unit has no context IDs";
	return NULL;
}

static const char *without_context_ids(const struct trace_features *features)
{
	if (features->no_timestamps)
		return "switch records, which is unreliable without timestamps";
	/* The trace then has no breaks by which its clock could be fitted to the switches. */
	if (features->kernel)
		return "switch records, which with --kernel is unreliable unless the timestamps "
		       "count the system counter";
	return "switch records and timestamps";
}

static struct error *choose_context_ids(struct plan *plan)
{
	const char *obstacle = context_id_obstacle(plan);

	plan->context_ids = !obstacle;
	if (!obstacle || plan->attachment == ATTACH_THREAD)
		return NULL;
	return notes_add(&plan->warnings,
			 "%s, so the trace does not name threads; they are told apart by %s",
			 obstacle, without_context_ids(&plan->request.features));
}

struct error *plan_make(const struct topology *topology, const struct trace_request *request,
			struct rights rights, struct plan *plan)
{
	bool one_cpu = false;

	*plan = (struct plan){ .topology = topology, .request = *request, .rights = rights };
	plan->kernel_at_el2 = topology->pmu.kernel_at_el2;
	TRY(choose_cpus(plan));
	array_for_each (planned, &plan->cpus)
		TRY(check_unit(plan, planned->cpu));
	TRY(choose_method(plan, &one_cpu));
	if (one_cpu)
		TRY(keep_one_cpu(plan));
	TRY(check_buffer_size(plan));
	TRY(choose_context_ids(plan));
	if (request->scope == SCOPE_CPUS || plan->attachment != ATTACH_CPUS)
		return NULL;
	return notes_add(&plan->notes, "the recording may also hold other processes' trace, "
				       "though not their code");
}

void plan_free(struct plan *plan)
{
	array_free(&plan->cpus);
	array_free(&plan->sinks);
	notes_free(&plan->notes);
	notes_free(&plan->warnings);
}
