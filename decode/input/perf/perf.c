/* Reads a perf.data: has its parts read, and puts together what they say. */
#include "decode/input/perf/perf.h"

#include <time.h>

#include "common/units.h"

static const char *clock_name(const struct attribute *attribute)
{
	if (!(attribute->flags & PERF_ATTR_FLAG_USE_CLOCKID))
		return "perf";
	switch (attribute->clock) {
	case CLOCK_REALTIME:
		return "realtime";
	case CLOCK_MONOTONIC:
		return "monotonic";
	case CLOCK_MONOTONIC_RAW:
		return "monotonic_raw";
	case CLOCK_BOOTTIME:
		return "boottime";
	case CLOCK_TAI:
		return "tai";
	default:
		return "unknown";
	}
}

static struct error *add_target(struct perf *perf, struct target_task target)
{
	perf->recording->hides_others = true;
	return sideband_add_target(perf->recording->sideband, target);
}

/* Without a trailer, the targets are the threads that the events were opened on. */
static struct error *find_targets(struct perf *perf, const struct attribute *trace)
{
	struct target_task target = { .inherited = trace->flags & PERF_ATTR_FLAG_INHERIT };

	array_for_each (tid, &perf->opened_tids) {
		target.id = *tid;
		TRY(add_target(perf, target));
	}
	array_for_each (payload, &perf->payloads) {
		target.id = payload->tid;
		if (payload->cpu == UNKNOWN_ID && payload->tid > 0)
			TRY(add_target(perf, target));
	}
	return NULL;
}

static struct error *put_together(struct perf *perf)
{
	struct recording *recording = perf->recording;
	const struct attribute *trace = perf_trace_attribute(perf);
	uint64_t lost = sideband_counts(recording->sideband).lost_records;

	if (recording->has_times)
		recording->clock = clock_name(trace ?: &perf->attributes.items[0]);
	recording->traces_kernel = trace && !(trace->flags & PERF_ATTR_FLAG_EXCLUDE_KERNEL);
	if (trace && !perf->has_trailer)
		TRY(find_targets(perf, trace));
	TRY(sideband_replay(recording->sideband,
			    (struct time_span){ recording->start, recording->end }));
	TRY(perf_apply_build_ids(perf));
	TRY(perf_make_sources(perf));
	TRY(perf_make_chunks(perf));
	if (lost)
		TRY(notes_add(
			&recording->notes,
			"the kernel dropped %s sideband record%s: mappings, switches or events may be missing",
			format_count(lost).text, plural(lost)));
	return NULL;
}

static void perf_free(struct perf *perf)
{
	array_free(&perf->attributes);
	map_free(&perf->events);
	map_free(&perf->owners);
	array_free(&perf->opened_tids);
	map_free(&perf->build_ids);
	array_free(&perf->split);
	array_free(&perf->units);
	array_free(&perf->hardware_ids);
	array_free(&perf->aux_records);
	array_free(&perf->payloads);
	array_free(&perf->chunk_spans);
}

static struct error *read_all(struct perf *perf, const char *folder)
{
	TRY(perf_read_parts(perf, folder));
	TRY(perf_expand_payloads(perf));
	return put_together(perf);
}

struct error *perf_read(struct recording *recording, const struct input_file *file,
			const char *folder)
{
	CLEANUP(perf_free)
	struct perf perf = { .recording = recording, .storage = recording->storage, .file = *file };

	return read_all(&perf, folder);
}

struct error *perf_read_pair(struct recording *recording, const struct input_file *file,
			     const struct input_file *part)
{
	CLEANUP(perf_free)
	struct perf perf = { .recording = recording,
			     .storage = recording->storage,
			     .file = *file,
			     .stream_part = part };

	return read_all(&perf, NULL);
}
