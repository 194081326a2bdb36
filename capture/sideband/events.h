/* The perf events that are recorded beside the trace: the sideband's own, and those of --events. */
#pragma once

#include "capture/sideband/ring.h"
#include "capture/topology/sysfs.h"
#include "common/packer.h"

struct side_event {
	char *name; /* "dummy", "minor-faults", "sched:sched_switch" */
	struct perf_event_attr attr;
	bool about_others;   /* it may tell of the target while another thread runs */
	bool on_traced_cpus; /* only */
	const char *filter;  /* of a tracepoint; or NULL */
};

/* The first is the sideband's own. Item N has the sample ID EVENT_ID_SIDEBAND + N. */
struct event_list {
	struct side_event *items; /* as in array.h */
	size_t count, capacity;
	struct packer tracing_data; /* perf's section of that name; empty without tracepoints */
};

struct event_request {
	const char *const *names; /* each a list of sched, syscalls, faults and GROUP:NAME */
	size_t name_count;
	bool call_chains; /* of user space, by frame pointers */
	bool privileged;  /* the kernel's side of an event may be seen */
};

/* Checks only the form of the names: a mistake is an ERROR_USAGE. */
MUST_CHECK struct error *event_request_check(const struct event_request *request);

/* Reads tracepoints' formats below `root`. Free the list also after an error. */
MUST_CHECK struct error *event_list_make(const char *root, const struct event_request *request,
					 struct event_list *list);

void event_list_free(struct event_list *list);

MUST_CHECK struct error *tracefs_find(const char *root, struct sysfs_path *tracefs);

/* `name` is GROUP:NAME. */
struct sysfs_path tracepoint_folder(const char *tracefs, const char *name);
