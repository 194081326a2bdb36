/* Fits names and stacks to the width of a report. */
#include "decode/output/report/text.h"

#include "common/text.h"

#define ELLIPSIS "..."
#define LEAST_ROOM 20
#define ESCAPE_COLUMNS 4 /* \xNN */

struct unit_text format_percent(uint64_t part, uint64_t whole)
{
	struct unit_text percent;

	snprintf(percent.text, sizeof percent.text, "%.1f%%", whole ? 100.0 * part / whole : 0);
	return percent;
}

int count_width(uint64_t most, const char *heading)
{
	return MAX(strlen(format_count(most).text), strlen(heading));
}

const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash[1] ? slash + 1 : path;
}

/* Moves past one character, and returns its columns. */
static size_t take_character(const char **text)
{
	size_t length = printable_length(*text);

	*text += MAX(length, 1);
	return length ? 1 : ESCAPE_COLUMNS;
}

size_t text_columns(const char *text)
{
	size_t columns = 0;

	while (*text)
		columns += take_character(&text);
	return columns;
}

size_t print_cut(FILE *out, const char *text, size_t room)
{
	size_t left = text_columns(text), used = 0;

	if (left <= room)
		return print_safely(out, text);
	/* The start of a C++ name says more than its parameters. */
	while (*text && used + ESCAPE_COLUMNS + strlen(ELLIPSIS) < room * 4 / 5) {
		char character[8] = { 0 };
		const char *start = text;

		left -= take_character(&text);
		memcpy(character, start, text - start);
		used += print_safely(out, character);
	}
	used += print_safely(out, ELLIPSIS);
	while (*text && used + left > room)
		left -= take_character(&text);
	return used + print_safely(out, text);
}

size_t room_after(const struct report *report, size_t used)
{
	return report->width > used + LEAST_ROOM ? report->width - used : LEAST_ROOM;
}

size_t rows_shown(const struct report *report, size_t count)
{
	return report->limit ? MIN(report->limit, count) : count;
}

void print_left_out(const struct report *report, size_t count, const char *what)
{
	if (count)
		fprintf(report->out, "(%s more %s%s: --limit 0 shows all)\n",
			format_count(count).text, what, plural(count));
}

size_t print_thread(FILE *out, const struct thread *thread)
{
	size_t used = print_safely(out, thread->name ? thread->name : "thread");

	return thread->tid == UNKNOWN_ID ? used : used + fprintf(out, "[%d]", thread->tid);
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
