/* Numbers, names, functions and stacks, as every output shows them. */
#pragma once

#include "common/json.h"
#include "common/units.h"
#include "decode/stack/tree.h"

#define PERCENT_WIDTH 6
#define DURATION_WIDTH 8

/* "12.5%" */
struct unit_text format_percent(uint64_t part, uint64_t whole);

/* "+12.5%", "new" or "gone". */
struct unit_text format_growth(uint64_t before, uint64_t after);

/* The columns of the widest count, or of the heading if that has more. */
int count_width(uint64_t most, const char *heading);

const char *base_name(const char *path);

/* The columns that print_safely() would use. */
size_t text_columns(const char *text);

/* Writes at most `room` columns, with "..." for what is cut from the middle. Returns how many. */
size_t print_cut(FILE *out, const char *text, size_t room);

/* "work[812]" */
size_t print_thread(FILE *out, const struct thread *thread);

/* Writes `word` so that a shell reads it back as it is, and no terminal acts on it. */
void print_shell_word(FILE *out, const char *word);

/* Whether its name is that of a shared library, or of code that the kernel provides. */
bool image_is_library(const struct image *image);

/* Writes spaces from column `used` up to `width`. */
void pad_to(FILE *out, size_t used, size_t width);

/* These write null for what is not known. */
void json_count_if(struct json *json, const char *key, bool is_known, uint64_t count);
void json_known_address(struct json *json, const char *key, uint64_t address);

/* The members `key` (its name), "file" and "address". */
void json_function(struct json *json, const char *key, const struct function *function);

/* The names of the frames, outermost first; null for NO_STACK. */
MUST_CHECK struct error *json_stack(struct json *json, const char *key,
				    const struct call_tree *tree, uint32_t stack);

/* Indents to `depth`. After `levels` it starts again, and says the depth. Returns the columns. */
size_t print_indent(FILE *out, uint32_t depth, uint32_t levels);
