/* Reading the common fields of perf records, and framing new ones. */
#include "capture/sideband/records.h"

static struct sample_id *sample_id_of(const struct perf_event_header *header)
{
	return (struct sample_id *)((const char *)header + header->size) - 1;
}

struct record record_of(const struct perf_event_header *header)
{
	if (header->type == PERF_RECORD_SAMPLE) {
		const struct sample_record *sample = (const struct sample_record *)header;

		return (struct record){ header, sample->time, sample->pid, sample->tid,
					UNKNOWN_ID };
	}
	const struct sample_id *id = sample_id_of(header);

	return (struct record){ header, id->time, id->pid, id->tid, id->cpu };
}

struct reader sample_fields(const struct record *sample)
{
	struct reader fields = reader_of(sample->header, sample->header->size, "a sample", 0);

	read_bytes(&fields, sizeof(struct sample_record));
	read_u64(&fields);
	return fields;
}

void record_set_event(struct perf_event_header *header, uint64_t event)
{
	if (header->type == PERF_RECORD_SAMPLE)
		((struct sample_record *)header)->event = event;
	else
		sample_id_of(header)->event = event;
	if (header->type == PERF_RECORD_LOST)
		((struct lost_record *)header)->event = event;
}

size_t record_begin(struct packer *out, uint32_t type, uint16_t misc)
{
	struct perf_event_header header = { .type = type, .misc = misc };
	size_t start = out->size;

	pack_bytes(out, &header, sizeof header);
	return start;
}

static void pad_record(struct packer *out, size_t start)
{
	size_t size = out->size - start;

	pack_zeros(out, roundup(size, PERF_RECORD_ALIGN) - size);
}

void record_end(struct packer *out, size_t start)
{
	pad_record(out, start);

	uint16_t size = out->size - start;

	if (!out->failed)
		memcpy(out->bytes + start + offsetof(struct perf_event_header, size), &size,
		       sizeof size);
}

void record_end_with_id(struct packer *out, size_t start, struct sample_id id)
{
	pad_record(out, start);
	pack_bytes(out, &id, sizeof id);
	record_end(out, start);
}

struct error *record_send(struct packer *out, int pid, int tid, uint64_t time,
			  const struct capture_output *output)
{
	record_end_with_id(out, 0,
			   (struct sample_id){ .pid = pid,
					       .tid = tid,
					       .time = time,
					       .cpu = UNKNOWN_ID,
					       .event = EVENT_ID_SIDEBAND });
	TRY(packer_check(out));

	struct record record = record_of((const struct perf_event_header *)out->bytes);

	out->size = 0;
	return output->record(output->taker, &record);
}

struct error *record_send_entry(enum trailer_tag tag, uint64_t time, const void *fields,
				size_t size, const struct capture_output *output)
{
	AUTO_PACKER struct packer out = { 0 };

	record_begin(&out, RECORD_TRAILER_ENTRY, 0);
	pack_u32(&out, tag);
	pack_u32(&out, size);
	pack_bytes(&out, fields, size);
	return record_send(&out, UNKNOWN_ID, UNKNOWN_ID, time, output);
}
