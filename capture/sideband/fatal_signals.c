/* The signal_deliver tracepoint comes before a handler runs, and before a core dump is written. */
#include "capture/sideband/fatal_signals.h"

#include <signal.h>

#include "capture/sideband/events.h"

/* The kernel tells of the other deadly ones as SIGKILL, as it does of each ordinary exit_group. */
static const struct {
	int number;
	bool is_request; /* so a program that handles it has not gone wrong */
} fatal_signals[] = {
	{ SIGQUIT, true }, { SIGILL, false }, { SIGTRAP, false }, { SIGABRT, false },
	{ SIGBUS, false }, { SIGFPE, false }, { SIGSEGV, false }, { SIGXCPU, true },
	{ SIGXFSZ, true }, { SIGSYS, true },
};

bool signal_dumps_core(int number)
{
	for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
		if (fatal_signals[i].number == number)
			return true;
	return false;
}

static struct error *find_field(const char *format, const char *name, size_t *offset)
{
	char pattern[32];

	snprintf(pattern, sizeof pattern, " %s;", name);

	const char *field = strstr(format, pattern);

	if (!field || sscanf(field + strlen(pattern), " offset:%zu", offset) != 1)
		return error_new("the tracepoint " FATAL_SIGNAL_TRACEPOINT " has no field %s",
				 name);
	return NULL;
}

static void write_filter(bool handled, char *filter)
{
	char *next = stpcpy(filter, "(sa_handler == 0 && (");

	for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
		next += sprintf(next, "%ssig == %d", i ? " || " : "", fatal_signals[i].number);
	next = stpcpy(next, "))");
	for (size_t i = 0; handled && i < COUNT_OF(fatal_signals); i++)
		if (!fatal_signals[i].is_request)
			next += sprintf(next, " || sig == %d", fatal_signals[i].number);
}

struct error *fatal_signal_event_make(bool handled, struct fatal_signal_event *event)
{
	AUTO_FREE char *format = NULL;
	struct sysfs_path tracefs;
	uint64_t id;

	TRY(tracefs_find(SYSTEM_ROOT, &tracefs));

	struct sysfs_path folder = tracepoint_folder(tracefs.text, FATAL_SIGNAL_TRACEPOINT);

	TRY(sysfs_read_number(folder.text, "id", &id));
	TRY(sysfs_read_text(folder.text, "format", &format));
	event->attr = event_attr(PERF_TYPE_TRACEPOINT, id);
	event->attr.sample_type |= PERF_SAMPLE_RAW;
	write_filter(handled, event->filter);
	TRY(find_field(format, "sig", &event->number_offset));
	TRY(find_field(format, "code", &event->code_offset));
	return find_field(format, "sa_handler", &event->handler_offset);
}

static struct reader field_at(struct reader data, size_t offset)
{
	read_bytes(&data, offset);
	return data;
}

struct delivered_signal fatal_signal_read(const struct fatal_signal_event *event,
					  struct reader *sample)
{
	struct reader data = read_part(sample, read_u32(sample));
	struct reader number = field_at(data, event->number_offset),
		      code = field_at(data, event->code_offset),
		      handler = field_at(data, event->handler_offset);

	/* Before Linux 4.14, the upper half of the code tells the kind of siginfo. */
	return (struct delivered_signal){ (int)read_u32(&number), (int16_t)read_u32(&code),
					  read_u64(&handler) != 0 };
}
