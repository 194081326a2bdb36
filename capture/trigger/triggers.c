/* From the hits of probes to the triggers that were asked for. */
#include "capture/trigger/triggers.h"

#include <fnmatch.h>

#include "capture/sideband/records.h"

#define DELETED_SUFFIX " (deleted)"

/* At its signal: the exit can come seconds later, after a core dump. It hits for each process. */
static struct error *add_crash_probe(struct triggers *triggers)
{
	struct fatal_signal_event *crash = &triggers->crash;

	TRY(fatal_signal_event_make(triggers->settings.handled_crashes, crash));
	return probes_add(triggers->probes, (struct probe){ .attr = crash->attr,
							    .name = FATAL_SIGNAL_TRACEPOINT,
							    .filter = crash->filter,
							    .purpose = crash });
}

struct error *triggers_open(const struct trigger_settings *settings, struct triggers *triggers)
{
	*triggers = (struct triggers){ .settings = *settings };
	if (!settings->watched_count && !settings->function_count)
		return NULL;
	TRY(probes_open(&triggers->probes));
	TRY_ALLOC(array_extend(&triggers->calls, settings->function_count));
	for (size_t i = 0; i < settings->function_count; i++) {
		struct error *error = call_probe_add(triggers->probes, settings->functions[i],
						     settings->probe, &triggers->calls.items[i]);

		if (error)
			return error_context(error, "function %s", settings->functions[i]);
	}

	struct error *error = settings->watched_count ? add_crash_probe(triggers) : NULL;

	return error ? error_context(error, "cannot watch for crashes") : NULL;
}

int triggers_wake_fd(const struct triggers *triggers)
{
	return triggers->probes ? triggers->probes->wake_fd : -1;
}

static bool is_watched(const struct trigger_settings *settings, const struct known_process *process)
{
	char program[PATH_MAX];

	snprintf(program, sizeof program, "%s", process_program(process));
	/* As after an upgrade, with the old program still running. */
	*(strstr(program, DELETED_SUFFIX) ?: strchr(program, '\0')) = '\0';
	for (size_t i = 0; i < settings->watched_count; i++) {
		const char *pattern = settings->watched[i];

		if (strchr(pattern, '/') ? fnmatch(pattern, program, 0) == 0
					 : fnmatch(pattern, basename(program), 0) == 0 ||
						   fnmatch(pattern, process_name(process), 0) == 0)
			return true;
	}
	return false;
}

static bool describe(const struct triggers *triggers, const struct probe *probe,
		     const struct record *hit, const struct known_process *process,
		     struct trigger *trigger)
{
	const struct call_probe *call = probe->purpose == &triggers->crash ? NULL : probe->purpose;

	if (call ? !call_probe_confirms(call, process, hit)
		 : !is_watched(&triggers->settings, process))
		return false;

	struct reader fields = sample_fields(hit);
	struct delivered_signal signal = call ? (struct delivered_signal){ 0 }
					      : fatal_signal_read(&triggers->crash, &fields);
	const char *what = call ? call->text : sigabbrev_np(signal.number) ?: "?";

	*trigger = (struct trigger){ call ? TRIGGER_CALL : TRIGGER_CRASH, hit->pid, hit->cpu,
				     signal.has_handler, "" };
	snprintf(trigger->text, sizeof trigger->text, "%s%.*s in %s (pid %d, tid %d)",
		 call ? "call of " : "SIG", (int)strcspn(what, "@"), what, process_name(process),
		 hit->pid, hit->tid);
	return true;
}

bool triggers_take(struct triggers *triggers, uint64_t time, const struct processes *processes,
		   struct trigger *trigger)
{
	const struct probe *probe;
	struct record hit;

	while (triggers->probes && (probe = probes_take(triggers->probes, time, &hit)))
		if (describe(triggers, probe, &hit, map_pointer(&processes->by_pid, hit.pid),
			     trigger))
			return true;
	return false;
}

struct error *triggers_follow(struct triggers *triggers, const struct processes *processes,
			      bool cpu_returned, struct notes *notes)
{
	if (triggers->probes && cpu_returned)
		TRY(probes_renew(triggers->probes));
	if (triggers->followed_arrivals == processes->arrivals)
		return NULL;
	triggers->followed_arrivals = processes->arrivals;
	array_for_each (call, &triggers->calls)
		TRY(call_probe_follow(triggers->probes, call, processes, notes));
	return NULL;
}

void triggers_close(struct triggers *triggers)
{
	probes_close(triggers->probes);
	array_free(&triggers->calls);
	*triggers = (struct triggers){ 0 };
}
