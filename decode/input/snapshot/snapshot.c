/* Reads a folder in Arm's snapshot format. Each trace buffer is one sink with one chunk. */
#include <limits.h>
#include <strings.h>

#include "common/advice.h"
#include "decode/input/limits.h"
#include "decode/input/readers.h"
#include "decode/input/snapshot/devices.h"
#include "decode/input/snapshot/paths.h"
#include "decode/input/unwritten.h"

#define DEFAULT_METADATA "trace.ini"

struct buffer {
	const struct ini_section *section;
	const char *name;
	uint32_t sink;
};

bool is_snapshot(const char *folder)
{
	return snapshot_has_file(folder, SNAPSHOT_INDEX);
}

static struct error *read_needed_ini(struct snapshot *snapshot, const char *name, struct ini *ini)
{
	const char *path;

	TRY(snapshot_find(snapshot->recording, snapshot->folder, name, &path));
	if (!path)
		return error_new("the snapshot %s lacks its file %s", snapshot->folder, name);
	return ini_read(path, &snapshot->ini_budget, snapshot->recording, ini);
}

static struct error *read_framing(const struct buffer *buffer, enum framing *framing)
{
	const char *format = ini_value(buffer->section, "format") ?: "coresight";

	if (strcasecmp(format, "coresight") == 0)
		*framing = FRAMING_MEMORY;
	else if (strcasecmp(format, "dstream_coresight") == 0)
		*framing = FRAMING_DSTREAM;
	else if (strcasecmp(format, "source_data") == 0)
		*framing = FRAMING_NONE;
	else
		return error_hint(error_new("%s: the buffer %s has the unknown format '%s'",
					    buffer->section->file, buffer->name, format),
				  "the formats are coresight, dstream_coresight and source_data");
	return NULL;
}

/* Leaves `file` without a name if it is missing. */
static struct error *open_part(struct snapshot *snapshot, const struct buffer *buffer,
			       const char *name, struct input_file *file)
{
	struct recording *recording = snapshot->recording;
	struct loss loss = { .cpu = UNKNOWN_ID, .cause = LOSS_NOT_STORED };
	const char *path;

	TRY(snapshot_find(snapshot->recording, snapshot->folder, name, &path));
	if (path)
		return storage_open(recording->storage, path, file);
	TRY_ALLOC(array_push(&recording->losses, loss));
	return notes_add(&recording->notes, "the file %s of the trace buffer %s is missing", name,
			 buffer->name);
}

/* A buffer may be a list of files, which follow one another. */
static struct error *open_buffer(struct snapshot *snapshot, const struct buffer *buffer,
				 struct input_file *file)
{
	const char *list = ini_value(buffer->section, "file"), *whole;
	char name[PATH_MAX];

	if (!list)
		return error_new("%s: the buffer %s names no file", buffer->section->file,
				 buffer->name);
	TRY(snapshot_find(snapshot->recording, snapshot->folder, list, &whole));
	if (whole || !strchr(list, ','))
		return open_part(snapshot, buffer, list, file);
	TRY(spool_open(snapshot->recording->storage, list, file));
	for (int count = 0; ini_next_item(&list, name, sizeof name); count++) {
		struct input_file part = { 0 };

		if (count == MAX_BUFFER_FILES)
			return error_new("the buffer %s has more files than the limit of %d",
					 buffer->name, count);
		TRY(open_part(snapshot, buffer, name, &part));
		if (!part.name)
			break; /* what follows would not continue what came before */
		TRY(spool_copy(file, &part, 0, part.size));
	}
	return NULL;
}

/* Without [source_buffers], every source feeds every buffer. */
static bool feeds(const struct snapshot *snapshot, const struct device *device, const char *buffer)
{
	const char *list = device->buffers ?: "";
	char name[NAME_MAX];

	for (int i = 0; i < MAX_BUFFERS && ini_next_item(&list, name, sizeof name); i++)
		if (strcasecmp(name, buffer) == 0)
			return true;
	return !snapshot->has_feeds && is_trace_source(device);
}

static struct error *add_chunk(struct recording *recording, struct chunk chunk)
{
	const struct source *source = &recording->sources.items[chunk.source];
	struct unwritten unwritten = { 0 };

	TRY(framing_align(&chunk, source));
	TRY(framing_note_start(chunk.file, chunk.offset, &recording->notes));
	TRY(unwritten_trim(recording, source->protocol, &chunk, &unwritten));
	if (chunk.size)
		TRY_ALLOC(array_push(&recording->chunks, chunk));
	return unwritten_note(&unwritten, &recording->notes);
}

static struct error *read_buffer(struct snapshot *snapshot, const struct buffer *buffer)
{
	struct recording *recording = snapshot->recording;
	struct chunk chunk = { .sink = buffer->sink,
			       .source = recording->sources.count,
			       .cpu = UNKNOWN_ID,
			       .end = UNKNOWN_TIME };
	struct input_file file = { 0 };

	TRY(read_framing(buffer, &chunk.framing));
	array_for_each (device, &snapshot->devices) {
		if (!feeds(snapshot, device, buffer->name))
			continue;
		if (chunk.framing == FRAMING_NONE && recording->sources.count > chunk.source)
			TRY(notes_add(
				&recording->notes,
				"skipped %s: the buffer %s is source_data, which holds one source",
				device->name, buffer->name));
		else
			TRY(snapshot_add_source(snapshot, device, buffer->sink,
						chunk.framing != FRAMING_NONE));
	}
	if (recording->sources.count == chunk.source)
		return notes_add(
			&recording->notes,
			"%s: skipped the buffer %s, to which [source_buffers] gives no usable source",
			snapshot->trace.file, buffer->name);
	TRY(open_buffer(snapshot, buffer, &file));
	if (!file.size)
		return file.name ? notes_add(&recording->notes, "the trace buffer %s is empty",
					     buffer->name)
				 : NULL;
	chunk.fd = file.fd;
	chunk.file = file.name;
	chunk.size = file.size;
	return add_chunk(recording, chunk);
}

static struct error *list_buffers(struct snapshot *snapshot, struct buffer *buffers, size_t *count)
{
	const struct ini *trace = &snapshot->trace;
	const char *list = ini_value(ini_section(trace, "trace_buffers"), "buffers") ?: "";
	char id[NAME_MAX];

	for (*count = 0; ini_next_item(&list, id, sizeof id); ++*count) {
		const struct ini_section *section = ini_section(trace, id);

		if (!section->name)
			return error_new("%s lists the buffer %s, but has no section [%s]",
					 trace->file, id, id);
		if (*count == MAX_BUFFERS)
			return error_new("%s has more buffers than the limit of %d", trace->file,
					 MAX_BUFFERS);
		buffers[*count] =
			(struct buffer){ section, ini_value(section, "name") ?: section->name,
					 *count };
	}
	if (!*count)
		return error_hint(
			error_new("%s lists no trace buffer", trace->file),
			"it needs a section [trace_buffers] with a line such as buffers=buffer0");
	return NULL;
}

static struct error *read_buffers(struct snapshot *snapshot, const char *wanted)
{
	struct buffer buffers[MAX_BUFFERS];
	size_t count = 0;
	bool found = false;

	TRY(list_buffers(snapshot, buffers, &count));
	for (size_t i = 0; i < count; i++) {
		if (wanted && strcasecmp(wanted, buffers[i].name) != 0)
			continue;
		found = true;
		TRY(read_buffer(snapshot, &buffers[i]));
	}
	if (found)
		return NULL;
	struct error *error = error_usage("%s has no buffer called %s", snapshot->folder, wanted);

	for (size_t i = 0; i < count; i++)
		error = error_hint(error, ADVICE_TRY_BUFFER, buffers[i].name);
	return error;
}

/* The notes say what was skipped and why, and would be lost with the recording. */
static struct error *refuse_sourceless(const struct snapshot *snapshot)
{
	struct error *error =
		error_new("the snapshot %s has no usable trace source", snapshot->folder);

	array_for_each (line, &snapshot->recording->notes.lines)
		error = error_hint(error, "%s", *line);
	return error;
}

static void snapshot_free(struct snapshot *snapshot)
{
	array_for_each (device, &snapshot->devices) {
		ini_free(&device->ini);
		array_free(&device->dumps);
	}
	array_free(&snapshot->devices);
	ini_free(&snapshot->index);
	ini_free(&snapshot->trace);
}

struct error *snapshot_read(struct recording *recording, const char *folder,
			    const struct input_options *options)
{
	CLEANUP(snapshot_free)
	struct snapshot snapshot = { .recording = recording,
				     .folder = folder,
				     .ini_budget = MAX_INI_BYTES };

	recording->traces_kernel = true;
	TRY(read_needed_ini(&snapshot, SNAPSHOT_INDEX, &snapshot.index));
	const char *metadata = ini_value(ini_section(&snapshot.index, "trace"), "metadata");

	if (!ini_section(&snapshot.index, "device_list")->entries.count)
		return error_new("%s has no [device_list] with the devices' files",
				 snapshot.index.file);
	TRY(read_needed_ini(&snapshot, metadata ?: DEFAULT_METADATA, &snapshot.trace));
	TRY(snapshot_read_devices(&snapshot));
	TRY(read_buffers(&snapshot, options->buffer));
	return recording->sources.count ? NULL : refuse_sourceless(&snapshot);
}
