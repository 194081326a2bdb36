/* The sleep, syscalls, faults and tracepoints reports, as JSON: a flat list of rows. */
#include "decode/output/frames.h"
#include "decode/output/kernel_events.h"
#include "decode/output/report/events.h"

static void json_count_if(struct json *json, const char *key, bool is_known, uint64_t count)
{
	if (is_known)
		json_uint(json, key, count);
	else
		json_null(json, key);
}

static void json_times(struct json *json, const struct event_stats *stats)
{
	json_count_if(json, "total", stats->timed, stats->time);
	json_count_if(json, "average", stats->timed, stats->time / MAX(stats->timed, 1));
	json_count_if(json, "min", stats->timed, stats->shortest);
	json_count_if(json, "max", stats->timed, stats->longest);
}

static struct error *json_fault(struct json *json, const struct event_sums *sums,
				const struct event_sum *row)
{
	bool is_told = row->stats.minor + row->stats.major == row->stats.count;

	json_count_if(json, "minor", is_told, row->stats.minor);
	json_count_if(json, "major", is_told, row->stats.major);
	json_begin_object(json, "mapping");
	json_string(json, "name", row->name);
	json_count_if(json, "size", row->mapping_size, row->mapping_size);
	TRY(json_stack(json, "stack", &sums->stacks.merged, row->mapping_stack));
	json_end_object(json);
	return NULL;
}

static struct error *json_row(struct json *json, const struct event_sums *sums,
			      const struct event_sum *row)
{
	json_begin_object(json, NULL);
	json_thread(json, row->thread);
	if (sums->kind != KERNEL_EVENT_FAULT)
		json_string(json, "name", event_label(row, sums->kind).text);
	TRY(json_stack(json, "stack", &sums->stacks.merged, row->stack));
	json_uint(json, "count", row->stats.count);
	if (sums->kind == KERNEL_EVENT_FAULT)
		TRY(json_fault(json, sums, row));
	else
		json_times(json, &row->stats);
	if (sums->kind == KERNEL_EVENT_SYSCALL) {
		json_int(json, "number", row->syscall);
		json_uint(json, "errors", row->stats.errors);
		json_count_if(json, "bytes", row->stats.has_bytes, row->stats.bytes);
	} else if (sums->kind == KERNEL_EVENT_SLEEP) {
		json_waker(json, row->waker, row->woken_by_interrupt);
	}
	json_end_object(json);
	return NULL;
}

struct error *json_event_sums(const struct report *report, const struct event_sums *sums)
{
	static const char *const keys[KERNEL_EVENT_KIND_COUNT] = {
		[KERNEL_EVENT_SYSCALL] = "syscalls",
		[KERNEL_EVENT_FAULT] = "faults",
		[KERNEL_EVENT_SLEEP] = "sleeps",
		[KERNEL_EVENT_TRACEPOINT] = "tracepoints",
	};

	json_uint(report->json, "count", sums->all.count);
	json_begin_array(report->json, keys[sums->kind]);
	for (size_t i = 0; i < sums->rows.count; i++)
		TRY(json_row(report->json, sums, &sums->rows.items[i]));
	json_end_array(report->json);
	return NULL;
}
