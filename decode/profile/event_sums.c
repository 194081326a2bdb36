/* Keeps the events until the walk has ended, as only then are their stacks final. */
#include "decode/profile/event_sums.h"

#include "decode/kernel/syscalls.h"

struct placed_events {
	ARRAY(struct placed_event); /* spilled */
};

struct gatherer {
	struct event_sums *sums;
	struct pool *pool;
	struct map rows; /* by hash: the index of a row, plus one */
};

static void event_stats_add(struct event_stats *stats, const struct event_stats *more)
{
	if (more->timed) {
		stats->shortest =
			stats->timed ? MIN(stats->shortest, more->shortest) : more->shortest;
		stats->longest = MAX(stats->longest, more->longest);
	}
	stats->count += more->count;
	stats->timed += more->timed;
	stats->time += more->time;
	stats->errors += more->errors;
	stats->bytes += more->bytes;
	stats->minor += more->minor;
	stats->major += more->major;
	stats->has_bytes |= more->has_bytes;
	stats->has_stack |= more->has_stack;
}

static struct event_stats stats_of(const struct kernel_event *event)
{
	struct event_stats stats = { .count = 1, .timed = event->duration != UNKNOWN_TIME };

	if (stats.timed)
		stats.time = stats.shortest = stats.longest = event->duration;
	if (event->kind == KERNEL_EVENT_SYSCALL) {
		stats.errors = syscall_error(event) != 0;
		stats.has_bytes = syscall_bytes(event, &stats.bytes);
	} else if (event->kind == KERNEL_EVENT_FAULT) {
		stats.minor = event->fault.kind == FAULT_MINOR;
		stats.major = event->fault.kind == FAULT_MAJOR;
	}
	return stats;
}

static int compare_names(const struct event_sum *a, const struct event_sum *b)
{
	return strcmp(a->name ?: "", b->name ?: "") ?: COMPARE(a->syscall, b->syscall) ?: COMPARE(a->mapping_stack, b->mapping_stack);
}

bool event_sums_share_name(const struct event_sum *a, const struct event_sum *b)
{
	return a->thread == b->thread && compare_names(a, b) == 0;
}

static int64_t waker_number(const struct event_sum *row)
{
	return row->waker ? (int64_t)row->waker->index : -1 - row->woken_by_interrupt;
}

static int by_key(const void *one, const void *other)
{
	const struct event_sum *a = one, *b = other;

	return COMPARE(a->thread->index, b->thread->index) ?: compare_names(a, b) ?: COMPARE(a->stack, b->stack) ?: COMPARE(waker_number(a), waker_number(b)) ?: strcmp(a->slept_in ?: "", b->slept_in ?: "");
}

static uint64_t hash_of(const struct event_sum *row)
{
	const uint64_t parts[] = { row->thread->index, row->syscall, row->stack, row->mapping_stack,
				   waker_number(row) };
	uint64_t hash = row->name ? function_name_hash(row->name) : 0;

	for (size_t i = 0; i < COUNT_OF(parts); i++)
		hash = hash * 1000003 + parts[i];
	return hash;
}

static struct error *add_row(struct gatherer *gatherer, const struct event_sum *row)
{
	struct event_sums *sums = gatherer->sums;

	for (uint64_t hash = hash_of(row);; hash++) {
		struct map_entry *entry = map_add(&gatherer->rows, hash);

		TRY_ALLOC(entry);
		if (!entry->value) {
			TRY_ALLOC(array_push(&sums->rows, *row));
			entry->value = sums->rows.count;
			return NULL;
		}
		struct event_sum *known = &sums->rows.items[entry->value - 1];

		if (by_key(known, row) == 0) {
			event_stats_add(&known->stats, &row->stats);
			if (known->mapping_size != row->mapping_size)
				known->mapping_size = 0;
			return NULL;
		}
	}
}

/* `mapping` is NULL except in a sum of faults. */
static struct error *add_event(void *context, const struct placed_event *placed,
			       const struct fault_mapping *mapping)
{
	struct gatherer *gatherer = context;
	struct stack_merger *stacks = &gatherer->sums->stacks;
	const struct kernel_event *event = placed->event;
	struct event_sum row = { placed->thread, event->name, UNKNOWN_ID,
				 .stats = stats_of(event) };

	TRY(stack_merge(stacks, placed->stack, &row.stack));
	for (uint32_t node = row.stack; node && !row.stats.has_stack;
	     node = stacks->merged.nodes.items[node].parent)
		row.stats.has_stack = stacks->merged.nodes.items[node].function->image;
	if (event->kind == KERNEL_EVENT_SYSCALL)
		row.syscall = event->syscall.number;
	if (event->kind == KERNEL_EVENT_SLEEP) {
		row.slept_in = event->sleep.syscall;
		row.waker = event->sleep.waker;
		row.woken_by_interrupt = event->sleep.woken_by_interrupt;
	}
	if (mapping) {
		row.name = mapping->name;
		row.mapping_size = mapping->size;
		TRY(stack_merge(stacks, mapping->stack, &row.mapping_stack));
	}
	TRY(pool_thread(gatherer->pool, &row.thread));
	TRY(pool_thread(gatherer->pool, &row.waker));
	TRY(pool_text(gatherer->pool, &row.name));
	return add_row(gatherer, &row);
}

static bool belongs(const struct kernel_event *event, enum kernel_event_kind kind)
{
	switch (event->kind) {
	case KERNEL_EVENT_SYSCALL:
		if (kind == KERNEL_EVENT_FAULT)
			return changes_mappings(event);
		return kind != KERNEL_EVENT_SLEEP && !event->syscall.interrupted;
	case KERNEL_EVENT_FAULT:
		return kind == KERNEL_EVENT_FAULT || kind == KERNEL_EVENT_TRACEPOINT;
	case KERNEL_EVENT_TRACEPOINT:
		return kind == KERNEL_EVENT_TRACEPOINT && !event->tracepoint.is_end;
	default:
		return kind == event->kind;
	}
}

static struct error *sum_walk(struct gatherer *gatherer, struct walk *walk,
			      struct placed_events *events)
{
	const struct recording *recording = walk_input(walk)->recording;
	enum kernel_event_kind kind = gatherer->sums->kind;
	const struct walk_event *next;

	do {
		TRY(walk_next(walk, &next));
		if (next && next->kind == WALK_KERNEL && belongs(next->event, kind))
			TRY(spill_push(
				sideband_spill(recording->sideband), events,
				(struct placed_event){ next->event, next->thread, next->stack }));
	} while (next);
	if (kind == KERNEL_EVENT_FAULT)
		return locate_faults(recording, events->items, events->count, add_event, gatherer);
	array_for_each (placed, events)
		TRY(add_event(gatherer, placed, NULL));
	return NULL;
}

static struct error *gather(struct gatherer *gatherer, struct walk *walk)
{
	enum kernel_event_kind kind = gatherer->sums->kind;
	struct placed_events events = { 0 };

	if (kind != KERNEL_EVENT_TRACEPOINT || !walk_has(walk, KERNEL_EVENT_SYSCALL))
		TRY(walk_require(walk, kind));
	struct error *error = sum_walk(gatherer, walk, &events);

	spill_array_free(sideband_spill(walk_input(walk)->recording->sideband), &events);
	return error;
}

static struct error *gather_all(struct gatherer *gatherer, struct series *series)
{
	do {
		stack_merger_restart(&gatherer->sums->stacks, walk_tree(series->walk));
		TRY(gather(gatherer, series->walk));
		TRY(series->next(series));
	} while (!series->is_over);
	return NULL;
}

/* For rows that are sorted by key. */
static void add_subtotals(struct event_sums *sums)
{
	struct event_sum *rows = sums->rows.items;

	for (size_t i = 0; i < sums->rows.count; i++) {
		if (i && rows[i].thread == rows[i - 1].thread)
			rows[i].of_thread = rows[i - 1].of_thread;
		if (i && event_sums_share_name(&rows[i], &rows[i - 1]))
			rows[i].of_name = rows[i - 1].of_name;
		event_stats_add(&rows[i].of_thread, &rows[i].stats);
		event_stats_add(&rows[i].of_name, &rows[i].stats);
		event_stats_add(&sums->all, &rows[i].stats);
	}
	for (size_t i = sums->rows.count; i-- > 1;) {
		if (rows[i].thread == rows[i - 1].thread)
			rows[i - 1].of_thread = rows[i].of_thread;
		if (event_sums_share_name(&rows[i], &rows[i - 1]))
			rows[i - 1].of_name = rows[i].of_name;
	}
}

/* System-wide, threads that never ran on a traced CPU would otherwise bury the answer. */
static int heavier(const struct event_stats *a, const struct event_stats *b)
{
	if (a->has_stack != b->has_stack)
		return a->has_stack ? -1 : 1;
	return a->time != b->time ? COMPARE(b->time, a->time) : COMPARE(b->count, a->count);
}

static int by_own_weight(const void *one, const void *other)
{
	const struct event_sum *a = one, *b = other;

	return heavier(&a->stats, &b->stats) ?: by_key(a, b);
}

static int by_weight(const void *one, const void *other)
{
	const struct event_sum *a = one, *b = other;

	if (a->thread != b->thread)
		return heavier(&a->of_thread, &b->of_thread) ?: by_key(a, b);
	return compare_names(a, b) ? heavier(&a->of_name, &b->of_name) ?: by_key(a, b)
				   : by_own_weight(a, b);
}

struct error *sum_events(struct series *series, enum kernel_event_kind kind,
			 struct event_sums *sums)
{
	struct gatherer gatherer = { sums, .pool = series->pool };

	*sums = (struct event_sums){ kind, .stacks = series_merger(series) };
	struct error *error = gather_all(&gatherer, series);

	map_free(&gatherer.rows);
	TRY(error);
	array_sort(&sums->rows, by_key);
	add_subtotals(sums);
	array_sort(&sums->rows, by_weight);
	return NULL;
}

static int by_own_count(const void *one, const void *other)
{
	const struct event_sum *a = one, *b = other;

	return a->stats.has_stack == b->stats.has_stack && a->stats.count != b->stats.count
		       ? COMPARE(b->stats.count, a->stats.count)
		       : by_own_weight(a, b);
}

void event_sums_keep(struct event_sums *sums, size_t count)
{
	if (sums->rows.count <= count)
		return;
	array_sort(&sums->rows,
		   sums->kind == KERNEL_EVENT_TRACEPOINT ? by_own_count : by_own_weight);
	sums->left_out += sums->rows.count - count;
	sums->rows.count = count;
	array_sort(&sums->rows, by_weight);
}

void event_sums_free(struct event_sums *sums)
{
	array_free(&sums->rows);
	stack_merger_free(&sums->stacks);
}
