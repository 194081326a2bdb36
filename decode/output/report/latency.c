/* The latency report: the spread of each function's calls, and the slowest calls. */
#include "decode/profile/latency.h"

#include <inttypes.h>

#include "common/advice.h"
#include "common/text.h"
#include "decode/output/report/call_table.h"
#include "decode/profile/near_names.h"

#define MOST_BARS 16 /* unless each is a whole power of two */
#define BAR_WIDTH 40
#define LEAST_NAME_ROOM 32 /* a name from here is typed into the next command */

enum figure {
	FIGURE_MIN,
	FIGURE_MEDIAN,
	FIGURE_P99,
	FIGURE_MAX,
	FIGURE_COUNT,
};

static const char *const figure_names[] = { "min", "median", "p99", "max" };

static uint64_t figure_of(const struct distribution *values, enum figure figure)
{
	if (figure == FIGURE_MIN || figure == FIGURE_MAX)
		return figure == FIGURE_MIN ? values->min : values->max;
	return distribution_percentile(values, figure == FIGURE_MEDIAN ? 50 : 99);
}

static struct unit_text format_value(uint64_t value, bool is_time)
{
	return is_time ? format_duration(value) : format_count(value);
}

/* The bars of a histogram, from the least value to the greatest. Zero it but for `values`. */
struct bar {
	const struct distribution *values;
	int bits;
	size_t next_bin;
	uint64_t start, end, count;
};

static int histogram_bits(const struct distribution *values)
{
	int bits = BIN_BITS;

	for (; bits > 1; bits--) {
		uint64_t at = bin_start(values->min, bits);

		for (int bars = 0; bars < MOST_BARS && at <= values->max; bars++)
			at += bin_width(at, bits);
		if (at > values->max)
			break;
	}
	return bits;
}

static bool next_bar(struct bar *bar)
{
	const struct distribution *values = bar->values;

	if (bar->next_bin == values->bins.count)
		return false;
	if (!bar->bits) {
		bar->bits = histogram_bits(values);
		bar->end = bin_start(values->min, bar->bits);
	}
	bar->start = bar->end;
	bar->end += bin_width(bar->start, bar->bits);
	for (bar->count = 0; bar->next_bin < values->bins.count &&
			     values->bins.items[bar->next_bin].value <= bar->end - 1;)
		bar->count += values->bins.items[bar->next_bin++].count;
	return true;
}

static void json_figures(struct json *json, const char *key, const struct distribution *values)
{
	if (!values->count) {
		json_null(json, key);
		return;
	}
	json_begin_object(json, key);
	for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
		json_uint(json, figure_names[figure], figure_of(values, figure));
	json_bool(json, "approximate", values->is_approximate);
	json_end_object(json);
}

static void json_latency(const struct report *report, const struct job *job,
			 const struct latency *latency)
{
	struct json *json = report->json;

	json_string(json, "weight", latency->by_time ? "time" : "instructions");
	json_begin_array(json, "functions");
	for (size_t i = 0; i < rows_shown(report, latency->functions.count); i++) {
		const struct function_latency *row = &latency->functions.items[i];

		json_begin_object(json, NULL);
		json_function(json, "name", row->function);
		json_uint(json, "calls", row->instructions.count);
		json_uint(json, "cut", row->cut);
		json_uint(json, "already_running", row->found_running);
		json_figures(json, "instructions", &row->instructions);
		json_figures(json, "time", &row->time);
		if (job->options.function) {
			json_begin_array(json, "histogram");
			for (struct bar bar = { .values = latency_weights(latency, row) };
			     next_bar(&bar);) {
				json_begin_object(json, NULL);
				json_uint(json, "start", bar.start);
				json_uint(json, "end", bar.end);
				json_uint(json, "calls", bar.count);
				json_end_object(json);
			}
			json_end_array(json);
		}
		json_end_object(json);
	}
	json_end_array(json);
	json_call_table(report, job->walk, latency->slowest.items, latency->slowest.count,
			"slowest");
}

struct layout {
	int calls, cut; /* 0 leaves the column out */
	int times[FIGURE_COUNT], instructions[FIGURE_COUNT];
	bool is_approximate;
};

struct figure_text {
	char text[sizeof(struct unit_text) + 1];
};

static struct figure_text format_figure(const struct distribution *values, enum figure figure,
					bool is_time)
{
	bool is_rough = values->is_approximate && figure != FIGURE_MIN && figure != FIGURE_MAX;
	struct figure_text result = { "-" };

	if (values->count)
		snprintf(result.text, sizeof result.text, "%s%s", is_rough ? "~" : "",
			 format_value(figure_of(values, figure), is_time).text);
	return result;
}

static void widen(int *widths, const struct distribution *values, bool is_time)
{
	for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
		widths[figure] = MAX(widths[figure],
				     (int)MAX(strlen(figure_names[figure]),
					      strlen(format_figure(values, figure, is_time).text)));
}

/* With no `values`, their headings. */
static int print_figures(FILE *out, const int *widths, const struct distribution *values,
			 bool is_time)
{
	int used = 0;

	for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
		used += fprintf(out, "%*s ", widths[figure],
				values ? format_figure(values, figure, is_time).text
				       : figure_names[figure]);
	return used + fprintf(out, " ");
}

/* With no `row`, the headings. Returns the columns used. */
static size_t print_row(const struct report *report, const struct layout *layout,
			const struct function_latency *row)
{
	FILE *out = report->out;
	size_t used = fprintf(out, "%*s  ", layout->calls,
			      row ? format_count(row->instructions.count).text : "calls");

	if (layout->cut)
		used += fprintf(out, "%*s  ", layout->cut,
				!row       ? "cut"
				: row->cut ? format_count(row->cut).text
					   : "");
	if (report->has_times)
		used += print_figures(out, layout->times, row ? &row->time : NULL, true);
	return used +
	       print_figures(out, layout->instructions, row ? &row->instructions : NULL, false);
}

static void print_title(FILE *out, const char *title, const int *widths)
{
	int width = FIGURE_COUNT - 1;

	for (enum figure figure = 0; figure < FIGURE_COUNT; figure++)
		width += widths[figure];
	for (width -= fprintf(out, "%s ", title); width > 0; width--)
		putc('-', out);
}

static void print_functions(const struct report *report, const struct latency *latency)
{
	const struct function_latency *rows = latency->functions.items;
	size_t count = rows_shown(report, latency->functions.count);
	struct layout layout = { 0 };
	bool with_files = false;
	FILE *out = report->out;

	for (size_t i = 0; i < count; i++) {
		layout.calls = MAX(layout.calls, count_width(rows[i].instructions.count, "calls"));
		layout.cut = MAX(layout.cut, rows[i].cut ? count_width(rows[i].cut, "cut") : 0);
		widen(layout.times, &rows[i].time, true);
		widen(layout.instructions, &rows[i].instructions, false);
		layout.is_approximate |=
			rows[i].time.is_approximate || rows[i].instructions.is_approximate;
		with_files |= rows[i].function->image != rows->function->image;
	}
	pad_to(out, 0, layout.calls + 2 + (layout.cut ? layout.cut + 2 : 0));
	if (report->has_times) {
		print_title(out, "time", layout.times);
		fputs("  ", out);
	}
	print_title(out, "instructions", layout.instructions);
	putc('\n', out);
	print_row(report, &layout, NULL);
	fputs("function\n", out);
	for (size_t i = 0; i < count; i++) {
		size_t used = print_row(report, &layout, &rows[i]);

		print_function(report, rows[i].function, with_files,
			       MIN(used, report->width - MIN(report->width, LEAST_NAME_ROOM)));
	}
	print_left_out(report, latency->functions.count - count, "function");
	if (layout.cut)
		fputs("(cut: by a gap, a filter or the end of the trace; those calls are in no other column)\n",
		      out);
	if (layout.is_approximate)
		fputs("(~: approximate, to within 1%)\n", out);
}

static void print_histogram(FILE *out, const struct distribution *values, bool is_time)
{
	int width = is_time ? DURATION_WIDTH : count_width(values->max, "from");
	int calls_width = count_width(values->count, "calls");
	uint64_t most = 1;
	bool was_empty = false;

	for (struct bar bar = { .values = values }; next_bar(&bar);)
		most = MAX(most, bar.count);
	fprintf(out, "\n%*s  %*s\n", width, "from", calls_width, "calls");
	for (struct bar bar = { .values = values }; next_bar(&bar);) {
		/* One line stands for a row of empty bars. */
		if (!bar.count && was_empty)
			continue;
		was_empty = !bar.count;
		fprintf(out, "%*s  %*s%s", width, format_value(bar.start, is_time).text,
			calls_width, format_count(bar.count).text, bar.count ? "  " : "");
		for (uint64_t i = 0; i * most < bar.count * BAR_WIDTH; i++)
			putc('#', out);
		putc('\n', out);
	}
}

static struct error *print_commands(const struct job *job, const struct latency *latency)
{
	const struct call *slowest = latency->slowest.items;
	AUTO_FREE char *call = text_format("%s:%" PRIu64, slowest->function->name, slowest->number);
	bool is_default = latency->by_time == walk_tells_time(job->walk);
	FILE *out = job->out;

	TRY_ALLOC(call);
	fprintf(out, "\nto compare it with the median call, and to see it:\n  " ADVICE_DIFF_CALLS,
		job->options.input_words);
	print_shell_word(out, slowest->function->name);
	fprintf(out, "%s\n  " ADVICE_SHOW_CALL, is_default ? "" : " " ADVICE_BY_INSTRUCTIONS,
		job->options.input_words);
	print_shell_word(out, call);
	fputs(job_numbers_all_processes(job) ? " " FLAG_ALL_PROCESSES "\n" : "\n", out);
	return NULL;
}

static struct error *print_latency(const struct report *report, const struct job *job,
				   const struct latency *latency)
{
	const struct function_latency *first = latency->functions.items;
	FILE *out = report->out;

	if (!latency->functions.count) {
		fputs("no call was seen to begin\n", out);
		return NULL;
	}
	print_functions(report, latency);
	if (job->options.function && first->found_running)
		fprintf(out, "(%s more returned, but began where the trace does not show it)\n",
			format_count(first->found_running).text);
	if (!latency->slowest.count)
		return NULL;
	if (job->options.function) {
		print_histogram(out, latency_weights(latency, first), latency->by_time);
		fprintf(out, "\nthe slowest calls, by %s:\n",
			latency->by_time ? "time" : "instructions");
	} else {
		fputs("\nthe call that is furthest above its median is of ", out);
		print_safely(out, latency->slowest.items->function->name);
		fputs(":\n", out);
	}
	print_call_table(report, job->walk, latency->slowest.items, latency->slowest.count, NULL);
	return print_commands(job, latency);
}

static struct error *write_latency(struct job *job)
{
	CLEANUP(latency_free) struct latency latency = { .by_time = job_weighs_time(job) };
	const char *function = job->options.function;
	struct report report;

	TRY(measure_latency(job->walk, function, &latency));
	if (job->options.limit)
		latency.slowest.count = MIN(latency.slowest.count, job->options.limit);
	if (latency.slowest.count)
		TRY(job_number_calls(job, function ?: latency.slowest.items->function->name,
				     latency.slowest.items, latency.slowest.count));
	TRY(job_summarise(job));
	if (function && !latency.functions.count)
		return error_no_function(walk_tree(job->walk), function);
	TRY(report_begin(job, &report));
	if (report.json)
		json_latency(&report, job, &latency);
	return report_end(&report, report.json ? NULL : print_latency(&report, job, &latency));
}

const struct output latency_report = {
	.name = "latency",
	.help = "the spread of each function's calls; or one function's slowest",
	.takes = TAKES_FUNCTION | TAKES_WEIGHT,
	.needs = { STAGE_WALK, .wants = CALLS_WANTS | WANT_KERNEL },
	.write = write_latency,
};
