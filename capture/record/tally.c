/* Counting chunks, losses and the target's time on each kind of CPU, and putting it in words. */
#include "capture/record/tally.h"

#include "capture/sideband/records.h"
#include "common/units.h"

static struct error *count_switch(struct tally *tally, const struct plan *plan,
				  const struct record *record, bool of_target)
{
	const struct map_entry *left = map_find(&tally->arrivals, record->cpu);
	bool traced = cpu_list_has(&plan->traced, record->cpu);

	if (left && traced) {
		tally->on_traced_cpus--;
	} else if (left) {
		tally->untraced_time += record->time - left->value;
		cpu_list_add(&tally->untraced_cpus, record->cpu);
	}
	map_remove(&tally->arrivals, record->cpu);
	if (!of_target || !record_is_switch(record) || record_is_switch_out(record))
		return NULL;

	struct map_entry *arrival = map_add(&tally->arrivals, record->cpu);

	TRY_ALLOC(arrival);
	arrival->value = record->time;
	if (traced && !tally->on_traced_cpus++ && !tally->overlaps)
		tally->busy_since = record->time;
	tally->overlaps |= tally->on_traced_cpus > 1 && plan->attachment == ATTACH_THREADS &&
			   plan_shares_a_sink(plan);
	return NULL;
}

struct error *tally_record(struct tally *tally, const struct plan *plan,
			   const struct record *record, bool of_target)
{
	uint32_t type = record->header->type;

	if (type == PERF_RECORD_LOST)
		tally->lost_records += RECORD_AS(lost_record, record)->count;
	/* A thread's own events do not outlive it to tell of its last switch. */
	if (record_is_switch(record) || type == PERF_RECORD_EXIT)
		return count_switch(tally, plan, record, of_target);
	return NULL;
}

bool tally_take_overlap(struct tally *tally, uint64_t time, bool is_over, struct trace_loss *loss)
{
	if (!tally->overlaps || (tally->on_traced_cpus && !is_over))
		return false;
	*loss = (struct trace_loss){ tally->busy_since, time, UNKNOWN_ID, TRAILER_LOSS_OVERLAP };
	tally->overlaps = false;
	return true;
}

void tally_chunk(struct tally *tally, const struct trace_chunk *chunk)
{
	tally->trace_bytes += chunk->size;
	tally->chunks++;
	if (chunk->flags & PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW)
		tally->trbe_stops += !!(chunk->flags & PERF_AUX_FLAG_COLLISION);
	else
		tally->wraps += !!(chunk->flags & PERF_AUX_FLAG_TRUNCATED);
}

void tally_loss(struct tally *tally, const struct trace_loss *loss)
{
	tally->losses[loss->cause].count++;
	tally->losses[loss->cause].time += loss->end - loss->start;
}

/* Begins the next item in the list of losses. */
static FILE *next_loss(FILE *out, bool *any)
{
	fputs(*any ? ", " : "; lost ", out);
	*any = true;
	return out;
}

static void describe_losses(FILE *out, const struct tally *tally, const struct plan *plan)
{
	static const char *const causes[] = {
		[TRAILER_LOSS_DRAIN] = "drain",         [TRAILER_LOSS_SINK_BUSY] = "refused start",
		[TRAILER_LOSS_HOTPLUG] = "CPU return",  [TRAILER_LOSS_WRITE] = "failed write",
		[TRAILER_LOSS_RING_FULL] = "full ring",
	};
	bool any = false;

	if (tally->wraps && !plan->request.snapshot)
		fprintf(next_loss(out, &any), "the older trace in %s wrap%s of the sink",
			format_count(tally->wraps).text, plural(tally->wraps));
	if (tally->trbe_stops && !plan->request.snapshot)
		fprintf(next_loss(out, &any), "an interrupt's time in %s stop%s of a TRBE",
			format_count(tally->trbe_stops).text, plural(tally->trbe_stops));
	for (size_t i = 0; i < COUNT_OF(causes); i++)
		if (causes[i] && tally->losses[i].count)
			fprintf(next_loss(out, &any), "%s in %s %s%s",
				format_duration(tally->losses[i].time).text,
				format_count(tally->losses[i].count).text, causes[i],
				plural(tally->losses[i].count));
	if (tally->untraced_time)
		fprintf(next_loss(out, &any), "%s on untraced CPU%s %s",
			format_duration(tally->untraced_time).text,
			plural(cpu_list_count(&tally->untraced_cpus)),
			cpu_list_format(&tally->untraced_cpus).text);
	if (tally->lost_records)
		fprintf(next_loss(out, &any), "%s sideband record%s",
			format_count(tally->lost_records).text, plural(tally->lost_records));
	if (tally->losses[TRAILER_LOSS_OVERLAP].count)
		fputs("an unknown amount while threads overlapped", next_loss(out, &any));
	if (!any)
		fputs("; nothing lost", out);
}

struct error *tally_describe(const struct tally *tally, const struct plan *plan, char **text)
{
	size_t size;
	FILE *out = open_memstream(text, &size);

	TRY_ALLOC(out);
	fprintf(out, "%s of trace", format_size(tally->trace_bytes).text);
	if (tally->samples)
		fprintf(out, " and %s event%s", format_count(tally->samples).text,
			plural(tally->samples));
	fprintf(out, " from CPU%s %s in %s", plural(plan->cpus.count),
		cpu_list_format(&plan->traced).text, format_duration(tally->duration).text);
	if (tally->windows)
		fprintf(out, ", sampled in %s window%s", format_count(tally->windows).text,
			plural(tally->windows));
	if (tally->pauses)
		fprintf(out, " with %s pause%s", format_count(tally->pauses).text,
			plural(tally->pauses));
	describe_losses(out, tally, plan);
	TRY_ALLOC(fclose(out) == 0);
	return NULL;
}

void tally_free(struct tally *tally)
{
	map_free(&tally->arrivals);
}
