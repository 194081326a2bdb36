/* Begins and ends a report, and fits its rows to its limits. */
#include "decode/output/report/report.h"

#include "common/advice.h"
#include "common/text.h"

#define LEAST_ROOM 20
#define STACK_SEPARATOR " > "

struct error *report_begin(struct job *job, struct report *report)
{
	TRY(job_summarise(job));
	*report = (struct report){
		.out = job->out,
		.json = job->options.json ? &report->object : NULL,
		.width = job->options.width,
		.limit = job->options.limit,
		.has_times = clock_tells_time(job->summary.clock),
		.summary = &job->summary,
		.object.out = job->out,
	};
	if (report->json)
		json_begin_object(report->json, NULL);
	else if (*summary_warning(&job->summary).text)
		fprintf(job->out, "%s\n\n", summary_warning(&job->summary).text);
	return NULL;
}

struct error *report_end(struct report *report, struct error *error)
{
	if (report->json && !error) {
		summary_json(report->summary, report->json, "account");
		json_end_object(report->json);
	}
	return error;
}

size_t room_after(const struct report *report, size_t used)
{
	return report->width > used + LEAST_ROOM ? report->width - used : LEAST_ROOM;
}

void print_left_out(const struct report *report, size_t count, const char *what)
{
	if (count)
		fprintf(report->out, "(%s more %s%s: " ADVICE_ALL_ROWS ")\n",
			format_count(count).text, what, plural(count));
}

size_t print_wrapped(const struct report *report, const char *name, bool is_first, size_t column,
		     size_t indent)
{
	if (!is_first && column + strlen(STACK_SEPARATOR) + text_columns(name) > report->width)
		column = fprintf(report->out, "\n%*s", (int)indent, "") - 1;
	if (!is_first)
		column += print_safely(report->out, STACK_SEPARATOR);
	return column + print_cut(report->out, name, room_after(report, column));
}

void print_stack(const struct report *report, const struct stack_path *path, size_t indent)
{
	size_t column = indent;

	for (size_t i = 1; i < path->count; i++)
		column = print_wrapped(report, path->items[i]->name, i == 1, column, indent);
	putc('\n', report->out);
}

void print_function(const struct report *report, const struct function *function, bool with_file,
		    size_t used)
{
	size_t room = room_after(report, used);
	FILE *out = report->out;
	const char *file = with_file && function->kind == FUNCTION_NAMED
				   ? base_name(function->image->name)
				   : NULL;

	room -= print_cut(out, function->name, room);
	if (file && text_columns(file) + strlen(" ()") <= room) {
		fputs(" (", out);
		print_cut(out, file, room);
		putc(')', out);
	}
	putc('\n', out);
}

void print_share_heading(const struct report *report, struct share all, const char *heading)
{
	fprintf(report->out, "%*s %*s  ", count_width(all.instructions, "self"), "self",
		PERCENT_WIDTH, "");
	if (report->has_times)
		fprintf(report->out, "%*s %*s  ", DURATION_WIDTH, "time", PERCENT_WIDTH, "");
	fprintf(report->out, "%s\n", heading);
}

size_t print_shares(const struct report *report, struct share part, struct share all)
{
	size_t used = fprintf(report->out, "%*s %*s  ", count_width(all.instructions, "self"),
			      format_count(part.instructions).text, PERCENT_WIDTH,
			      format_percent(part.instructions, all.instructions).text);

	if (report->has_times)
		used += fprintf(report->out, "%*s %*s  ", DURATION_WIDTH,
				format_duration(part.time).text, PERCENT_WIDTH,
				format_percent(part.time, all.time).text);
	return used;
}
