/* The sleep, syscalls, faults and tracepoints reports: by thread, event and stack. */
#include <limits.h>

#include "common/text.h"
#include "decode/kernel/syscalls.h"
#include "decode/output/kernel_events.h"
#include "decode/output/report/report.h"
#include "decode/profile/event_sums.h"

#define NAME_INDENT 2
#define STACK_INDENT 4
#define LEAST_LABEL_WIDTH 16
#define BYTES_WIDTH 9
#define MAX_BRANCH_LEVELS 8

struct table {
	const struct report *report;
	const struct event_sums *sums;
	size_t label_width;
	int count_width;
	struct stack_path path;
};

static bool is_kind(const struct table *table, enum kernel_event_kind kind)
{
	return table->sums->kind == kind;
}

static void print_heading(const struct table *table)
{
	static const char *const labels[KERNEL_EVENT_KIND_COUNT] = {
		[KERNEL_EVENT_SYSCALL] = "thread, syscall",
		[KERNEL_EVENT_FAULT] = "thread, mapping",
		[KERNEL_EVENT_SLEEP] = "thread, state",
		[KERNEL_EVENT_TRACEPOINT] = "thread, event",
	};
	FILE *out = table->report->out;
	int width = table->count_width;

	fprintf(out, "%-*s %*s", (int)table->label_width, labels[table->sums->kind], width,
		"count");
	if (is_kind(table, KERNEL_EVENT_FAULT)) {
		fprintf(out, " %*s %*s\n", width, "minor", width, "major");
		return;
	}
	if (is_kind(table, KERNEL_EVENT_SYSCALL))
		fprintf(out, " %*s", width, "errors");
	fprintf(out, " %*s %*s %*s %*s", DURATION_WIDTH, "total", DURATION_WIDTH, "average",
		DURATION_WIDTH, "min", DURATION_WIDTH, "max");
	if (is_kind(table, KERNEL_EVENT_SYSCALL))
		fprintf(out, " %*s", BYTES_WIDTH, "bytes");
	putc('\n', out);
}

/* Ends a line whose label has used `used` columns. */
static void print_stats(const struct table *table, size_t used, const struct event_stats *stats,
			bool is_one_name)
{
	const uint64_t times[] = { stats->time, stats->time / MAX(stats->timed, 1), stats->shortest,
				   stats->longest };
	/* Bytes mapped and unmapped do not add up, and nor do the times of events that overlap. */
	bool with_bytes = is_one_name && stats->has_bytes && is_kind(table, KERNEL_EVENT_SYSCALL);
	bool with_times = stats->timed && (is_one_name || !is_kind(table, KERNEL_EVENT_TRACEPOINT));
	FILE *out = table->report->out;
	int width = table->count_width;

	pad_to(out, used, table->label_width);
	fprintf(out, " %*s", width, format_count(stats->count).text);
	if (is_kind(table, KERNEL_EVENT_FAULT))
		fprintf(out, " %*s %*s", width, format_count(stats->minor).text, width,
			format_count(stats->major).text);
	if (is_kind(table, KERNEL_EVENT_SYSCALL))
		fprintf(out, " %*s", width, format_count(stats->errors).text);
	for (size_t i = 0; i < COUNT_OF(times) && (with_times || with_bytes); i++)
		fprintf(out, " %*s", DURATION_WIDTH,
			with_times ? format_duration(times[i]).text : "");
	if (with_bytes)
		fprintf(out, " %*s", BYTES_WIDTH, format_size(stats->bytes).text);
	putc('\n', out);
}

struct event_label {
	char text[PATH_MAX];
};

/* What a row of a report of that `kind` is called: "mmap", "syscalls:sys_enter_mmap", a path. */
static struct event_label event_label(const struct event_sum *row, enum kernel_event_kind kind)
{
	const char *prefix = kind == KERNEL_EVENT_TRACEPOINT ? "syscalls:sys_enter_" : "";
	struct event_label label;

	if (row->syscall != UNKNOWN_ID && strcmp(row->name, UNNAMED_SYSCALL) == 0)
		snprintf(label.text, sizeof label.text, "%s%s_%d", prefix, row->name, row->syscall);
	else
		snprintf(label.text, sizeof label.text, "%s%s",
			 row->syscall == UNKNOWN_ID ? "" : prefix,
			 row->name ? row->name : "[unknown]");
	return label;
}

static struct error *print_row_stack(struct table *table, const char *before, uint32_t stack)
{
	TRY(call_tree_path(&table->sums->stacks.merged, stack, &table->path));
	print_stack(table->report, &table->path,
		    fprintf(table->report->out, "%*s%s", STACK_INDENT, "", before));
	return NULL;
}

static struct error *print_name(struct table *table, const struct event_sum *row)
{
	FILE *out = table->report->out;

	pad_to(out, 0, NAME_INDENT);
	print_stats(table,
		    NAME_INDENT + print_cut(out, event_label(row, table->sums->kind).text,
					    table->label_width - NAME_INDENT),
		    &row->of_name, true);
	if (!row->mapping_stack)
		return NULL;
	char made[64] = "mapped by ";

	if (row->mapping_size)
		snprintf(made, sizeof made, "%s mapped by ", format_size(row->mapping_size).text);
	return print_row_stack(table, made, row->mapping_stack);
}

static struct error *print_row(struct table *table, const struct event_sum *row)
{
	FILE *out = table->report->out;
	bool by_time = row->of_name.time;

	if (row->stats.count < row->of_name.count)
		print_stats(table,
			    fprintf(out, "%*s%s", STACK_INDENT, "",
				    format_percent(by_time ? row->stats.time : row->stats.count,
						   by_time ? row->of_name.time : row->of_name.count)
					    .text),
			    &row->stats, true);
	TRY(print_row_stack(table, is_kind(table, KERNEL_EVENT_FAULT) ? "touched by " : "",
			    row->stack));
	bool was_woken = row->waker || row->woken_by_interrupt;

	if (!row->slept_in && !was_woken)
		return NULL;
	pad_to(out, 0, STACK_INDENT);
	if (row->slept_in)
		fprintf(out, "in %s%s", row->slept_in, was_woken ? ", " : "");
	if (was_woken)
		fputs(row->waker ? "woken by " : "woken by an interrupt", out);
	if (row->waker)
		print_thread(out, row->waker);
	putc('\n', out);
	return NULL;
}

/* The stacks of some rows as a tree, weighed by time if they have one, with `calls` as counts. */
static struct error *grow_tree(struct table *table, const struct event_sum *rows, size_t count,
			       struct call_tree *tree)
{
	for (const struct event_sum *row = rows; row < rows + count; row++) {
		uint64_t weight = row->of_name.time ? row->stats.time : row->stats.count;
		uint32_t node = NO_STACK;

		TRY(call_tree_path(&table->sums->stacks.merged, row->stack, &table->path));
		for (size_t i = 1; i < table->path.count; i++) {
			TRY(call_tree_child(tree, node, table->path.items[i], &node));
			tree->nodes.items[node].calls += row->stats.count;
			if (i + 1 == table->path.count)
				tree->nodes.items[node].instructions += weight;
		}
	}
	return NULL;
}

/* A line starts wherever stacks part or one ends, so a frame that all share costs no line. */
static struct error *print_branches(const struct table *table, const struct weighted_stacks *tree,
				    const struct event_stats *all)
{
	const struct report *report = table->report;
	AUTO_FREE uint32_t *levels = calloc(tree->frames.count + 1, sizeof *levels); /* by depth */
	size_t column = 0, indent = 0;

	TRY_ALLOC(levels);
	array_for_each (frame, &tree->frames) {
		bool goes_on = frame->depth && frame[-1].depth < frame->depth &&
			       frame[-1].calls == frame->calls;

		levels[frame->depth] = frame->depth ? levels[frame->depth - 1] + !goes_on : 0;
		if (!goes_on) {
			if (frame > tree->frames.items)
				putc('\n', report->out);
			indent = fprintf(
				report->out, "%*s%*s %*s  ", STACK_INDENT, "", PERCENT_WIDTH,
				format_percent(frame->total, all->time ? all->time : all->count)
					.text,
				table->count_width, format_count(frame->calls).text);
			if (all->time)
				indent += fprintf(report->out, "%*s  ", DURATION_WIDTH,
						  format_duration(frame->total).text);
			column = indent +=
				print_indent(report->out, levels[frame->depth], MAX_BRANCH_LEVELS);
		}
		column = print_wrapped(report, frame->function->name, !goes_on, column, indent);
	}
	putc('\n', report->out);
	return NULL;
}

static struct error *print_tree(struct table *table, const struct event_sum *rows, size_t count)
{
	CLEANUP(call_tree_free) struct call_tree tree = { 0 };
	CLEANUP(weighted_stacks_free) struct weighted_stacks flat = { 0 };

	TRY(grow_tree(table, rows, count, &tree));
	TRY(flatten_tree(&tree, ORDER_BY_INSTRUCTIONS, &flat));
	return print_branches(table, &flat, &rows->of_name);
}

/* Rows that share their thread and name. */
static struct error *print_group(struct table *table, const struct event_sum *rows, size_t count)
{
	FILE *out = table->report->out;

	if (rows == table->sums->rows.items || rows[-1].thread != rows->thread) {
		putc('\n', out);
		print_stats(table, print_thread(out, rows->thread), &rows->of_thread, false);
	}
	TRY(print_name(table, rows));
	if (is_kind(table, KERNEL_EVENT_TRACEPOINT))
		return print_tree(table, rows, count);
	for (size_t i = 0; i < count; i++)
		TRY(print_row(table, &rows[i]));
	return NULL;
}

static void lay_out(struct table *table)
{
	size_t columns = is_kind(table, KERNEL_EVENT_FAULT)     ? 3
			 : is_kind(table, KERNEL_EVENT_SYSCALL) ? 2
								: 1;
	size_t others = is_kind(table, KERNEL_EVENT_FAULT) ? 0 : 4 * (DURATION_WIDTH + 1);

	table->count_width = count_width(table->sums->all.count, "errors");
	others += columns * (table->count_width + 1) +
		  is_kind(table, KERNEL_EVENT_SYSCALL) * (BYTES_WIDTH + 1);
	table->label_width = LEAST_LABEL_WIDTH;
	array_for_each (row, &table->sums->rows) {
		size_t name = NAME_INDENT + text_columns(event_label(row, table->sums->kind).text);
		size_t thread = text_columns(row->thread->name ? row->thread->name : "") +
				snprintf(NULL, 0, "[%d]", row->thread->tid);

		table->label_width = MAX(table->label_width, MAX(name, thread));
	}
	table->label_width = MIN(table->label_width, room_after(table->report, others));
}

static struct error *print_table(struct table *table)
{
	const struct event_sum *rows = table->sums->rows.items;
	size_t count = table->sums->rows.count;

	lay_out(table);
	print_heading(table);
	print_stats(table, fprintf(table->report->out, "all"), &table->sums->all, false);
	for (size_t first = 0, end; first < count; first = end) {
		for (end = first + 1;
		     end < count && event_sums_share_name(&rows[first], &rows[end]);)
			end++;
		TRY(print_group(table, &rows[first], end - first));
	}
	print_left_out(table->report, table->sums->left_out, "stack");
	return NULL;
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
		json_sleep(json, row->slept_in, row->waker, row->woken_by_interrupt);
	}
	json_end_object(json);
	return NULL;
}

static struct error *json_event_sums(const struct report *report, const struct event_sums *sums)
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

static struct error *write_events(struct job *job, enum kernel_event_kind kind)
{
	CLEANUP(event_sums_free) struct event_sums sums = { 0 };
	struct report report;
	struct table table = { &report, .sums = &sums };

	TRY(sum_events(&job->series, kind, &sums));
	TRY(report_begin(job, &report));
	event_sums_keep(&sums, rows_shown(&report, sums.rows.count));
	struct error *error = report.json ? json_event_sums(&report, &sums) : print_table(&table);

	array_free(&table.path);
	return report_end(&report, error);
}

static struct error *write_sleep(struct job *job)
{
	return write_events(job, KERNEL_EVENT_SLEEP);
}

static struct error *write_syscalls(struct job *job)
{
	return write_events(job, KERNEL_EVENT_SYSCALL);
}

static struct error *write_faults(struct job *job)
{
	return write_events(job, KERNEL_EVENT_FAULT);
}

static struct error *write_tracepoints(struct job *job)
{
	return write_events(job, KERNEL_EVENT_TRACEPOINT);
}

const struct output sleep_report = {
	.name = "sleep",
	.help = "time off the CPU, by thread and stack",
	.takes = TAKES_MIN_DURATION | TAKES_INPUTS,
	.needs = { STAGE_WALK, .wants = WANT_KERNEL, .inlines = true },
	.write = write_sleep,
};

const struct output syscalls_report = {
	.name = "syscalls",
	.help = "system calls by thread and stack; record --events syscalls",
	.takes = TAKES_MIN_DURATION | TAKES_INPUTS,
	.needs = { STAGE_WALK, .wants = WANT_KERNEL, .inlines = true },
	.write = write_syscalls,
};

const struct output faults_report = {
	.name = "faults",
	.help = "page faults by mapping and stack; record --events faults,syscalls",
	.takes = TAKES_INPUTS,
	.needs = { STAGE_WALK, .wants = WANT_KERNEL, .inlines = true },
	.write = write_faults,
};

const struct output tracepoints_report = {
	.name = "tracepoints",
	.help = "any tracepoint, over a tree of stacks; record --events GROUP:NAME",
	.takes = TAKES_MIN_DURATION | TAKES_INPUTS,
	.needs = { STAGE_WALK, .wants = WANT_KERNEL, .inlines = true },
	.write = write_tracepoints,
};
