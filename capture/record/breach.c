/* Keeping who is on each traced CPU, and since when. */
#include "capture/record/breach.h"

#include "capture/sideband/records.h"

struct error *breach_see(struct breach_watch *watch, const struct plan *plan,
			 const struct record *record, bool is_wanted)
{
	if (!cpu_list_has(&plan->traced, record->cpu) ||
	    (!record_is_switch(record) && record->header->type != PERF_RECORD_EXIT))
		return NULL;

	const struct map_entry *left = map_find(&watch->arrivals, record->cpu);

	watch->is_breached |= left && left->value < watch->off.to && record->time > watch->off.from;
	map_remove(&watch->arrivals, record->cpu);
	if (!is_wanted || !record_is_switch(record) || record_is_switch_out(record))
		return NULL;

	struct map_entry *arrival = map_add(&watch->arrivals, record->cpu);

	TRY_ALLOC(arrival);
	arrival->value = record->time;
	return NULL;
}

bool breach_take(struct breach_watch *watch)
{
	bool is_breached = watch->is_breached;

	map_for_each (arrival, &watch->arrivals)
		is_breached |= arrival->value < watch->off.to;
	watch->is_breached = false;
	watch->off = (struct trace_span){ 0 };
	return is_breached;
}

void breach_watch_free(struct breach_watch *watch)
{
	map_free(&watch->arrivals);
}
