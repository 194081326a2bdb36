/* From the names given to --events to perf attributes, and to the formats that tracefs has. */
#include "capture/sideband/events.h"

#include <errno.h>
#include <fnmatch.h>

#include "common/advice.h"
#include "common/file.h"
#include "common/text.h"

#define TRACING_DATA_MAGIC "\x17\x08\x44tracing"
#define TRACING_DATA_VERSION "0.6"
#define MOST_FORMAT_SIZE MIB

/* What a short name stands for. */
static const struct {
	const char *name, *tracepoints[3];
} short_names[] = {
	{ "sched", { "sched:sched_switch", "sched:sched_waking", "sched:sched_wakeup" } },
	{ "syscalls", { "raw_syscalls:sys_enter", "raw_syscalls:sys_exit" } },
	{ "faults", { NULL } }, /* software events: arm64 has no tracepoint for them */
};

struct maker {
	const char *root;
	const struct event_request *request;
	struct event_list *list;
	struct sysfs_path tracefs; /* "" until it is needed */
};

struct error *tracefs_find(const char *root, struct sysfs_path *tracefs)
{
	static const char *const places[] = { "sys/kernel/tracing", "sys/kernel/debug/tracing" };
	bool refused = false;

	for (size_t i = 0; i < COUNT_OF(places); i++) {
		if (access(sysfs_path(root, "%s/events", places[i]).text, R_OK) == 0) {
			*tracefs = sysfs_path(root, "%s", places[i]);
			return NULL;
		}
		refused |= errno == EACCES;
	}
	if (refused)
		return error_hint(error_new("this user may not read the kernel's tracepoints"),
				  "run as root");
	return error_hint(error_new("cannot record tracepoints: tracefs is not mounted"),
			  "try: sudo mount -t tracefs none /sys/kernel/tracing");
}

static int group_size(const char *name)
{
	return (int)strcspn(name, ":");
}

struct sysfs_path tracepoint_folder(const char *tracefs, const char *name)
{
	return sysfs_path(tracefs, "events/%.*s/%s", group_size(name), name,
			  name + group_size(name) + 1);
}

static struct error *pack_file(struct packer *out, const char *folder, const char *name)
{
	AUTO_FREE char *text = NULL;
	size_t size;

	TRY(file_read_all(sysfs_path(folder, "%s", name).text, MOST_FORMAT_SIZE, &text, &size));
	pack_u64(out, size);
	pack_bytes(out, text, size);
	return NULL;
}

/* Each tracepoint is given a group of its own: a group's name may come again. */
static struct error *pack_formats(struct packer *out, const char *tracefs,
				  const struct event_list *list)
{
	uint32_t count = 0;

	array_for_each (event, list)
		count += event->attr.type == PERF_TYPE_TRACEPOINT;
	pack_u32(out, count);
	array_for_each (event, list) {
		if (event->attr.type != PERF_TYPE_TRACEPOINT)
			continue;
		pack_bytes(out, event->name, group_size(event->name));
		pack_u8(out, '\0');
		pack_u32(out, 1);
		TRY(pack_file(out, tracepoint_folder(tracefs, event->name).text, "format"));
	}
	return NULL;
}

/* Fills the list's `tracing_data` with the formats of its tracepoints. */
static struct error *tracefs_describe(const char *tracefs, struct event_list *list)
{
	struct packer *out = &list->tracing_data;

	pack_bytes(out, TRACING_DATA_MAGIC, strlen(TRACING_DATA_MAGIC));
	pack_string(out, TRACING_DATA_VERSION);
	pack_u8(out, false); /* big-endian */
	pack_u8(out, sizeof(long));
	pack_u32(out, getpagesize());
	pack_string(out, "header_page");
	TRY(pack_file(out, tracefs, "events/header_page"));
	pack_string(out, "header_event");
	TRY(pack_file(out, tracefs, "events/header_event"));
	pack_u32(out, 0); /* ftrace's own formats */
	TRY(pack_formats(out, tracefs, list));
	pack_u32(out, 0); /* kernel symbols */
	pack_u32(out, 0); /* printk formats */
	pack_u64(out, 0); /* saved command names */
	return packer_check(out);
}

static struct error *add_event(struct event_list *list, const char *name,
			       const struct perf_event_attr *attr)
{
	array_for_each (event, list)
		if (strcmp(event->name, name) == 0)
			return NULL;
	AUTO_FREE char *copy = strdup(name);

	TRY_ALLOC(copy && array_reserve(list, list->count + 1));
	list->items[list->count++] = (struct side_event){
		.name = TAKE(copy),
		.attr = *attr,
		.about_others = strncmp(name, "sched:", strlen("sched:")) == 0,
	};
	return NULL;
}

static struct error *add_sideband_event(struct maker *maker)
{
	struct perf_event_attr attr = event_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = true;
	attr.task = attr.context_switch = true;
	attr.exclude_kernel = attr.exclude_hv = true;
	return add_event(maker->list, "dummy", &attr);
}

static struct perf_event_attr sampled_attr(const struct maker *maker, uint32_t type,
					   uint64_t config, uint64_t fields)
{
	struct perf_event_attr attr = event_attr(type, config);

	attr.sample_type |= PERF_SAMPLE_PERIOD | fields;
	if (maker->request->call_chains) {
		attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
		attr.exclude_callchain_kernel = true;
	}
	return attr;
}

static struct error *add_faults(struct maker *maker)
{
	struct perf_event_attr attr = sampled_attr(maker, PERF_TYPE_SOFTWARE,
						   PERF_COUNT_SW_PAGE_FAULTS_MIN, PERF_SAMPLE_ADDR);

	attr.exclude_kernel = !maker->request->privileged;
	TRY(add_event(maker->list, "minor-faults", &attr));
	attr.config = PERF_COUNT_SW_PAGE_FAULTS_MAJ;
	TRY(add_event(maker->list, "major-faults", &attr));
	/* So that the mapping of a faulting address can be named. */
	maker->list->items[0].attr.mmap_data = true;
	return NULL;
}

static struct error *add_tracepoint(struct maker *maker, const char *group, const char *name)
{
	AUTO_FREE char *full_name = text_format("%s:%s", group, name);
	uint64_t id;

	TRY_ALLOC(full_name);
	TRY(sysfs_read_number(tracepoint_folder(maker->tracefs.text, full_name).text, "id", &id));

	struct perf_event_attr attr =
		sampled_attr(maker, PERF_TYPE_TRACEPOINT, id, PERF_SAMPLE_RAW);

	return add_event(maker->list, full_name, &attr);
}

/* `pattern` is GROUP:NAME, whose NAME may have wildcards. */
static struct error *add_tracepoints(struct maker *maker, const char *pattern)
{
	size_t group_size = strcspn(pattern, ":");
	AUTO_FREE char *group = strndup(pattern, group_size);
	AUTO_NAMES struct sysfs_names names = { 0 };
	bool found = false;

	TRY_ALLOC(group);
	if (!*maker->tracefs.text)
		TRY(tracefs_find(maker->root, &maker->tracefs));

	struct sysfs_path folder = sysfs_path(maker->tracefs.text, "events/%s", group);

	TRY(sysfs_list(folder.text, "", &names));
	array_for_each (name, &names) {
		if (fnmatch(pattern + group_size + 1, *name, 0) != 0 ||
		    !sysfs_exists(sysfs_path(folder.text, "%s", *name).text, "id"))
			continue;
		TRY(add_tracepoint(maker, group, *name));
		found = true;
	}
	if (!found)
		return error_hint(error_new("the kernel has no tracepoint %s", pattern),
				  "%s/available_events lists those that it has",
				  maker->tracefs.text);
	return NULL;
}

/* With no `maker` it only checks the name. */
static struct error *add_named(struct maker *maker, const char *name)
{
	const char *colon = strchr(name, ':');

	if (colon && colon != name && colon[1] && !strchr(name, '/'))
		return maker ? add_tracepoints(maker, name) : NULL;
	for (size_t i = 0; i < COUNT_OF(short_names); i++) {
		const char *const *tracepoints = short_names[i].tracepoints;

		if (!is_typed_word(name, short_names[i].name))
			continue;
		if (maker && !tracepoints[0])
			return add_faults(maker);
		for (size_t j = 0; maker && j < COUNT_OF(short_names[i].tracepoints); j++)
			if (tracepoints[j])
				TRY(add_tracepoints(maker, tracepoints[j]));
		return NULL;
	}
	return error_hint(
		error_usage("--events: unknown event '%s'", name),
		"the events are sched, syscalls, faults, and any tracepoint as GROUP:NAME");
}

static struct error *add_requested(struct maker *maker, const struct event_request *request)
{
	for (size_t i = 0; i < request->name_count; i++) {
		AUTO_FREE char *names = strdup(request->names[i]);

		TRY_ALLOC(names);
		/* An empty name is refused: it is what the shell leaves of an unquoted "a, b". */
		for (char *rest = names; rest;)
			for (char *words = trim_blanks(strsep(&rest, ",")); words;
			     words = words ? trim_blanks(words) : NULL)
				TRY(add_named(maker, strsep(&words, " \t")));
	}
	return NULL;
}

struct error *event_request_check(const struct event_request *request)
{
	if (request->call_chains && !request->name_count)
		return error_hint(error_usage("--call-graph adds a call chain to each event, and "
					      "there is none"),
				  ADVICE_EVENTS);
	return add_requested(NULL, request);
}

struct error *event_list_make(const char *root, const struct event_request *request,
			      struct event_list *list)
{
	struct maker maker = { root, request, list, { "" } };

	TRY(add_sideband_event(&maker));
	TRY(add_requested(&maker, request));
	return *maker.tracefs.text ? tracefs_describe(maker.tracefs.text, list) : NULL;
}

void event_list_free(struct event_list *list)
{
	array_for_each (event, list)
		free(event->name);
	array_free(list);
	packer_free(&list->tracing_data);
}
