/* The lines report. */
#include "common/advice.h"
#include "decode/output/report/report.h"
#include "decode/output/source_text.h"
#include "decode/profile/line_profile.h"

#define MAX_FILE_COLUMNS 22
#define MAX_FUNCTION_COLUMNS 24
#define COLUMN_GAP 2

static void json_lines(const struct report *report, const struct line_profile *profile)
{
	struct json *json = report->json;

	json_uint(json, "instructions", profile->instructions);
	json_begin_array(json, "lines");
	for (size_t i = 0; i < rows_shown(report, profile->lines.count); i++) {
		const struct line_sum *sum = &profile->lines.items[i];

		json_begin_object(json, NULL);
		json_string(json, "source_file", sum->line.file);
		json_count_if(json, "line", sum->line.file, sum->line.line);
		json_string(json, "function", sum->symbol ? sum->symbol->name : NULL);
		json_string(json, "file", sum->image->name);
		json_uint(json, "self", sum->instructions);
		json_end_object(json);
	}
	json_end_array(json);
}

struct layout {
	int count;
	size_t place, function;
};

static const char *file_of(const struct line_sum *sum)
{
	return base_name(sum->line.file ? sum->line.file : sum->image->name);
}

/* ":120", or nothing. */
static struct unit_text line_of(const struct line_sum *sum)
{
	struct unit_text line = { "" };

	if (sum->line.file)
		snprintf(line.text, sizeof line.text, ":%u", sum->line.line);
	return line;
}

static const char *function_of(const struct line_sum *sum)
{
	return sum->symbol ? sum->symbol->name : "[unknown]";
}

static struct layout lay_out(const struct line_profile *profile, size_t count)
{
	struct layout layout = { count_width(profile->instructions, "self"), strlen("line"),
				 strlen("function") };

	for (size_t i = 0; i < count; i++) {
		const struct line_sum *sum = &profile->lines.items[i];

		layout.place = MAX(layout.place, MIN(text_columns(file_of(sum)), MAX_FILE_COLUMNS) +
							 strlen(line_of(sum).text));
		layout.function = MAX(layout.function,
				      MIN(text_columns(function_of(sum)), MAX_FUNCTION_COLUMNS));
	}
	return layout;
}

static struct error *print_line(const struct report *report, const struct layout *layout,
				const struct line_sum *sum, uint64_t instructions,
				struct source_text *sources)
{
	FILE *out = report->out;
	const char *text = NULL;
	uint32_t file_number;
	size_t used = fprintf(out, "%*s %*s  ", layout->count, format_count(sum->instructions).text,
			      PERCENT_WIDTH, format_percent(sum->instructions, instructions).text);
	size_t columns = print_cut(out, file_of(sum), MAX_FILE_COLUMNS);

	pad_to(out, columns + fprintf(out, "%s", line_of(sum).text), layout->place + COLUMN_GAP);
	used += layout->place + COLUMN_GAP;
	if (sum->line.file)
		TRY(source_text_line(sources, sum->line.file, sum->line.line, &file_number, &text));
	columns = print_cut(out, function_of(sum),
			    text ? layout->function : room_after(report, used));
	if (text) {
		pad_to(out, columns, layout->function + COLUMN_GAP);
		print_cut(out, text, room_after(report, used + layout->function + COLUMN_GAP));
	}
	putc('\n', out);
	return NULL;
}

static struct error *report_lines(const struct report *report, const struct line_profile *profile)
{
	CLEANUP(source_text_free) struct source_text sources = { 0 };
	size_t count = rows_shown(report, profile->lines.count);

	if (report->json) {
		json_lines(report, profile);
		return NULL;
	}
	struct layout layout = lay_out(profile, count);

	fprintf(report->out, "%*s %*s  %-*s  function\n", layout.count, "self", PERCENT_WIDTH, "",
		(int)layout.place, "line");
	for (size_t i = 0; i < count; i++)
		TRY(print_line(report, &layout, &profile->lines.items[i], profile->instructions,
			       &sources));
	print_left_out(report, profile->lines.count - count, "line");
	return NULL;
}

static struct error *write_lines(struct job *job)
{
	AUTO_ARRAY struct line_profile profile = { 0 };
	struct report report;

	TRY(profile_lines(&job->series, &profile));
	TRY(job_summarise(job));
	if (!profile.has_lines)
		return error_hint(error_new("none of the code that ran has source lines"),
				  ADVICE_LINES_OF_REPORT);
	TRY(report_begin(job, &report));
	return report_end(&report, report_lines(&report, &profile));
}

const struct output lines_report = {
	.name = "lines",
	.help = "instructions by source line",
	.takes = TAKES_INPUTS,
	.needs = { STAGE_FLOW },
	.write = write_lines,
};
