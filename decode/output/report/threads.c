/* The threads report: instructions and time by process, and within each by thread. */
#include "decode/output/kernel_events.h"
#include "decode/output/report/report.h"

struct row {
	const struct thread *thread, *process;
	struct share own, of_process;
	size_t threads; /* of its process, that ran */
};

struct table {
	ARRAY(struct row) rows; /* a process's are together */
	struct share all;
};

static int heavier(struct share a, struct share b)
{
	return COMPARE(b.instructions, a.instructions) ?: COMPARE(b.time, a.time);
}

static int by_thread(const void *one, const void *other)
{
	const struct row *a = one, *b = other;

	return heavier(a->own, b->own) ?: COMPARE(a->thread->index, b->thread->index);
}

static int by_process(const void *one, const void *other)
{
	const struct row *a = one, *b = other;

	return heavier(a->of_process, b->of_process) ?: COMPARE(a->process->index, b->process->index) ?: by_thread(a, b);
}

static void add_share(struct share *share, struct share more)
{
	share->instructions += more.instructions;
	share->time += more.time;
}

static struct error *ignore_tree(void *context, const struct call_tree *tree)
{
	(void)context, (void)tree;
	return NULL;
}

/* The rows go by the index of their threads. */
static struct error *add_threads(const struct series *series, struct table *table)
{
	TRY(walk_harvest(series->walk, ignore_tree, NULL));
	for (size_t i = 0; i < walk_thread_count(series->walk); i++) {
		struct thread_sums sums = walk_thread_sums(series->walk, i);

		if (!sums.instructions && !sums.time)
			continue;
		TRY(pool_thread(series->pool, &sums.thread));
		TRY_ALLOC(array_extend(&table->rows, (size_t)sums.thread->index + 1));
		struct row *row = &table->rows.items[sums.thread->index];

		row->thread = sums.thread;
		row->process = thread_process(sums.thread);
		add_share(&row->own, (struct share){ sums.instructions, sums.time });
	}
	return NULL;
}

static struct error *sum_threads(struct series *series, struct table *table)
{
	size_t kept = 0;

	do {
		TRY(add_threads(series, table));
		TRY(series->next(series));
	} while (!series->is_over);
	array_for_each (row, &table->rows)
		if (row->thread)
			table->rows.items[kept++] = *row;
	table->rows.count = kept;
	array_sort(&table->rows, by_process);
	struct row *rows = table->rows.items;

	for (size_t first = 0, end; first < table->rows.count; first = end) {
		struct share sum = { 0 };

		for (end = first;
		     end < table->rows.count && rows[end].process == rows[first].process; end++)
			add_share(&sum, rows[end].own);
		for (size_t i = first; i < end; i++) {
			rows[i].of_process = sum;
			rows[i].threads = end - first;
		}
		add_share(&table->all, sum);
	}
	array_sort(&table->rows, by_process);
	return NULL;
}

static void json_row(const struct report *report, struct share share)
{
	json_uint(report->json, "self", share.instructions);
	json_count_if(report->json, "time", report->has_times, share.time);
	json_end_object(report->json);
}

static void json_table(const struct report *report, struct table *table)
{
	struct json *json = report->json;
	const struct row *rows = table->rows.items;

	json_uint(json, "instructions", table->all.instructions);
	json_count_if(json, "time", report->has_times, table->all.time);
	json_begin_array(json, "processes");
	for (size_t i = 0, count = 0;
	     i < table->rows.count && rows_shown(report, count + 1) > count;
	     i += rows[i].threads, count++) {
		json_begin_object(json, NULL);
		json_id(json, "pid", rows[i].thread->pid);
		json_string(json, "name", rows[i].process->name);
		json_uint(json, "threads", rows[i].threads);
		json_row(report, rows[i].of_process);
	}
	json_end_array(json);
	array_sort(&table->rows, by_thread);
	json_begin_array(json, "threads");
	for (size_t i = 0; i < rows_shown(report, table->rows.count); i++) {
		json_begin_object(json, NULL);
		json_thread(json, rows[i].thread);
		json_row(report, rows[i].own);
	}
	json_end_array(json);
}

/* A process of one thread takes one line. */
static void print_table(const struct report *report, struct table *table)
{
	size_t count = rows_shown(report, table->rows.count);
	FILE *out = report->out;

	print_share_heading(report, table->all, "process, thread");
	for (size_t i = 0; i < count; i++) {
		const struct row *row = &table->rows.items[i];
		bool is_alone = row->threads == 1 && row->thread == row->process;

		if (!i || row[-1].process != row->process) {
			print_shares(report, row->of_process, table->all);
			print_thread(out, row->process);
			if (!is_alone && !report->summary->inputs)
				fprintf(out, ", %s thread%s", format_count(row->threads).text,
					plural(row->threads));
			putc('\n', out);
		}
		if (!is_alone) {
			print_shares(report, row->own, table->all);
			fputs("  ", out);
			print_thread(out, row->thread);
			putc('\n', out);
		}
	}
	print_left_out(report, table->rows.count - count, "thread");
}

static struct error *write_threads(struct job *job)
{
	AUTO_ARRAY struct table table = { 0 };
	struct report report;

	TRY(sum_threads(&job->series, &table));
	TRY(report_begin(job, &report));
	(report.json ? json_table : print_table)(&report, &table);
	return report_end(&report, NULL);
}

const struct output threads_report = {
	.name = "threads",
	.help = "instructions and time by process and thread",
	.takes = TAKES_INPUTS,
	.needs = { STAGE_WALK },
	.write = write_threads,
};
