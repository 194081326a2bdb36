/*
 * Splits perf's tracing-data section into format files, and has libtraceevent parse their fields.
 * The "print fmt" line is a C expression that the library would evaluate without bounds checks, and
 * a recording is untrusted, so that line is never passed on.
 */
#include "decode/kernel/tracepoints.h"

#include <linux/perf_event.h>
#include <traceevent/event-parse.h>

#include "common/reader.h"
#include "common/text.h"

#define TRACING_MAGIC "\x17\x08\x44tracing"
#define PRINT_FORMAT "\nprint fmt:"
#define MAX_FORMAT_SIZE (64 * KIB)
#define LOCATION_SIZE 4 /* of a dynamic field: the offset, then the size, 16 bits each */

/* How the names of a start and its end differ. */
static const char *const pair_words[][2] = {
	{ "_entry", "_exit" }, { "_enter", "_exit" },   { "_begin", "_end" },  { "_start", "_end" },
	{ "_start", "_done" }, { "_start", "_finish" }, { "_start", "_stop" },
};

void tracepoints_free(struct tracepoints *tracepoints)
{
	array_for_each (tracepoint, &tracepoints->all) {
		array_for_each (field, &tracepoint->fields)
			free(field->name);
		array_free(&tracepoint->fields);
		free(tracepoint->name);
	}
	array_free(&tracepoints->all);
}

static struct error *copy_fields(struct tracepoint *tracepoint,
				 const struct tep_format_field *field, bool is_common)
{
	for (; field; field = field->next) {
		const struct tracepoint_field copy = {
			.offset = field->offset,
			.size = field->size,
			.element_size = field->elementsize,
			.is_common = is_common,
			.is_signed = field->flags & TEP_FIELD_IS_SIGNED,
			.is_pointer = field->flags & TEP_FIELD_IS_POINTER,
			.is_string = field->flags & TEP_FIELD_IS_STRING,
			.is_array = field->flags & TEP_FIELD_IS_ARRAY,
			.is_dynamic = field->flags & TEP_FIELD_IS_DYNAMIC,
			.is_relative = field->type && strstr(field->type, "__rel_loc"),
		};

		TRY_ALLOC(array_push(&tracepoint->fields, copy));
		TRY_ALLOC(array_last(&tracepoint->fields)->name =
				  strdup(field->name ? field->name : ""));
	}
	return NULL;
}

static struct error *copy_event(struct tracepoints *tracepoints, const char *group,
				const struct tep_event *event)
{
	TRY_ALLOC(array_push(&tracepoints->all, (struct tracepoint){ .id = event->id }));
	struct tracepoint *tracepoint = array_last(&tracepoints->all);

	tracepoint->name = text_format("%s:%s", group, event->name);
	TRY_ALLOC(tracepoint->name);
	TRY(copy_fields(tracepoint, event->format.common_fields, true));
	return copy_fields(tracepoint, event->format.fields, false);
}

static void free_handle(struct tep_handle **handle)
{
	if (*handle)
		tep_free(*handle);
}

/* libtraceevent 1.7 crashes on any other byte after a "[". */
static bool is_plain_text(const char *text)
{
	for (; *text; text++)
		if ((*text < ' ' || *text > '~') && *text != '\t' && *text != '\n')
			return false;
	return true;
}

static struct error *parse_format(struct tracepoints *tracepoints, const char *group,
				  const char *format, size_t size, struct notes *notes)
{
	const char *end = memmem(format, size, PRINT_FORMAT, strlen(PRINT_FORMAT));
	int length = MIN(end ? (size_t)(end - format) : size, MAX_FORMAT_SIZE);
	AUTO_FREE char *fields = text_format("%.*s" PRINT_FORMAT " \"\"\n", length, format);
	CLEANUP(free_handle) struct tep_handle *handle = tep_alloc();
	struct tep_event *event;

	TRY_ALLOC(fields && handle);
	tep_set_long_size(handle, sizeof(uint64_t));
	if (is_plain_text(fields) &&
	    tep_parse_format(handle, &event, fields, strlen(fields), group) == 0)
		return copy_event(tracepoints, group, event);
	return notes_add(notes,
			 "a tracepoint's format in group '%s' is damaged: its samples are left out",
			 group);
}

static struct error *read_group(struct tracepoints *tracepoints, struct reader *reader,
				const char *group, struct notes *notes)
{
	for (uint32_t left = read_u32(reader); left && !reader->overrun; left--) {
		uint64_t size = read_u64(reader);
		const char *format = read_bytes(reader, size);

		if (format)
			TRY(parse_format(tracepoints, group, format, size, notes));
	}
	return NULL;
}

/* Whether `end` is `start` with one of the pairs' words replaced. */
static bool ends(const char *end, const char *start)
{
	for (size_t i = 0; i < COUNT_OF(pair_words); i++) {
		const char *opening = pair_words[i][0], *closing = pair_words[i][1];
		const char *word = strstr(start, opening);
		size_t at = word ? word - start : 0;

		if (word && strncmp(start, end, at) == 0 &&
		    strncmp(end + at, closing, strlen(closing)) == 0 &&
		    strcmp(word + strlen(opening), end + at + strlen(closing)) == 0)
			return true;
	}
	return false;
}

/* Returns false if it is not little-endian tracing data. */
static bool skip_header(struct reader *reader)
{
	const char *magic = read_bytes(reader, strlen(TRACING_MAGIC));

	read_string(reader); /* the version */
	bool is_big_endian = read_u8(reader);

	read_bytes(reader, sizeof(uint8_t) + sizeof(uint32_t)); /* the sizes of a long and a page */
	for (int i = 0; i < 2; i++) {                           /* header_page, header_event */
		read_string(reader);
		read_bytes(reader, read_u64(reader));
	}
	return magic && memcmp(magic, TRACING_MAGIC, strlen(TRACING_MAGIC)) == 0 && !is_big_endian;
}

struct error *tracepoints_read(struct tracepoints *tracepoints, const struct recording *recording,
			       struct notes *notes)
{
	if (!recording->tracing_data_size)
		return NULL;
	struct reader reader = reader_of(recording->tracing_data, recording->tracing_data_size,
					 recording->path, 0);
	bool recognised = skip_header(&reader);

	if (recognised) {
		TRY(read_group(tracepoints, &reader, "ftrace", notes));
		for (uint32_t left = read_u32(&reader); left && !reader.overrun; left--)
			TRY(read_group(tracepoints, &reader, read_string(&reader), notes));
	}
	array_for_each (end, &tracepoints->all)
		array_for_each (start, &tracepoints->all)
			if (ends(end->name, start->name))
				end->start = start;
	if (!recognised || reader.overrun)
		return notes_add(
			notes,
			"the tracepoints' formats are damaged: samples without one are left out");
	return NULL;
}

const struct tracepoint *tracepoint_of(const struct tracepoints *tracepoints,
				       const struct event *event)
{
	if (event->type == PERF_TYPE_TRACEPOINT)
		array_for_each (tracepoint, &tracepoints->all)
			if (tracepoint->id == event->config)
				return tracepoint;
	return NULL;
}

const struct tracepoint_field *tracepoint_field(const struct tracepoint *tracepoint,
						const char *name)
{
	array_for_each (field, &tracepoint->fields)
		if (strcmp(field->name, name) == 0)
			return field;
	return NULL;
}

static const uint8_t *sample_bytes(const struct sample *sample, uint64_t offset, uint64_t size)
{
	return sample->raw && offset + size <= sample->raw_size ? sample->raw + offset : NULL;
}

const uint8_t *field_bytes(const struct tracepoint_field *field, const struct sample *sample,
			   size_t *size)
{
	const uint8_t *bytes = field ? sample_bytes(sample, field->offset, field->size) : NULL;

	*size = bytes ? field->size : 0;
	if (!bytes || !field->is_dynamic)
		return bytes;
	struct reader location = reader_of(bytes, field->size, "", 0);
	uint64_t offset = read_u16(&location);

	*size = read_u16(&location);
	if (field->is_relative)
		offset += field->offset + LOCATION_SIZE;
	return sample_bytes(sample, offset, *size);
}

uint64_t field_element(const struct tracepoint_field *field, const uint8_t *bytes, size_t size)
{
	uint64_t value = field->is_signed && size && bytes[size - 1] >> 7 ? UINT64_MAX : 0;

	while (size--)
		value = value << 8 | bytes[size];
	return value;
}

bool tracepoint_number(const struct tracepoint *tracepoint, const struct sample *sample,
		       const char *name, int64_t *number)
{
	const struct tracepoint_field *field = tracepoint_field(tracepoint, name);
	size_t size;
	const uint8_t *bytes = field_bytes(field, sample, &size);

	if (!bytes || size > sizeof *number)
		return false;
	*number = field_element(field, bytes, size);
	return true;
}
