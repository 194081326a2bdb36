/* The feature sections that only simpleperf writes. */
#include "decode/input/perf/perf.h"

#define FILE_TYPE_MODULE 1

/* The fields of the protobuf message for a file, and the one of its part for a module. */
enum file_field {
	FIELD_PATH = 1,
	FIELD_SYMBOL_IN_TEXT = 3,
	FIELD_MODULE = 7,
	FIELD_SYMBOL_IN_MEMORY = 1,
};

enum wire_type {
	WIRE_NUMBER = 0,
	WIRE_BYTES = 2,
};

/* A line "NAME,TYPE,CONFIG" for each event, in their order. */
static struct error *take_events(struct perf *perf, const char *lines)
{
	for (size_t event = 0; event < perf->attributes.count && *lines; event++) {
		const char *name = storage_string(perf->storage, lines, strcspn(lines, ",\n"));

		TRY_ALLOC(name);
		sideband_name_event(perf->recording->sideband, event, name);
		lines += strcspn(lines, "\n");
		lines += *lines == '\n';
	}
	return NULL;
}

static struct error *take_info(struct perf *perf, struct reader *body)
{
	while (reader_left(body) && !body->overrun) {
		const char *key = read_string(body), *value = read_string(body);

		if (strcmp(key, "event_type_info") == 0)
			TRY(take_events(perf, value));
		if (strcmp(key, "product_props") == 0)
			TRY(recording_add_fact(perf->recording, "host", value));
		if (strcmp(key, "simpleperf_version") == 0) {
			TRY_ALLOC(value = storage_format(perf->storage, "simpleperf %s", value));
			TRY(recording_add_fact(perf->recording, "recorder", value));
		}
	}
	return NULL;
}

/* Where one symbol of a module is in its .text, and in the module's memory. Zeros if unknown. */
struct anchor {
	struct reader path;
	uint64_t in_text, in_memory;
};

static struct error *add_module(struct perf *perf, struct anchor anchor)
{
	struct module_text text = { .offset = anchor.in_memory - anchor.in_text };

	if (anchor.in_memory <= anchor.in_text)
		return NULL;
	text.path = storage_string(perf->storage, (const char *)anchor.path.next,
				   reader_left(&anchor.path));
	TRY_ALLOC(text.path && array_push(&perf->recording->module_texts, text));
	return NULL;
}

static struct anchor read_old_file(struct reader file)
{
	struct anchor anchor = { .path = file };

	read_string(&file);
	if (read_u32(&file) != FILE_TYPE_MODULE)
		return anchor;
	anchor.in_text = read_u64(&file);
	for (uint32_t symbols = read_u32(&file); symbols && !file.overrun; symbols--) {
		read_bytes(&file, sizeof(uint64_t) + sizeof(uint32_t));
		read_string(&file);
	}
	anchor.in_memory = read_u64(&file);
	return anchor;
}

struct field {
	uint64_t number, value;
	struct reader bytes;
};

static bool read_field(struct reader *message, struct field *field)
{
	uint64_t key = read_uleb(message);

	field->number = key >> 3;
	field->value = read_uleb(message);
	field->bytes = read_part(message, key % 8 == WIRE_BYTES ? field->value : 0);
	return !message->overrun && (key % 8 == WIRE_NUMBER || key % 8 == WIRE_BYTES);
}

static struct anchor read_file(struct reader file)
{
	struct anchor anchor = { .path = file };

	for (struct field field, inner; read_field(&file, &field);) {
		if (field.number == FIELD_PATH)
			anchor.path = field.bytes;
		if (field.number == FIELD_SYMBOL_IN_TEXT)
			anchor.in_text = field.value;
		while (field.number == FIELD_MODULE && read_field(&field.bytes, &inner))
			if (inner.number == FIELD_SYMBOL_IN_MEMORY)
				anchor.in_memory = inner.value;
	}
	return anchor;
}

static struct error *take_files(struct perf *perf, struct reader *body,
				struct anchor (*read)(struct reader file))
{
	while (reader_left(body)) {
		struct reader file = read_part(body, read_u32(body));

		TRY(reader_check(body, "simpleperf's list of files"));
		TRY(add_module(perf, read(file)));
	}
	return NULL;
}

struct error *simpleperf_take_feature(struct perf *perf, uint64_t feature, struct reader body)
{
	switch (feature) {
	case SIMPLEPERF_FEATURE_META_INFO:
		return take_info(perf, &body);
	case SIMPLEPERF_FEATURE_OLD_FILES:
		return take_files(perf, &body, read_old_file);
	case SIMPLEPERF_FEATURE_FILES:
		return take_files(perf, &body, read_file);
	case SIMPLEPERF_FEATURE_BRANCH_LIST:
		return notes_add(
			&perf->recording->notes,
			"simpleperf's --decode-etm kept counts of branches in place of the trace; record without it");
	default:
		return NULL;
	}
}
