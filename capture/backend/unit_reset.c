/* Running a plain perf event for a moment on each CPU. */
#include "capture/backend/unit_reset.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

#include "capture/sideband/ring.h"
#include "capture/sideband/visit.h"

#define VISIT_PATIENCE NS_PER_SECOND

struct reset {
	struct perf_event_attr attr;
	int cpu;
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

static void *trace_self(void *context)
{
	struct reset *reset = context;
	size_t page = getpagesize();
	struct ring records = { 0 };
	AUTO_CLOSE int fd = -1;
	struct error *error = event_open(&reset->attr, "cs_etm", 0, reset->cpu, &fd);

	/* By default the kernel is traced too, which not every user may ask for. */
	if (error) {
		error_free(error);
		reset->attr.exclude_kernel = reset->attr.exclude_hv = true;
		error = event_open(&reset->attr, "cs_etm", 0, reset->cpu, &fd);
	}
	error = error ?: ring_map(&records, fd, page);
	if (!error) {
		records.control->aux_offset = 2 * page;
		records.control->aux_size = page;

		void *trace =
			mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)(2 * page));

		if (trace != MAP_FAILED) {
			ioctl(fd, PERF_EVENT_IOC_ENABLE, 0);
			ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
			munmap(trace, page);
		}
	}
	error_free(error);
	ring_unmap(&records);
	return NULL;
}

void units_reset(const struct plan *plan, const struct cpu_list *cpus)
{
	array_for_each (planned, &plan->cpus) {
		struct reset reset = { event_attr(plan->topology->pmu.type, 0),
				       planned->cpu->number };

		reset.attr.config2 = planned->sink->perf_hash;
		if (cpu_list_has(cpus, reset.cpu))
			visit_and_work(reset.cpu, VISIT_PATIENCE, trace_self, &reset);
	}
}
