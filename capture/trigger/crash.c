/* The signal_deliver tracepoint, narrowed to the signals that end a process with a core dump. */
#include "capture/trigger/crash.h"

#include <signal.h>

#include "capture/sideband/events.h"
#include "capture/sideband/records.h"
#include "common/reader.h"

#define TRACEPOINT "signal:signal_deliver"

/* The kernel tells of the other deadly ones as SIGKILL, as it does of each ordinary exit_group. */
static const int crash_signals[] = { SIGQUIT, SIGILL,  SIGTRAP, SIGABRT, SIGBUS,
				     SIGFPE,  SIGSEGV, SIGXCPU, SIGXFSZ, SIGSYS };

static struct error *find_signal_field(const char *folder, size_t *offset)
{
	AUTO_FREE char *format = NULL;

	TRY(sysfs_read_text(folder, "format", &format));

	const char *field = strstr(format, " sig;");

	if (!field || sscanf(field, " sig; offset:%zu", offset) != 1)
		return error_new("%s/format has no field sig", folder);
	return NULL;
}

static void write_filter(struct crash_probe *crash)
{
	char *next = stpcpy(crash->filter, "sa_handler == 0 && (");

	for (size_t i = 0; i < COUNT_OF(crash_signals); i++)
		next += sprintf(next, "sig == %d%s", crash_signals[i],
				i + 1 < COUNT_OF(crash_signals) ? " || " : ")");
}

struct error *crash_probe_add(struct probes *probes, struct crash_probe *crash)
{
	struct sysfs_path tracefs;
	uint64_t id;

	TRY(tracefs_find(SYSTEM_ROOT, &tracefs));

	struct sysfs_path folder = tracepoint_folder(tracefs.text, TRACEPOINT);

	TRY(sysfs_read_number(folder.text, "id", &id));
	TRY(find_signal_field(folder.text, &crash->signal_offset));
	write_filter(crash);

	struct probe probe = { .attr = event_attr(PERF_TYPE_TRACEPOINT, id),
			       .name = TRACEPOINT,
			       .filter = crash->filter,
			       .purpose = crash };

	probe.attr.sample_type |= PERF_SAMPLE_RAW;
	return probes_add(probes, probe);
}

const char *crash_signal_name(const struct crash_probe *crash, const struct record *hit)
{
	struct reader sample = reader_of(hit->header, hit->header->size, TRACEPOINT, 0);

	read_bytes(&sample, sizeof(struct sample_record));
	read_u64(&sample); /* the CPU */
	read_u32(&sample); /* the data's size */
	read_bytes(&sample, crash->signal_offset);
	return sigabbrev_np((int)read_u32(&sample)) ?: "?";
}
