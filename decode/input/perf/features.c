/* The feature sections: facts about the machine, names of events, and build IDs. */
#include "decode/input/perf/perf.h"

#define KERNEL_NAME "[kernel.kallsyms]" /* its mapping adds the name of a symbol */

/* NULL when memory is short. */
static const char *read_sized_string(struct perf *perf, struct reader *reader)
{
	struct reader text = read_part(reader, read_u32(reader));

	return storage_string(perf->storage, (const char *)text.next, reader_left(&text));
}

static struct error *take_fact(struct perf *perf, const char *key, const char *prefix,
			       struct reader *body)
{
	const char *value = read_sized_string(perf, body);

	TRY_ALLOC(value);
	if (!*value)
		return NULL;
	TRY_ALLOC(value = storage_format(perf->storage, "%s%s", prefix, value));
	return recording_add_fact(perf->recording, key, value);
}

static struct error *take_command_line(struct perf *perf, struct reader *body)
{
	/* Each word has four bytes before it, so the line with its spaces is no longer. */
	AUTO_FREE char *line = calloc(reader_left(body) + 1, 1);
	char *end = line;

	TRY_ALLOC(line);
	for (uint32_t count = read_u32(body); count; count--) {
		struct reader word = read_part(body, read_u32(body));

		TRY(reader_check(body, "the command line"));
		if (end > line)
			*end++ = ' ';
		end = mempcpy(end, word.next, strnlen((const char *)word.next, reader_left(&word)));
	}
	return recording_add_fact(perf->recording, "command", line);
}

static struct error *take_event_names(struct perf *perf, struct reader *body)
{
	uint32_t count = read_u32(body), attribute_size = read_u32(body);

	for (uint32_t i = 0; i < count; i++) {
		read_bytes(body, attribute_size);
		uint32_t id_count = read_u32(body);
		const char *name = read_sized_string(perf, body);
		struct reader ids = read_part(body, id_count * sizeof(uint64_t));
		const struct map_entry *entry = map_find(&perf->events, read_u64(&ids));
		size_t index = entry ? entry->value : i;

		TRY_ALLOC(name);
		TRY(reader_check(body, "the list of event names"));
		if (*name)
			sideband_name_event(perf->recording->sideband, index, name);
	}
	return NULL;
}

struct error *perf_take_build_id(struct perf *perf, uint16_t misc, struct reader *body)
{
	int mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;

	read_u32(body);
	const uint8_t *field = read_bytes(body, PERF_BUILD_ID_FIELD_SIZE);

	TRY(reader_check(body, "a build ID"));
	if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return NULL;
	struct build_id id = build_id_of(
		field, misc & PERF_BUILD_ID_MISC_HAS_SIZE ? field[BUILD_ID_SIZE] : BUILD_ID_SIZE);
	const char *path =
		storage_string(perf->storage, (const char *)body->next, reader_left(body));

	TRY_ALLOC(path);
	if (build_id_equal(&id, &(struct build_id){ 0 }))
		return NULL;
	struct map_entry *entry = map_add(&perf->build_ids, (uintptr_t)path);

	TRY_ALLOC(entry && (entry->pointer = storage_copy(perf->storage, &id, sizeof id)));
	return NULL;
}

static struct error *take_build_ids(struct perf *perf, struct reader *body)
{
	while (reader_left(body)) {
		read_u32(body);
		uint16_t misc = read_u16(body);
		struct reader entry = read_part(body, read_u16(body) - PERF_RECORD_HEADER_SIZE);

		TRY(perf_take_build_id(perf, misc, &entry));
	}
	return NULL;
}

struct error *perf_keep_tracing_data(struct perf *perf, struct reader data)
{
	struct recording *recording = perf->recording;

	if (recording->tracing_data || !reader_left(&data))
		return NULL;
	TRY_ALLOC(recording->tracing_data =
			  storage_copy(perf->storage, data.next, reader_left(&data)));
	recording->tracing_data_size = reader_left(&data);
	return NULL;
}

bool perf_wants_feature(uint64_t feature)
{
	return (feature >= PERF_FEATURE_TRACING_DATA && feature <= PERF_FEATURE_EVENT_DESC) ||
	       feature == SIMPLEPERF_FEATURE_OLD_FILES || feature == SIMPLEPERF_FEATURE_META_INFO ||
	       feature == SIMPLEPERF_FEATURE_FILES || feature == SIMPLEPERF_FEATURE_BRANCH_LIST;
}

struct error *perf_take_feature(struct perf *perf, uint64_t feature, struct reader body)
{
	switch (feature) {
	case PERF_FEATURE_TRACING_DATA:
		return perf_keep_tracing_data(perf, body);
	case PERF_FEATURE_BUILD_ID:
		return take_build_ids(perf, &body);
	case PERF_FEATURE_HOSTNAME:
		return take_fact(perf, "host", "", &body);
	case PERF_FEATURE_OSRELEASE:
		return take_fact(perf, "kernel", "", &body);
	case PERF_FEATURE_VERSION:
		return take_fact(perf, "recorder", "perf ", &body);
	case PERF_FEATURE_ARCH:
		return take_fact(perf, "architecture", "", &body);
	case PERF_FEATURE_CMDLINE:
		return take_command_line(perf, &body);
	case PERF_FEATURE_EVENT_DESC:
		return take_event_names(perf, &body);
	default:
		return simpleperf_take_feature(perf, feature, body);
	}
}

static uint64_t file_key(const char *stored_path, uint32_t major, uint32_t minor, uint64_t inode)
{
	const uint64_t odd = 0x9e3779b97f4a7c15;

	return ((uintptr_t)stored_path * odd + map_key(major, minor)) * odd + inode;
}

/* The trailer's ID goes first: it names the very file, where the section knows only its path. */
static const struct build_id *find_build_id(const struct perf *perf, const struct map *files,
					    const struct mapping_record *mapping,
					    const char *kernel)
{
	const struct stored_code *code = map_pointer(
		files, file_key(mapping->path, mapping->major, mapping->minor, mapping->inode));
	bool is_kernel = strncmp(mapping->path, KERNEL_NAME, strlen(KERNEL_NAME)) == 0;

	if (code && code->name == mapping->path && code->inode == mapping->inode)
		return &code->build_id;
	return map_pointer(&perf->build_ids, (uintptr_t)(is_kernel ? kernel : mapping->path));
}

struct error *perf_apply_build_ids(struct perf *perf)
{
	const char *kernel = storage_string(perf->storage, KERNEL_NAME, SIZE_MAX);
	CLEANUP(map_free) struct map files = { 0 };

	TRY_ALLOC(kernel);
	array_for_each (code, &perf->recording->code) {
		struct map_entry *entry = map_add(
			&files, file_key(code->name, code->major, code->minor, code->inode));

		TRY_ALLOC(entry);
		entry->pointer = code->kind == CODE_FILE ? code : NULL;
	}
	for_each_nth (mapping, sideband_nth_mapping, perf->recording->sideband) {
		const struct build_id *id = find_build_id(perf, &files, mapping, kernel);

		if (id)
			sideband_give_build_id(perf->recording->sideband, mapping_n, id);
	}
	return NULL;
}
