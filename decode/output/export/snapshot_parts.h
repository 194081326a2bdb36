/* The binary files of an exported snapshot, which its .ini files then describe. */
#pragma once

#include "decode/output/export/snapshot.h"

#define BUFFER_FILE "trace_%zu.bin"      /* by its index */
#define DUMP_FILE "code_%" PRIx64 ".bin" /* by its address: no recorded name becomes a path */
#define READ_SIZE (256 * KIB)

struct exported_source {
	bool present;
	int trace_id;
	size_t buffer;
};

struct snapshot_parts {
	const char *folder;
	const struct recording *recording;
	struct notes *notes;
	struct exported_source *sources; /* one for each of the recording's */
	ARRAY(const char *) buffer_formats;
	ARRAY(const struct mapping *) dumps;
};

/* Creates a file in the folder. */
MUST_CHECK struct error *snapshot_create(const struct snapshot_parts *parts, FILE **file,
					 const char *format, ...) PRINTF_LIKE(3, 4);

/* Closes it, and checks that all was written. */
MUST_CHECK struct error *snapshot_finish(FILE **file);

/* Whether the chunk may hold trace of a source that is to be exported. */
static inline bool snapshot_takes(const struct recording *recording, const struct cpu_list *cpus,
				  const struct chunk *chunk, size_t index)
{
	const struct source *source = &recording->sources.items[index];

	return (chunk->framing == FRAMING_NONE ? chunk->source == index
					       : chunk->sink == source->sink) &&
	       (!cpu_list_count(cpus) || cpu_list_has(cpus, source->cpu));
}

MUST_CHECK struct error *snapshot_reframe(struct snapshot_parts *parts,
					  const struct cpu_list *cpus);

MUST_CHECK struct error *snapshot_write_trace(struct snapshot_parts *parts,
					      const struct cpu_list *cpus);

MUST_CHECK struct error *snapshot_write_code(struct snapshot_parts *parts, const struct feed *feed);
