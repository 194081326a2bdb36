/* What the reports' tables share. */
#pragma once

#include "common/units.h"
#include "decode/output/report/report.h"

#define PERCENT_WIDTH 6
#define DURATION_WIDTH 8
#define STACK_SEPARATOR " > "

/* "12.5%" */
struct unit_text format_percent(uint64_t part, uint64_t whole);

/* The columns of the widest count, or of the heading if that has more. */
int count_width(uint64_t most, const char *heading);

const char *base_name(const char *path);

/* The columns that print_safely() would use. */
size_t text_columns(const char *text);

/* Writes at most `room` columns, with "..." for what is cut from the middle. Returns how many. */
size_t print_cut(FILE *out, const char *text, size_t room);

/* What is left of a line after `used` columns; always enough for a short name. */
size_t room_after(const struct report *report, size_t used);

/* How many of `count` rows to show. */
size_t rows_shown(const struct report *report, size_t count);

/* Says how many rows were left out, if any were. */
void print_left_out(const struct report *report, size_t count, const char *what);

/* "work[812]" */
size_t print_thread(FILE *out, const struct thread *thread);

/* Adds a name to a line of them, wrapped to `indent`. Returns the column after it. */
size_t print_wrapped(const struct report *report, const char *name, bool is_first, size_t column,
		     size_t indent);

/* Ends a line with the frames of `path` after the thread's name, from `indent` on. */
void print_stack(const struct report *report, const struct stack_path *path, size_t indent);
