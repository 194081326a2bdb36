/* Takes in one record of each type, and tells of damage. */
#include <inttypes.h>
#include <sys/mman.h>

#include "decode/input/limits.h"
#include "decode/input/perf/perf.h"

#define THREAD_NAME_SIZE 16
#define MMAP2_FILE_ID_SIZE 24 /* a device, inode and generation, or a build ID */

struct error *perf_damage(struct perf *perf, const struct input_file *file, uint64_t offset,
			  const char *what)
{
	struct loss loss = { .start = perf->latest,
			     .end = perf->latest,
			     .cpu = UNKNOWN_ID,
			     .cause = LOSS_DAMAGED_FILE,
			     .offset = offset };

	TRY_ALLOC(array_push(&perf->recording->losses, loss));
	return notes_add(&perf->recording->notes, "%s, offset %#" PRIx64 ": %s", file->name, offset,
			 what);
}

struct error *perf_cut(struct perf *perf, const struct input_file *file, uint64_t offset,
		       const char *what)
{
	TRY(perf_damage(perf, file, offset, what));
	if (perf->is_unfinished)
		array_last(&perf->recording->losses)->cause = LOSS_UNFINISHED;
	return NULL;
}

struct error *perf_tolerate(struct perf *perf, struct error *error)
{
	if (!error || error->kind != ERROR_DAMAGED)
		return error;
	struct error *failure = notes_add(&perf->recording->notes, "%s", error->message);

	error_free(error);
	return failure;
}

static const char *read_rest_as_string(struct perf *perf, struct reader *body)
{
	return storage_string(perf->storage, (const char *)body->next, reader_left(body));
}

static struct error *add_task_record(struct perf *perf, const struct record *record,
				     const struct origin *origin, struct task_record said)
{
	TRY(reader_check(&record->body, "a record"));
	said.time = origin->time;
	said.cpu = (int16_t)origin->cpu;
	return sideband_add_record(perf->recording->sideband, said);
}

static void read_file_id(struct reader id, uint16_t misc, struct mapping_record *mapping)
{
	if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		uint8_t size = (uint8_t)read_u32(&id);
		const void *bytes = read_bytes(&id, BUILD_ID_SIZE);

		mapping->build_id = build_id_of(bytes, bytes ? size : 0);
		return;
	}
	mapping->major = read_u32(&id);
	mapping->minor = read_u32(&id);
	mapping->inode = read_u64(&id);
}

static struct error *take_mapping(struct perf *perf, struct record *record,
				  const struct origin *origin)
{
	struct reader *body = &record->body;
	struct task_id task = read_task(body);
	struct mapping_record mapping = { .time = origin->time, .synthesised = origin->is_made_up };
	int mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;

	mapping.start = read_u64(body);
	mapping.size = read_u64(body);
	mapping.size = MIN(mapping.size, UINT64_MAX - mapping.start);
	mapping.offset = read_u64(body);
	mapping.executable = !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
	if (record->type == PERF_RECORD_MMAP2) {
		read_file_id(read_part(body, MMAP2_FILE_ID_SIZE), record->misc, &mapping);
		uint32_t protection = read_u32(body);

		read_u32(body);
		/* perf leaves the protection of the kernel's own mappings at 0. */
		mapping.executable &= protection & PROT_EXEC || mode == PERF_RECORD_MISC_KERNEL;
	}
	TRY(reader_check(body, "a mapping"));
	if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return NULL;
	if (mode == PERF_RECORD_MISC_KERNEL || task.pid == UNKNOWN_ID)
		task = (struct task_id){ UNKNOWN_ID, UNKNOWN_ID };
	TRY_ALLOC(mapping.path = read_rest_as_string(perf, body));
	return sideband_add_mapping(perf->recording->sideband, task, &mapping);
}

static struct error *take_name(struct perf *perf, struct record *record,
			       const struct origin *origin)
{
	bool is_exec = record->misc & PERF_RECORD_MISC_COMM_EXEC && origin->time;
	struct task_record said = { .kind = is_exec ? TASK_EXEC : TASK_NAME,
				    .task = read_task(&record->body) };

	TRY_ALLOC(said.name = read_rest_as_string(perf, &record->body));
	return add_task_record(perf, record, origin, said);
}

static struct error *take_fork_or_exit(struct perf *perf, struct record *record,
				       struct origin origin)
{
	struct task_record said = { .kind = TASK_EXIT };

	said.task.pid = (int)read_u32(&record->body);
	said.parent.pid = (int)read_u32(&record->body);
	said.task.tid = (int)read_u32(&record->body);
	said.parent.tid = (int)read_u32(&record->body);
	if (record->type == PERF_RECORD_FORK) {
		said.kind = TASK_FORK;
		if (record->misc & PERF_RECORD_MISC_FORK_EXEC)
			origin.time = 0;
	}
	return add_task_record(perf, record, &origin, said);
}

static struct error *take_switch(struct perf *perf, const struct record *record,
				 const struct origin *origin)
{
	struct task_record said = { .kind = TASK_SWITCH_IN, .task = origin->task };

	if (record->misc & PERF_RECORD_MISC_SWITCH_OUT)
		said.kind = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? TASK_PREEMPT
									       : TASK_SWITCH_OUT;
	sideband_expect_switches(perf->recording->sideband,
				 record->type == PERF_RECORD_SWITCH_CPU_WIDE);
	return add_task_record(perf, record, origin, said);
}

static struct error *take_sighting(struct perf *perf, const struct record *record,
				   const struct origin *origin, struct task_id task)
{
	return add_task_record(perf, record, origin,
			       (struct task_record){ .kind = TASK_SEEN, .task = task });
}

static struct error *take_aux(struct perf *perf, struct record *record, const struct origin *origin)
{
	struct aux_record aux = { .origin = *origin, .order = perf->aux_records.count };

	aux.offset = read_u64(&record->body);
	aux.size = read_u64(&record->body);
	aux.flags = read_u64(&record->body);
	TRY(reader_check(&record->body, "an AUX record"));
	if (aux.offset > INT64_MAX || aux.size > INT64_MAX)
		return error_damaged("an AUX record is out of range");
	/* In snapshot mode the kernel gives the chunk's end. */
	if (aux.flags & PERF_AUX_FLAG_OVERWRITE) {
		aux.size = MIN(aux.size, aux.offset);
		aux.offset -= aux.size;
	}
	TRY_ALLOC(array_push(&perf->aux_records, aux));
	return NULL;
}

static struct error *take_hardware_id(struct perf *perf, struct record *record, int cpu)
{
	struct hardware_id id = { cpu, read_u64(&record->body) };

	TRY(reader_check(&record->body, "a hardware ID"));
	TRY_ALLOC(array_push(&perf->hardware_ids, id));
	return NULL;
}

static struct error *take_lost(struct perf *perf, struct record *record)
{
	read_u64(&record->body);
	uint64_t count = read_u64(&record->body);

	sideband_add_lost(perf->recording->sideband, MIN(count, UINT32_MAX));
	return reader_check(&record->body, "a count of lost records");
}

static struct error *take_kernel_record(struct perf *perf, struct record *record)
{
	struct origin origin = perf_take_origin(perf, record);

	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return take_mapping(perf, record, &origin);
	case PERF_RECORD_COMM:
		return take_name(perf, record, &origin);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return take_fork_or_exit(perf, record, origin);
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return take_switch(perf, record, &origin);
	case PERF_RECORD_ITRACE_START:
		if (!perf->first_trace_start || origin.time < perf->first_trace_start)
			perf->first_trace_start = origin.time;
		return take_sighting(perf, record, &origin, read_task(&record->body));
	case PERF_RECORD_AUX:
		return take_aux(perf, record, &origin);
	case PERF_RECORD_AUX_OUTPUT_HW_ID:
		return take_hardware_id(perf, record, origin.cpu);
	case PERF_RECORD_LOST:
		return take_lost(perf, record);
	default:
		return NULL;
	}
}

static struct error *take_payload(struct perf *perf, struct record *record)
{
	struct reader *body = &record->body;
	struct aux_payload payload = { .file = *record->file,
				       .file_offset = record->payload_offset,
				       .size = record->payload_size,
				       .time = perf->latest,
				       .order = perf->payloads.count };

	read_u64(body);
	payload.offset = read_u64(body);
	read_bytes(body, sizeof(uint64_t) + sizeof(uint32_t)); /* the reference and the ring */
	payload.tid = (int)read_u32(body);
	payload.cpu = valid_cpu(read_u32(body));
	TRY(reader_check(body, "an AUXTRACE record"));
	if (payload.offset > INT64_MAX)
		payload.offset = 0;
	if (payload.size)
		TRY_ALLOC(array_push(&perf->payloads, payload));
	return NULL;
}

static struct error *take_attribute(struct perf *perf, struct reader *body)
{
	struct reader head = *body;

	read_u32(&head);
	struct reader attribute = read_part(body, read_u32(&head) ?: PERF_ATTR_SIZE_VER0);

	TRY(reader_check(body, "an attribute"));
	return perf_add_event(perf, attribute, *body);
}

static struct error *take_tracing_data(struct perf *perf, struct record *record)
{
	struct recording *recording = perf->recording;
	const char *bytes;

	if (recording->tracing_data)
		return NULL;
	if (!record->payload_size) {
		struct reader data = read_part(&record->body, read_u32(&record->body));

		TRY(reader_check(&data, "tracing data"));
		return perf_keep_tracing_data(perf, data);
	}
	TRY(storage_load(perf->storage, record->file, record->payload_offset, record->payload_size,
			 &bytes));
	recording->tracing_data = (const uint8_t *)bytes;
	recording->tracing_data_size = record->payload_size;
	return NULL;
}

static struct error *take_id_index(struct perf *perf, struct reader *body)
{
	for (uint64_t count = read_u64(body); count; count--) {
		uint64_t id = read_u64(body);

		read_u64(body);
		uint32_t cpu = read_u64(body), tid = read_u64(body);

		TRY(reader_check(body, "the index of sample IDs"));
		struct map_entry *entry = map_add(&perf->owners, id);

		TRY_ALLOC(entry);
		entry->value = map_key(cpu, tid);
	}
	return NULL;
}

static struct error *take_thread_map(struct perf *perf, struct reader *body)
{
	for (uint64_t count = read_u64(body); count; count--) {
		int tid = (int)read_u64(body);

		read_bytes(body, THREAD_NAME_SIZE);
		TRY(reader_check(body, "the list of threads"));
		if (tid > 0)
			TRY_ALLOC(array_push(&perf->opened_tids, tid));
	}
	return NULL;
}

static struct error *take_event_update(struct perf *perf, struct reader *body)
{
	uint64_t what = read_u64(body);
	const struct map_entry *entry = map_find(&perf->events, read_u64(body));

	if (what != PERF_EVENT_UPDATE_NAME || !entry || !reader_left(body))
		return NULL;
	const char *name = read_rest_as_string(perf, body);

	TRY_ALLOC(name);
	sideband_name_event(perf->recording->sideband, entry->value, name);
	return NULL;
}

static struct error *take_time_conversion(struct perf *perf, struct reader *body)
{
	struct time_conversion conversion = { .shift = read_u64(body) };

	conversion.mult = read_u64(body);
	conversion.zero = read_u64(body);
	TRY(reader_check(body, "the time conversion"));
	conversion.present = conversion.mult && conversion.shift < 64;
	if (reader_left(body)) {
		conversion.cycles = read_u64(body);
		conversion.mask = read_u64(body);
		conversion.present &= read_u8(body) != 0;
		conversion.is_short = read_u8(body);
	}
	if (conversion.present)
		perf->recording->time_conversion = conversion;
	return NULL;
}

static struct error *take_simpleperf_record(struct perf *perf, struct record *record)
{
	struct recording *recording = perf->recording;
	struct reader *body = &record->body, text;

	switch (record->type) {
	case PERF_USER_TRACING_DATA:
	case SIMPLEPERF_TRACING_DATA:
		return take_tracing_data(perf, record);
	case SIMPLEPERF_KERNEL_SYMBOLS:
		text = read_part(body, read_u32(body));
		if (reader_left(&text))
			TRY_ALLOC(recording->kernel_symbols = read_rest_as_string(perf, &text));
		break;
	case SIMPLEPERF_EVENT_ID:
		for (uint64_t count = read_u64(body); count && !body->overrun; count--) {
			uint64_t event = read_u64(body);

			TRY(perf_add_sample_id(perf, read_u64(body), event));
		}
		break;
	default:
		break;
	}
	return reader_check(body, "a simpleperf record");
}

static struct error *take_split(struct perf *perf, struct reader *body)
{
	size_t size = reader_left(body);

	if (perf->split.count + size > MAX_SECTION_SIZE)
		return error_damaged("a split record has no end");
	TRY_ALLOC(array_reserve(&perf->split, perf->split.count + size + 1));
	memcpy(perf->split.items + perf->split.count, read_bytes(body, size), size);
	perf->split.count += size;
	return NULL;
}

static struct error *take_split_end(struct perf *perf, const struct record *end)
{
	struct record whole = { .file = end->file, .offset = end->offset };

	whole.body = reader_of(perf->split.items, perf->split.count, end->file->name, end->offset);
	whole.type = read_u32(&whole.body);
	read_u32(&whole.body);
	perf->split.count = 0;
	return take_simpleperf_record(perf, &whole);
}

struct error *perf_take_record(struct perf *perf, struct record *record)
{
	struct reader *body = &record->body;
	uint64_t feature;

	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		return perf_take_sample(perf, record);
	case PERF_USER_ATTR:
		return take_attribute(perf, body);
	case PERF_USER_TRACING_DATA:
		return take_tracing_data(perf, record);
	case PERF_USER_BUILD_ID:
		return perf_take_build_id(perf, record->misc, body);
	case PERF_USER_ID_INDEX:
		return take_id_index(perf, body);
	case PERF_USER_AUXTRACE_INFO:
		return perf_take_trace_info(perf, body);
	case PERF_USER_AUXTRACE:
		return take_payload(perf, record);
	case PERF_USER_THREAD_MAP:
		return take_thread_map(perf, body);
	case PERF_USER_EVENT_UPDATE:
		return take_event_update(perf, body);
	case PERF_USER_TIME_CONV:
		return take_time_conversion(perf, body);
	case PERF_USER_FEATURE:
		feature = read_u64(body);
		return perf_tolerate(perf, perf_take_feature(perf, feature, *body));
	case SIMPLEPERF_SPLIT:
		return take_split(perf, body);
	case SIMPLEPERF_SPLIT_END:
		return take_split_end(perf, record);
	default:
		return record->type < PERF_USER_FIRST ? take_kernel_record(perf, record)
						      : take_simpleperf_record(perf, record);
	}
}
