/* Frames ETMv4 and ETE trace anew, as the one buffer of an exported snapshot. */
#pragma once

#include "decode/input/recording.h"

struct exported_source {
	bool present;
	int trace_id;
	size_t buffer;
};

/* Whether the chunk may hold trace of a source that is to be exported. */
static inline bool snapshot_takes(const struct recording *recording, const struct cpu_list *cpus,
				  const struct chunk *chunk, size_t index)
{
	const struct source *source = &recording->sources.items[index];

	return (chunk->framing == FRAMING_NONE ? chunk->source == index
					       : chunk->sink == source->sink) &&
	       (!cpu_list_count(cpus) || cpu_list_has(cpus, source->cpu));
}

/* Writes the trace of `cpus` (empty: all), and fills `sources`: one for each of the recording's. */
MUST_CHECK struct error *reframe(const struct recording *recording, const struct cpu_list *cpus,
				 FILE *file, struct exported_source *sources, struct notes *notes);
