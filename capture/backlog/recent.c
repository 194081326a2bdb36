/* Two buffers that take turns. */
#include "capture/backlog/recent.h"

/* A smaller half is not worth a turn. */
#define SMALLEST_HALF (32 * KIB)

/* Gives the record at `*offset`, and moves on. False at the end. */
static bool next_record(const struct packer *half, size_t *offset, struct record *record)
{
	if (*offset >= half->size)
		return false;
	*record = record_of((const void *)(half->bytes + *offset));
	*offset += record->header->size;
	return true;
}

static void records_by_cpu_free(struct records_by_cpu *records)
{
	array_free(records);
}

static struct error *put(struct records_by_cpu *records, const struct record *record)
{
	if (record->cpu < 0 || record->header->size > sizeof *records->items)
		return NULL;
	while (records->count <= (size_t)record->cpu)
		TRY_ALLOC(array_push(records, (union small_record){ .words = { 0 } }));
	memcpy(&records->items[record->cpu], record->header, record->header->size);
	return NULL;
}

static struct error *copy(struct records_by_cpu *to, const struct records_by_cpu *from)
{
	to->count = 0;
	array_for_each (record, from)
		TRY_ALLOC(array_push(to, *record));
	return NULL;
}

static struct error *put_switches_before(struct records_by_cpu *switches, const struct packer *half,
					 uint64_t time)
{
	struct record record;

	for (size_t offset = 0; next_record(half, &offset, &record);)
		if (record.time < time && record_is_switch(&record))
			TRY(put(switches, &record));
	return NULL;
}

static struct error *drop_older(struct recent *recent)
{
	struct packer emptied = { recent->older.bytes, 0, recent->older.capacity, false };

	TRY(put_switches_before(&recent->last_dropped_switches, &recent->older, UNKNOWN_TIME));
	recent->dropped_until = recent->older_end;
	recent->older = recent->newer;
	recent->older_end = recent->newer_end;
	recent->newer = emptied;
	return NULL;
}

struct error *recent_add(struct recent *recent, const struct record *record, struct trace_span span)
{
	size_t size = recent->newer.size + record->header->size;

	if (record->header->type == PERF_RECORD_AUX_OUTPUT_HW_ID)
		return put(&recent->trace_ids, record);
	if (record_is_switch(record))
		TRY(put(&recent->last_switches, record));
	if (record->time > span.to)
		return NULL;
	if (size > recent->limit / 2 || (size > SMALLEST_HALF && recent->older_end < span.from))
		TRY(drop_older(recent));
	pack_bytes(&recent->newer, record->header, record->header->size);
	recent->newer_end = record->time;
	return packer_check(&recent->newer);
}

struct error *recent_clear(struct recent *recent)
{
	packer_free(&recent->older);
	packer_free(&recent->newer);
	return copy(&recent->last_dropped_switches, &recent->last_switches);
}

static struct error *send_by_cpu(const struct records_by_cpu *records,
				 const struct capture_output *output)
{
	array_for_each (small, records) {
		if (!small->header.size)
			continue;

		struct record record = record_of(&small->header);

		if (!record_is_switch_out(&record))
			TRY(output->record(output->taker, &record));
	}
	return NULL;
}

static struct error *send_half(const struct packer *half, struct trace_span span,
			       const struct capture_output *output)
{
	struct record record;

	for (size_t offset = 0; next_record(half, &offset, &record);)
		if (span.from <= record.time && record.time <= span.to)
			TRY(output->record(output->taker, &record));
	return NULL;
}

struct error *recent_replay(const struct recent *recent, struct trace_span span,
			    const struct capture_output *output)
{
	CLEANUP(records_by_cpu_free) struct records_by_cpu running = { 0 };

	TRY(copy(&running, &recent->last_dropped_switches));
	TRY(put_switches_before(&running, &recent->older, span.from));
	TRY(put_switches_before(&running, &recent->newer, span.from));
	TRY(send_by_cpu(&recent->trace_ids, output));
	TRY(send_by_cpu(&running, output));
	TRY(send_half(&recent->older, span, output));
	return send_half(&recent->newer, span, output);
}

void recent_free(struct recent *recent)
{
	packer_free(&recent->older);
	packer_free(&recent->newer);
	array_free(&recent->last_dropped_switches);
	array_free(&recent->last_switches);
	array_free(&recent->trace_ids);
}
