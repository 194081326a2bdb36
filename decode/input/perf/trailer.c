/* Reads what cstrace adds to a perf.data file; common/trailer.h has the layout. */
#include <inttypes.h>

#include "common/file.h"
#include "decode/input/perf/perf.h"

/* Enough for the fields of any entry. What is longer is code, which stays in the file. */
#define LONGEST_FIELDS (128 * KIB)

struct entry {
	const struct input_file *file;
	uint32_t tag;
	uint64_t offset, size; /* of the bytes after the entry's header */
	struct reader fields;
};

static bool read_quietly(const struct input_file *file, uint64_t offset, void *bytes, size_t size)
{
	return pread(file->fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

bool perf_is_trailer(const struct input_file *file, uint64_t offset)
{
	char header[TRAILER_HEADER_SIZE];

	return offset < file->size && read_quietly(file, offset, header, sizeof header) &&
	       memcmp(header, TRAILER_MAGIC, TRAILER_MAGIC_SIZE) == 0;
}

bool perf_find_trailer(const struct input_file *file, uint64_t *start, uint64_t *end)
{
	uint8_t footer[TRAILER_FOOTER_SIZE] = { 0 };
	struct reader reader = reader_of(footer, sizeof footer, file->name, 0);
	uint64_t footer_offset = file->size - sizeof footer;

	if (file->size < PERF_FILE_HEADER_SIZE ||
	    !read_quietly(file, footer_offset, footer, sizeof footer))
		return false;
	uint64_t offset = read_u64(&reader);

	if (memcmp(reader.next, TRAILER_MAGIC, TRAILER_MAGIC_SIZE) != 0 ||
	    offset > footer_offset - TRAILER_HEADER_SIZE || !perf_is_trailer(file, offset))
		return false;
	*start = offset;
	*end = footer_offset;
	return true;
}

/* NULL when memory is short. */
static const char *keep_string(struct perf *perf, struct reader *reader)
{
	return storage_string(perf->storage, read_string(reader), SIZE_MAX);
}

static struct error *take_fact(struct perf *perf, struct reader *fields)
{
	const char *key = read_string(fields);

	return recording_add_fact(perf->recording, key, read_string(fields));
}

static struct error *take_cpu(struct perf *perf, struct reader *fields)
{
	int number = valid_cpu(read_u32(fields));
	uint32_t flags = read_u32(fields);
	const char *core = keep_string(perf, fields), *sink = keep_string(perf, fields);

	TRY_ALLOC(core && sink);
	if (number == UNKNOWN_ID || fields->overrun)
		return NULL;
	struct recorded_cpu *cpu = recording_add_cpu(perf->recording, number);

	TRY_ALLOC(cpu);
	*cpu = (struct recorded_cpu){ number, flags & TRAILER_CPU_TRACEABLE,
				      flags & TRAILER_CPU_TRACED, *core ? core : NULL,
				      *sink ? sink : NULL };
	return NULL;
}

static struct error *take_target(struct perf *perf, struct reader *fields)
{
	int pid = (int)read_u32(fields);
	uint32_t flags = read_u32(fields);
	bool all_of_it = !(flags & TRAILER_TARGET_FIRST_THREAD);

	if (pid <= 0 || fields->overrun)
		return NULL;
	TRY(sideband_add_target(perf->recording->sideband,
				(struct target_task){ pid, all_of_it, all_of_it }));
	perf->recording->hides_others |= !!(flags & TRAILER_TARGET_ONLY);
	return NULL;
}

/* Reads the content's size and name, which end both kinds of entry. */
static struct error *add_code(struct perf *perf, struct entry *entry, struct stored_code code)
{
	code.size = read_u64(&entry->fields);
	TRY_ALLOC(code.name = keep_string(perf, &entry->fields));
	code.offset = entry->fields.offset;
	code.source = UNKNOWN_ID;
	if (code.size > entry->offset + entry->size - code.offset)
		entry->fields.overrun = true;
	if (entry->fields.overrun)
		return NULL;
	code.fd = code.size ? entry->file->fd : -1;
	TRY_ALLOC(array_push(&perf->recording->code, code));
	return NULL;
}

static struct error *take_code(struct perf *perf, struct entry *entry)
{
	struct reader *fields = &entry->fields;
	struct stored_code code = { .kind = CODE_FILE, .major = read_u32(fields) };

	code.minor = read_u32(fields);
	code.inode = read_u64(fields);
	uint32_t id_size = read_u32(fields);
	const void *id = read_bytes(fields, BUILD_ID_SIZE);

	code.build_id = build_id_of(id, id ? id_size : 0);
	return add_code(perf, entry, code);
}

static struct error *take_generated_code(struct perf *perf, struct entry *entry)
{
	struct reader *fields = &entry->fields;
	struct generated_copy copy = { { CODE_GENERATED, GENERATED_NAME, entry->file->fd,
					 .source = UNKNOWN_ID },
				       .time = read_u64(fields) };

	copy.pid = (int)read_u32(fields);
	uint32_t flags = read_u32(fields);

	copy.is_function = flags & TRAILER_JIT_FUNCTION;
	copy.is_patch = flags & TRAILER_JIT_PATCH;
	copy.code.address = read_u64(fields);
	copy.code.size = read_u64(fields);
	copy.code.offset = fields->offset;
	fields->overrun |= copy.code.size > entry->offset + entry->size - copy.code.offset ||
			   copy.code.size > UINT64_MAX - copy.code.address ||
			   copy.time > LATEST_TIME;
	TRY_ALLOC(fields->overrun || array_push(&perf->recording->generated.copies, copy));
	return NULL;
}

static struct error *take_generated_name(struct perf *perf, struct reader *fields)
{
	struct generated_name name = { .time = read_u64(fields) };

	name.pid = (int)read_u32(fields);
	read_u32(fields);
	name.address = read_u64(fields);
	name.size = read_u64(fields);
	TRY_ALLOC(name.text = keep_string(perf, fields));
	TRY_ALLOC(fields->overrun || array_push(&perf->recording->generated.names, name));
	return NULL;
}

static struct time_span read_span(struct perf *perf, struct reader *fields)
{
	uint64_t start = read_u64(fields), end = read_u64(fields);

	perf_saw_time(perf, start);
	perf_saw_time(perf, end);
	start = MIN(start, LATEST_TIME);
	return (struct time_span){ start, MAX(start, end) };
}

static struct error *take_loss(struct perf *perf, struct reader *fields)
{
	struct time_span span = read_span(perf, fields);
	struct loss loss = { .start = span.start,
			     .end = MIN(span.end, MAX(span.start, perf->latest)) };

	loss.cpu = valid_cpu(read_u32(fields));
	uint32_t cause = read_u32(fields);

	/* A cause from a later version is still a loss. */
	loss.cause = cause >= LOSS_DRAIN && cause <= LOSS_RING_FULL ? cause : LOSS_NOT_STORED;
	if (!fields->overrun)
		TRY_ALLOC(array_push(&perf->recording->losses, loss));
	return NULL;
}

static struct error *take_window(struct perf *perf, struct reader *fields)
{
	struct recording *recording = perf->recording;
	struct time_span window = read_span(perf, fields);

	if (!fields->overrun &&
	    (!recording->windows.count || window.start >= array_last(&recording->windows)->end))
		TRY_ALLOC(array_push(&recording->windows, window));
	return NULL;
}

static struct error *take_clock_pair(struct perf *perf, struct reader *fields)
{
	struct clock_pair pair = { .counter = read_u64(fields) };

	pair.time = read_u64(fields);
	pair.frequency = read_u64(fields);
	if (!fields->overrun)
		TRY_ALLOC(array_push(&perf->recording->clock_pairs, pair));
	return NULL;
}

static struct error *take_gate(struct perf *perf, struct reader *fields)
{
	struct task_id task = { .pid = (int)read_u32(fields) };

	task.tid = (int)read_u32(fields);
	int cpu = valid_cpu(read_u32(fields));

	return fields->overrun ? NULL : sideband_add_gate(perf->recording->sideband, task, cpu);
}

static struct error *take_clock_sample(struct perf *perf, struct reader *fields)
{
	struct clock_sample sample = { .ticks = read_u64(fields) };

	sample.earliest = read_u64(fields);
	sample.latest = read_u64(fields);
	if (!fields->overrun && sample.earliest <= sample.latest && sample.latest <= LATEST_TIME)
		TRY_ALLOC(array_push(&perf->recording->clock_samples, sample));
	return NULL;
}

static struct error *take_entry(struct perf *perf, struct entry *entry)
{
	struct recording *recording = perf->recording;
	struct reader *fields = &entry->fields;
	const char *text;

	switch (entry->tag) {
	case TRAILER_FACT:
		return take_fact(perf, fields);
	case TRAILER_CPU:
		return take_cpu(perf, fields);
	case TRAILER_TARGET:
		return take_target(perf, fields);
	case TRAILER_CODE:
		return take_code(perf, entry);
	case TRAILER_KERNEL_TEXT:
		return add_code(
			perf, entry,
			(struct stored_code){ CODE_KERNEL_TEXT, .address = read_u64(fields) });
	case TRAILER_KERNEL_SYMBOLS:
		return storage_load(perf->storage, entry->file, entry->offset, entry->size,
				    &recording->kernel_symbols);
	case TRAILER_CLOCK_PAIR:
		return take_clock_pair(perf, fields);
	case TRAILER_CLOCK_SAMPLE:
		return take_clock_sample(perf, fields);
	case TRAILER_WINDOW:
		return take_window(perf, fields);
	case TRAILER_STACK_COPY:
		return stack_copies_add(&recording->stacks, entry->file->fd, fields);
	case TRAILER_JIT_CODE:
		return take_generated_code(perf, entry);
	case TRAILER_JIT_NAME:
		return take_generated_name(perf, fields);
	case TRAILER_SIGNAL:
		return stack_copies_add_signal(&recording->stacks, fields);
	case TRAILER_LOSS:
		return take_loss(perf, fields);
	case TRAILER_PAUSE:
		return sideband_add_pause(recording->sideband, read_span(perf, fields));
	case TRAILER_GATE:
		return take_gate(perf, fields);
	case TRAILER_TRACING_DATA:
		TRY(storage_load(perf->storage, entry->file, entry->offset, entry->size, &text));
		recording->tracing_data = entry->size ? (const uint8_t *)text : NULL;
		recording->tracing_data_size = entry->size;
		return NULL;
	case TRAILER_CHUNK_SPAN:
		TRY_ALLOC(array_push(&perf->chunk_spans, read_span(perf, fields)));
		return NULL;
	case TRAILER_FILTER:
		TRY_ALLOC((text = keep_string(perf, fields)) &&
			  array_push(&recording->filters, text));
		return NULL;
	case TRAILER_NOTE:
		return notes_add(&recording->notes, "the recorder said: %s", read_string(fields));
	default:
		return NULL;
	}
}

static struct error *check_version(const struct input_file *file, uint64_t start)
{
	uint8_t header[TRAILER_HEADER_SIZE] = { 0 };
	struct reader reader = reader_of(header, sizeof header, file->name, start);

	TRY(file_read_at(file->fd, file->name, start, header, sizeof header));
	read_bytes(&reader, TRAILER_MAGIC_SIZE);
	uint32_t version = read_u32(&reader);

	if (version == TRAILER_VERSION)
		return NULL;
	return error_hint(error_new("%s has format version %" PRIu32 ", and this cstrace reads %d",
				    file->name, version, TRAILER_VERSION),
			  "try: a newer cstrace");
}

static struct error *read_entries(struct perf *perf, const struct input_file *file, uint64_t offset,
				  uint64_t end)
{
	AUTO_FREE uint8_t *bytes = calloc(LONGEST_FIELDS, 1);

	TRY_ALLOC(bytes);
	while (offset + TRAILER_ENTRY_HEADER_SIZE <= end) {
		struct reader head =
			reader_of(bytes, TRAILER_ENTRY_HEADER_SIZE, file->name, offset);

		TRY(file_read_at(file->fd, file->name, offset, bytes, TRAILER_ENTRY_HEADER_SIZE));
		struct entry entry = { .file = file, .tag = read_u32(&head) };

		read_u32(&head);
		entry.size = read_u64(&head);
		entry.offset = head.offset;
		/* A trailer with no footer was cut, which the caller tells. */
		if (entry.size > end - entry.offset)
			return end == file->size
				       ? NULL
				       : perf_damage(perf, file, offset,
						     "the trailer is corrupt from here on");
		size_t size = MIN(entry.size, LONGEST_FIELDS);

		TRY(file_read_at(file->fd, file->name, entry.offset, bytes, size));
		entry.fields = reader_of(bytes, size, file->name, entry.offset);
		TRY(take_entry(perf, &entry));
		if (entry.fields.overrun && entry.size <= LONGEST_FIELDS)
			TRY(perf_damage(perf, file, offset, "a trailer entry is malformed"));
		offset = entry.offset + roundup(entry.size, TRAILER_ALIGN);
	}
	return NULL;
}

struct error *perf_read_trailer(struct perf *perf, const struct input_file *file, uint64_t start,
				uint64_t end)
{
	TRY(check_version(file, start));
	perf->has_trailer = true;
	TRY(read_entries(perf, file, start + TRAILER_HEADER_SIZE, end));
	generated_sort(&perf->recording->generated);
	stack_copies_sort(&perf->recording->stacks);
	return NULL;
}
