/* Adds up accounts, and keeps the worst of what cannot be added. */
#include "decode/output/total.h"

static int by_cause(const void *one, const void *other)
{
	const struct gap_sum *a = one, *b = other;

	return COMPARE(a->reason, b->reason) ?: strcmp(a->cause ?: "", b->cause ?: "");
}

static int by_count(const void *one, const void *other)
{
	const struct gap_sum *a = one, *b = other;

	return COMPARE(a->reason, b->reason) ?: COMPARE(b->count, a->count) ?: by_cause(a, b);
}

static struct error *add_gaps(struct total *total, const struct account *more)
{
	struct account *account = &total->account;
	size_t kept = 0;

	account->gaps += more->gaps;
	array_for_each (sum, &more->gap_sums) {
		TRY_ALLOC(array_push(&account->gap_sums, *sum));
		TRY(pool_text(&total->pool, &array_last(&account->gap_sums)->cause));
		TRY(pool_text(&total->pool, &array_last(&account->gap_sums)->fix));
	}
	array_sort(&account->gap_sums, by_cause);
	array_for_each (sum, &account->gap_sums) {
		struct gap_sum *last = kept ? &account->gap_sums.items[kept - 1] : NULL;

		if (!last || by_cause(last, sum) != 0) {
			account->gap_sums.items[kept++] = *sum;
			continue;
		}
		last->count += sum->count;
		last->bytes += sum->bytes;
		last->duration = last->duration == UNKNOWN_TIME || sum->duration == UNKNOWN_TIME
					 ? UNKNOWN_TIME
					 : last->duration + sum->duration;
	}
	account->gap_sums.count = kept;
	array_sort(&account->gap_sums, by_count);
	return NULL;
}

static struct error *add_notes(struct notes *notes, const char *path, const struct notes *more)
{
	array_for_each (line, &more->lines)
		TRY(notes_add(notes, "%s: %s", path, *line));
	notes->omitted += more->omitted;
	return NULL;
}

static bool is_worse(const struct trace_clock *clock, const struct trace_clock *than)
{
	return clock_tells_time(than) &&
	       (!clock_tells_time(clock) || clock->is_estimate > than->is_estimate ||
		(clock->is_estimate == than->is_estimate && clock->error > than->error));
}

static struct error *add_recording(struct total *total, const struct summary *input)
{
	struct recording *all = &total->recording;
	const struct recording *recording = input->recording;

	if (!total->summary.inputs++ || is_worse(input->clock, &total->clock)) {
		total->clock = *input->clock;
		total->clock.curve = NULL;
		all->clock = recording->clock;
		TRY(pool_text(&total->pool, &all->clock));
	}
	snprintf(total->name, sizeof total->name, "%zu recordings", total->summary.inputs);
	all->path = total->name;
	all->is_snapshot_mode |= recording->is_snapshot_mode;
	TRY_ALLOC(array_extend(&all->filters, MIN(recording->filters.count, 1)));
	TRY_ALLOC(array_extend(&all->windows, MIN(recording->windows.count, 1)));
	return NULL;
}

/* Each counts by its running time. It stays exactly 1 only if all are. */
static double joint_completeness(const struct account *so_far, const struct account *more,
				 bool is_first)
{
	double before = (double)so_far->running_time, added = (double)more->running_time;

	if (is_first || so_far->completeness == more->completeness)
		return more->completeness;
	return (so_far->completeness * before + more->completeness * added) / (before + added);
}

struct error *total_add(struct total *total, const struct summary *input)
{
	struct account *account = &total->account;
	const struct account *more = input->account;

	total->summary = (struct summary){ &total->recording, account, &total->clock,
					   .inputs = total->summary.inputs };
	account->trace_bytes += more->trace_bytes;
	account->fast_bytes += more->fast_bytes;
	account->opencsd_bytes += more->opencsd_bytes;
	account->instructions += more->instructions;
	account->software_messages += more->software_messages;
	account->threads += more->threads;
	account->completeness = joint_completeness(account, more, !total->summary.inputs);
	account->running_time += more->running_time;
	account->filtered |= more->filtered;
	TRY(add_gaps(total, more));
	TRY(add_notes(&account->notes, input->recording->path, &input->recording->notes));
	TRY(add_notes(&account->notes, input->recording->path, &more->notes));
	return add_recording(total, input);
}

void total_free(struct total *total)
{
	array_free(&total->recording.filters);
	array_free(&total->recording.windows);
	array_free(&total->account.gap_sums);
	notes_free(&total->account.notes);
	pool_free(&total->pool);
}
