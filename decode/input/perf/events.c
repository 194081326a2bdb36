/* Event attributes, and the fields that they choose for samples and for other records' ends. */
#include "common/units.h"
#include "decode/input/limits.h"
#include "decode/input/perf/perf.h"

#define WORD sizeof(uint64_t)

/* The fields that end every other kernel record; each is one word. */
#define ORIGIN_FIELDS                                                                              \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |             \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
#define FIELDS_BEFORE_ID (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
#define FIELDS_AFTER_ID (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)

/* Bits of read_format. The last is newer than some <linux/perf_event.h>. */
#define READ_FORMAT_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)
#define READ_FORMAT_LOST (1 << 4)

struct error *perf_add_sample_id(struct perf *perf, uint64_t id, uint64_t event)
{
	if (event >= perf->attributes.count)
		return NULL;
	if (perf->events.count == MAX_SAMPLE_IDS)
		return error_new("%s has more sample IDs than the limit of %s", perf->file.name,
				 format_count(MAX_SAMPLE_IDS).text);
	struct map_entry *entry = map_add(&perf->events, id);

	TRY_ALLOC(entry);
	entry->value = event;
	return NULL;
}

/* Fields that an older attribute lacks read as 0, and those of a newer one are left unread. */
static struct attribute parse_attribute(struct reader reader)
{
	struct attribute attribute = { .type = read_u32(&reader) };

	read_u32(&reader);
	attribute.config = read_u64(&reader);
	attribute.period = read_u64(&reader);
	attribute.sample_type = read_u64(&reader);
	attribute.read_format = read_u64(&reader);
	attribute.flags = read_u64(&reader);
	read_bytes(&reader, PERF_ATTR_CLOCKID_OFFSET - PERF_ATTR_FLAGS_OFFSET - WORD);
	attribute.clock = (int)read_u32(&reader);
	return attribute;
}

struct error *perf_add_event(struct perf *perf, struct reader bytes, struct reader ids)
{
	struct recording *recording = perf->recording;
	struct attribute attribute = parse_attribute(bytes);
	struct event event = { .type = attribute.type,
			       .config = attribute.config,
			       .sample_type = attribute.sample_type };

	if (perf->attributes.count == MAX_EVENTS)
		return error_new("%s has more events than the limit of %d", perf->file.name,
				 MAX_EVENTS);
	TRY_ALLOC(array_push(&perf->attributes, attribute));
	TRY(sideband_add_event(recording->sideband, event));
	/* Times are of use only if they order every record. */
	recording->has_times = (recording->has_times || perf->attributes.count == 1) &&
			       attribute.sample_type & PERF_SAMPLE_TIME &&
			       perf->attributes.items[0].flags & PERF_ATTR_FLAG_SAMPLE_ID_ALL;
	if (attribute.flags & PERF_ATTR_FLAG_CONTEXT_SWITCH)
		sideband_expect_switches(recording->sideband, false);
	while (reader_left(&ids) >= WORD)
		TRY(perf_add_sample_id(perf, read_u64(&ids), perf->attributes.count - 1));
	return NULL;
}

const struct attribute *perf_trace_attribute(const struct perf *perf)
{
	array_for_each (attribute, &perf->attributes)
		if (perf->units.count && attribute->type == perf->pmu_type)
			return attribute;
	return NULL;
}

static uint64_t size_of_fields(uint64_t fields)
{
	return WORD * __builtin_popcountll(fields);
}

/* All events keep the ID at the same place, so that it can be read before the event is known. */
static size_t event_of(const struct perf *perf, const struct record *record)
{
	uint64_t fields = perf->attributes.items[0].sample_type, before;
	bool has_identifier = fields & PERF_SAMPLE_IDENTIFIER;
	struct reader body = record->body;

	if (perf->attributes.count == 1 || !(has_identifier || fields & PERF_SAMPLE_ID))
		return 0;
	if (record->type == PERF_RECORD_SAMPLE)
		before = has_identifier ? 0 : size_of_fields(fields & FIELDS_BEFORE_ID);
	else
		before = reader_left(&body) - WORD -
			 (has_identifier ? 0 : size_of_fields(fields & FIELDS_AFTER_ID));
	read_bytes(&body, before);
	uint64_t id = read_u64(&body);
	const struct map_entry *entry = map_find(&perf->events, id);

	/* Made-up records have the ID 0 and the first event's fields. */
	if (!entry)
		return id && record->type == PERF_RECORD_SAMPLE ? SIZE_MAX : 0;
	return entry->value;
}

static uint64_t read_field(struct reader *reader, uint64_t fields, uint64_t field)
{
	return fields & field ? read_u64(reader) : 0;
}

static int read_cpu_field(struct reader *reader, uint64_t fields)
{
	return fields & PERF_SAMPLE_CPU ? valid_cpu((uint32_t)read_u64(reader)) : UNKNOWN_ID;
}

static struct task_id read_task_field(struct reader *reader, uint64_t fields)
{
	return fields & PERF_SAMPLE_TID ? read_task(reader)
					: (struct task_id){ UNKNOWN_ID, UNKNOWN_ID };
}

void perf_saw_time(struct perf *perf, uint64_t time)
{
	struct recording *recording = perf->recording;

	if (!time || time > LATEST_TIME)
		return;
	recording->start = recording->start ? MIN(recording->start, time) : time;
	recording->end = perf->latest = MAX(recording->end, time);
}

static uint64_t sideband_time(struct perf *perf, uint64_t stamp)
{
	uint64_t time = perf->recording->has_times ? stamp : perf->recording->records;

	if (time > LATEST_TIME)
		return time == UINT64_MAX ? 0 : perf->latest;
	perf_saw_time(perf, time);
	return time;
}

struct origin perf_take_origin(struct perf *perf, struct record *record)
{
	const struct attribute *event =
		perf->attributes.count ? &perf->attributes.items[event_of(perf, record)] : NULL;
	uint64_t fields = event && event->flags & PERF_ATTR_FLAG_SAMPLE_ID_ALL
				  ? event->sample_type & ORIGIN_FIELDS
				  : 0;
	struct reader end = record->body;

	record->body = read_part(&end, reader_left(&end) - size_of_fields(fields));
	struct origin origin = { .task = read_task_field(&end, fields) };
	uint64_t stamp = read_field(&end, fields, PERF_SAMPLE_TIME);

	origin.id = read_field(&end, fields, PERF_SAMPLE_ID);
	read_field(&end, fields, PERF_SAMPLE_STREAM_ID);
	origin.cpu = read_cpu_field(&end, fields);
	origin.id = read_field(&end, fields, PERF_SAMPLE_IDENTIFIER) ?: origin.id;
	/* A recorder leaves all this zero in the records that it makes up. */
	bool is_blank = !stamp && !origin.id && !origin.task.tid;

	origin.time = is_blank ? 0 : sideband_time(perf, stamp);
	origin.is_made_up = !origin.time || (fields & PERF_SAMPLE_CPU && origin.cpu == UNKNOWN_ID);
	return origin;
}

static void skip_counter_values(struct reader *reader, uint64_t format)
{
	uint64_t count = format & PERF_FORMAT_GROUP ? read_u64(reader) : 1;
	uint64_t each = WORD + size_of_fields(format & (PERF_FORMAT_ID | READ_FORMAT_LOST));

	read_bytes(reader, size_of_fields(format & READ_FORMAT_TIMES) +
				   MIN(count, PERF_RECORD_MAX_SIZE) * each);
}

static struct error *keep(struct perf *perf, const void *bytes, size_t size, const void **kept)
{
	void *copy;

	TRY(spill_alloc(sideband_spill(perf->recording->sideband), size, &copy));
	*kept = memcpy(copy, bytes, size);
	return NULL;
}

static struct error *read_chain(struct perf *perf, struct reader *reader, struct sample *sample)
{
	uint64_t count = read_u64(reader);
	struct reader words = read_part(reader, MIN(count, PERF_RECORD_MAX_SIZE) * WORD);

	if (!reader_left(&words))
		return NULL;
	sample->chain_size = reader_left(&words) / WORD;
	return keep(perf, words.next, reader_left(&words), (const void **)&sample->chain);
}

static struct error *read_raw(struct perf *perf, struct reader *reader, struct sample *sample)
{
	uint32_t size = read_u32(reader);
	const void *raw = read_bytes(reader, size);

	if (raw && size) {
		TRY(keep(perf, raw, size, (const void **)&sample->raw));
		sample->raw_size = size;
	}
	return NULL;
}

struct error *perf_take_sample(struct perf *perf, struct record *record)
{
	size_t index = perf->attributes.count ? event_of(perf, record) : SIZE_MAX;

	if (index == SIZE_MAX)
		return error_damaged("a sample of no event");
	const struct attribute *event = &perf->attributes.items[index];
	struct reader *body = &record->body;
	uint64_t fields = event->sample_type;
	struct sample sample = { .event = index,
				 .in_kernel = (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) ==
					      PERF_RECORD_MISC_KERNEL };

	read_field(body, fields, PERF_SAMPLE_IDENTIFIER);
	sample.ip = read_field(body, fields, PERF_SAMPLE_IP);
	sample.task = read_task_field(body, fields);
	uint64_t stamp = read_field(body, fields, PERF_SAMPLE_TIME);

	sample.address = read_field(body, fields, PERF_SAMPLE_ADDR);
	read_bytes(body, size_of_fields(fields & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
	sample.cpu = read_cpu_field(body, fields);
	if (fields & PERF_SAMPLE_PERIOD)
		sample.period = read_u64(body);
	else
		sample.period = event->flags & PERF_ATTR_FLAG_FREQ ? 1 : event->period;
	if (fields & PERF_SAMPLE_READ)
		skip_counter_values(body, event->read_format);
	if (fields & PERF_SAMPLE_CALLCHAIN)
		TRY(read_chain(perf, body, &sample));
	if (fields & PERF_SAMPLE_RAW)
		TRY(read_raw(perf, body, &sample));
	TRY(reader_check(body, "a sample"));
	sample.time = sideband_time(perf, stamp);
	return sideband_add_sample(perf->recording->sideband, sample);
}
