/* Running a perf event for a moment on each CPU. */
#include "capture/backend/unit_reset.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

#include "capture/failure.h"
#include "capture/sideband/ring.h"
#include "capture/sideband/visit.h"

#define VISIT_PATIENCE NS_PER_SECOND
#define LARGEST_COUNT 0x10000

struct brief_run {
	struct perf_event_attr attr;
	int cpu;
	unsigned cycles; /* at least */
	struct error *error;
};

struct cpu_list units_needing_reset(const struct plan *plan)
{
	struct cpu_list cpus = { 0 };

	/* On old drivers, perf's use of a sink can spoil the next use through sysfs. */
	if (!plan->topology->pmu.has_sinks)
		return cpus;
	array_for_each (planned, &plan->cpus)
		if (!plan->rights.sysfs ||
		    (plan->request.features.cycle_counts &&
		     !sysfs_number_or(planned->cpu->unit->path, "cyc_threshold", 1)))
			cpu_list_add(&cpus, planned->cpu->number);
	return cpus;
}

static struct error *run_event(int fd, struct ring *records, unsigned cycles)
{
	size_t page = getpagesize();

	TRY(ring_map(records, fd, page));
	records->control->aux_offset = 2 * page;
	records->control->aux_size = page;

	void *trace = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)(2 * page));

	if (trace == MAP_FAILED)
		return error_errno("cannot set up a trace buffer");

	struct error *error =
		ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) ? error_errno("cannot start the trace") : NULL;

	for (volatile unsigned round = 0; round < cycles; round++)
		continue;
	ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
	munmap(trace, page);
	return error;
}

static void *trace_self(void *context)
{
	struct brief_run *run = context;
	struct ring records = { 0 };
	AUTO_CLOSE int fd = -1;
	struct error *error = event_open(&run->attr, "cs_etm", 0, run->cpu, &fd);

	/* By default the kernel is traced too, which not every user may ask for. */
	if (error) {
		error_free(error);
		run->attr.exclude_kernel = run->attr.exclude_hv = true;
		error = event_open(&run->attr, "cs_etm", 0, run->cpu, &fd);
	}
	run->error = error ?: run_event(fd, &records, run->cycles);
	ring_unmap(&records);
	return NULL;
}

struct error *units_run_briefly(const struct plan *plan, const struct cpu_list *cpus,
				uint64_t config2)
{
	struct error *error = NULL;

	array_for_each (planned, &plan->cpus) {
		struct brief_run run = {
			.attr = event_attr(plan->topology->pmu.type,
					   config2 ? CS_ETM_CONFIG_TIMESTAMP : 0),
			.cpu = planned->cpu->number,
			.cycles = config2 ? LARGEST_COUNT : 0,
		};

		if (!cpu_list_has(cpus, run.cpu))
			continue;
		run.attr.config2 = config2 | planned->sink->perf_hash;
		if (!visit_and_work(run.cpu, VISIT_PATIENCE, trace_self, &run) && !run.error)
			run.error = error_new("cannot run on CPU %d", run.cpu);
		error = error_first(error, run.error);
	}
	return error;
}
