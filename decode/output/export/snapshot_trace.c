/* Writes the trace buffers of an exported snapshot: framed anew where that helps, else copied. */
#include "decode/input/demux.h"
#include "decode/output/export/snapshot_parts.h"

static bool same_buffer(const struct chunk *a, const struct chunk *b)
{
	return a->framing == b->framing &&
	       (a->framing == FRAMING_NONE ? a->source == b->source : a->sink == b->sink);
}

/* The format has no word for a trace port's framing, so that is taken off. */
static struct error *copy_chunk(const struct chunk *chunk, FILE *file)
{
	AUTO_FREE uint8_t *slab = malloc(READ_SIZE + FRAME_SIZE);
	struct slab_cursor cursor = { 0 };
	struct chunk copied = *chunk;

	TRY_ALLOC(slab);
	if (copied.framing == FRAMING_DSTREAM)
		copied.framing = FRAMING_NONE; /* as it is stored */
	while (cursor.offset < chunk->size && !ferror(file)) {
		size_t size = MIN(chunk->size - cursor.offset, READ_SIZE);

		TRY(slab_read(&copied, &cursor, slab, &size));
		fwrite(slab, 1, size, file);
	}
	return NULL;
}

/* Copies `first`, and the later chunks that belong in its buffer. */
static struct error *copy_buffer(struct snapshot_parts *parts, const struct chunk *first)
{
	AUTO_FCLOSE FILE *file = NULL;

	TRY(snapshot_create(parts, &file, BUFFER_FILE, parts->buffer_formats.count));
	for (const struct chunk *chunk = first; chunk <= array_last(&parts->recording->chunks);
	     chunk++) {
		if (!same_buffer(chunk, first))
			continue;
		TRY(copy_chunk(chunk, file));
		if (chunk != first)
			TRY(notes_add(parts->notes,
				      "a snapshot cannot mark where one chunk of this "
				      "trace ends: the flow may be wrong at the joins"));
	}
	TRY_ALLOC(array_push(&parts->buffer_formats, first->framing == FRAMING_NONE ? "source_data"
						     : first->framing == FRAMING_DSTREAM
							     ? "dstream_coresight"
							     : "coresight"));
	return snapshot_finish(&file);
}

static struct error *copy_buffers(struct snapshot_parts *parts, const struct cpu_list *cpus)
{
	const struct recording *recording = parts->recording;

	array_for_each (chunk, &recording->chunks) {
		bool is_new = false;

		for (size_t i = 0; i < recording->sources.count; i++) {
			const struct source *source = &recording->sources.items[i];

			if (parts->sources[i].present || !snapshot_takes(recording, cpus, chunk, i))
				continue;
			parts->sources[i] = (struct exported_source){ true, source->trace_id,
								      parts->buffer_formats.count };
			is_new = true;
		}
		if (is_new)
			TRY(copy_buffer(parts, chunk));
	}
	return NULL;
}

static bool can_reframe(const struct recording *recording)
{
	array_for_each (source, &recording->sources)
		if (source->protocol != PROTOCOL_ETM4 && source->protocol != PROTOCOL_ETE)
			return false;
	array_for_each (chunk, &recording->chunks)
		if (chunk->framing == FRAMING_DSTREAM)
			return false;
	return recording->kind != INPUT_SNAPSHOT;
}

struct error *snapshot_write_trace(struct snapshot_parts *parts, const struct cpu_list *cpus)
{
	return can_reframe(parts->recording) ? snapshot_reframe(parts, cpus)
					     : copy_buffers(parts, cpus);
}
