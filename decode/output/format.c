/* Words numbers, names and stacks. */
#include "decode/output/format.h"

#include <ctype.h>

#include "common/text.h"
#include "decode/flow/item.h"

#define MAX_GROWTH 1000 /* percent: more reads better as a factor */
#define ELLIPSIS "..."
#define COLUMNS_PER_LEVEL 2
#define ESCAPE_COLUMNS 4 /* \xNN */

struct unit_text format_percent(uint64_t part, uint64_t whole)
{
	struct unit_text percent;

	snprintf(percent.text, sizeof percent.text, "%.1f%%", whole ? 100.0 * part / whole : 0);
	return percent;
}

struct unit_text format_growth(uint64_t before, uint64_t after)
{
	double percent = before ? 100 * ((double)after - (double)before) / (double)before : 0;
	struct unit_text growth = { "" };

	if (before != after && (!before || !after))
		snprintf(growth.text, sizeof growth.text, before ? "gone" : "new");
	else if (percent >= MAX_GROWTH)
		snprintf(growth.text, sizeof growth.text, "x%.0f", (double)after / (double)before);
	else if (before != after)
		snprintf(growth.text, sizeof growth.text, "%+.*f%%",
			 percent > -10 && percent < 10 ? 2 : 1, MAX(percent, -99.9));
	return growth;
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

size_t print_thread(FILE *out, const struct thread *thread)
{
	size_t used = print_safely(out, thread->name ? thread->name : "thread");

	return thread->tid == UNKNOWN_ID ? used : used + fprintf(out, "[%d]", thread->tid);
}

void print_shell_word(FILE *out, const char *word)
{
	bool is_plain = *word, is_printable = true;

	for (const char *at = word; *at; at += MAX(printable_length(at), 1)) {
		is_plain &= isalnum((unsigned char)*at) || strchr("_-+./:@,", *at);
		is_printable &= printable_length(at) > 0;
	}
	fputs(is_plain ? "" : is_printable ? "'" : "$'", out);
	for (size_t length; *word; word += MAX(length, 1)) {
		length = printable_length(word);
		if (!is_printable && (!length || strchr("'\\", *word)))
			fprintf(out, "\\x%02x", (unsigned char)*word);
		else if (*word == '\'')
			fputs("'\\''", out);
		else
			fwrite(word, 1, length, out);
	}
	fputs(is_plain ? "" : "'", out);
}

bool image_is_library(const struct image *image)
{
	return strstr(base_name(image->name), ".so") || image->name[0] == '[';
}

void pad_to(FILE *out, size_t used, size_t width)
{
	for (; used < width; used++)
		putc_unlocked(' ', out);
}

void json_count_if(struct json *json, const char *key, bool is_known, uint64_t count)
{
	if (is_known)
		json_uint(json, key, count);
	else
		json_null(json, key);
}

void json_known_address(struct json *json, const char *key, uint64_t address)
{
	if (address == UNKNOWN_ADDRESS)
		json_null(json, key);
	else
		json_address(json, key, address);
}

void json_function(struct json *json, const char *key, const struct function *function)
{
	json_string(json, key, function->name);
	json_string(json, "file", function->image ? function->image->name : NULL);
	json_known_address(json, "address",
			   function->kind == FUNCTION_NAMED ? function->address : UNKNOWN_ADDRESS);
}

struct error *json_stack(struct json *json, const char *key, const struct call_tree *tree,
			 uint32_t stack)
{
	struct stack_path path = { 0 };

	if (stack == NO_STACK) {
		json_null(json, key);
		return NULL;
	}
	TRY(call_tree_path(tree, stack, &path));
	json_begin_array(json, key);
	for (size_t i = 1; i < path.count; i++)
		json_string(json, NULL, path.items[i]->name);
	json_end_array(json);
	array_free(&path);
	return NULL;
}

size_t print_indent(FILE *out, uint32_t depth, uint32_t levels)
{
	size_t used = depth < levels ? 0 : fprintf(out, "+%u ", depth - depth % levels);

	pad_to(out, 0, depth % levels * COLUMNS_PER_LEVEL);
	return used + depth % levels * COLUMNS_PER_LEVEL;
}
