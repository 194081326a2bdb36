/* Text from outside: names, which must not act on a terminal, and words as people type them. */
#pragma once

#include <stdarg.h>
#include <string.h>

#include "common/base.h"

/* The length of the valid UTF-8 character at `text`, or 0 if there is none. */
size_t utf8_length(const char *text);

/* The code point of the valid character at `text`, which is `length` bytes long. */
uint32_t utf8_code(const char *text, size_t length);

/* That length, or 0 for a control character, a line separator or one that reorders text. */
size_t printable_length(const char *text);

/* Writes `text` with control characters and invalid bytes as \xNN. Returns the columns used. */
size_t print_safely(FILE *out, const char *text);

/* The same, but line breaks stay: for messages of several lines. */
void print_lines_safely(FILE *out, const char *text);

/* Blanks are white space, and the no-break space that text copied from a web page has. */
const char *skip_blanks(const char *text);

/* Cuts the blanks from both ends, and returns the new start. */
char *trim_blanks(char *text);

/* Whether it is the `length` bytes at `word`, but for case, blanks around it, and _ for -. */
bool is_typed_as(const char *text, const char *word, size_t length);

static inline bool is_typed_word(const char *text, const char *word)
{
	return is_typed_as(text, word, strlen(word));
}

/* Like asprintf. NULL when memory is short. */
MUST_CHECK char *text_format(const char *format, ...) PRINTF_LIKE(1, 2);

/* The same, of the calling function's own `format` and the arguments after it. */
#define TEXT_OF_ARGUMENTS(format)                                                                  \
	({                                                                                         \
		va_list arguments_;                                                                \
		char *text_;                                                                       \
		va_start(arguments_, format);                                                      \
		if (vasprintf(&text_, format, arguments_) < 0)                                     \
			text_ = NULL;                                                              \
		va_end(arguments_);                                                                \
		text_;                                                                             \
	})

/*
 * Like vasprintf, but only `format` can break the line, so that a name cannot forge one. In an
 * argument a line break becomes \x0a, or "; " if an indented hint follows it.
 */
MUST_CHECK char *message_format(const char *format, va_list arguments) PRINTF_LIKE(1, 0);

#define MESSAGE_OF_ARGUMENTS(format)                                                               \
	({                                                                                         \
		va_list arguments_;                                                                \
		va_start(arguments_, format);                                                      \
		char *text_ = message_format(format, arguments_);                                  \
		va_end(arguments_);                                                                \
		text_;                                                                             \
	})
