/* UTF-8 checks, escaping for terminals, and blanks. */
#include "common/text.h"

#include <ctype.h>

#define NO_BREAK_SPACE "\xc2\xa0"
#define HINT_START "\n  "

uint32_t utf8_code(const char *text, size_t length)
{
	uint32_t code = (uint8_t)text[0] & (length == 1 ? 0x7f : 0x7f >> length);

	for (size_t i = 1; i < length; i++)
		code = code << 6 | (text[i] & 0x3f);
	return code;
}

size_t utf8_length(const char *text)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;

	if (bytes[0] < 0x80)
		return bytes[0] != 0;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;
	size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);

	for (size_t i = 1; i < length; i++)
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
	uint32_t code = utf8_code(text, length);
	bool surrogate = code >= 0xd800 && code < 0xe000;

	return code < least[length] || code > 0x10ffff || surrogate ? 0 : length;
}

/* Unicode's Bidi_Control characters, with the line and paragraph separators U+2028 and U+2029. */
static bool rearranges_text(uint32_t code)
{
	return code == 0x61c || code == 0x200e || code == 0x200f ||
	       (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

size_t printable_length(const char *text)
{
	if (likely((uint8_t)*text < 0x80))
		return *text >= 0x20 && *text != 0x7f;
	size_t length = utf8_length(text);
	uint32_t code = length ? utf8_code(text, length) : 0;

	return code < 0xa0 || rearranges_text(code) ? 0 : length;
}

static size_t print_escaped(FILE *out, const char *text, bool keep_lines)
{
	size_t columns = 0;

	while (*text) {
		const char *start = text;

		for (size_t length; (length = printable_length(text)); text += length)
			columns++;
		fwrite(start, 1, text - start, out);
		if (*text == '\n' && keep_lines)
			fputc(*text++, out);
		else if (*text)
			columns += fprintf(out, "\\x%02x", (uint8_t)*text++);
	}
	return columns;
}

size_t print_safely(FILE *out, const char *text)
{
	return print_escaped(out, text, false);
}

void print_lines_safely(FILE *out, const char *text)
{
	print_escaped(out, text, true);
}

char *text_format(const char *format, ...)
{
	return TEXT_OF_ARGUMENTS(format);
}

char *message_format(const char *format, va_list arguments)
{
	/* Its twin is the same text with the format's own line breaks blanked, to tell them by. */
	AUTO_FREE char *flat_format = strdup(format), *text = NULL, *twin = NULL;
	va_list again;

	for (char *at = flat_format; at && (at = strchr(at, '\n'));)
		*at = ' ';
	va_copy(again, arguments);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	if (!flat_format || vasprintf(&twin, flat_format, again) < 0)
		twin = NULL;
	va_end(again);

	char *message = text && twin ? malloc(strlen("\\x0a") * strlen(text) + 1) : NULL;
	char *to = message;

	for (size_t i = 0; message; i++) {
		if (twin[i] != '\n') {
			if (!(*to++ = text[i]))
				break;
		} else if (strncmp(twin + i, HINT_START, strlen(HINT_START)) == 0) {
			*to++ = ';';
			i++;
		} else {
			to = stpcpy(to, "\\x0a");
		}
	}
	return message;
}

const char *skip_blanks(const char *text)
{
	for (;;) {
		if (isspace((unsigned char)*text))
			text++;
		else if (strncmp(text, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) == 0)
			text += strlen(NO_BREAK_SPACE);
		else
			return text;
	}
}

char *trim_blanks(char *text)
{
	char *start = text + (skip_blanks(text) - text), *end = start;

	while (*skip_blanks(end))
		end += skip_blanks(end) - end + 1;
	*end = '\0';
	return start;
}

static int fold(char letter)
{
	return letter == '_' ? '-' : tolower((unsigned char)letter);
}

bool is_typed_as(const char *text, const char *word, size_t length)
{
	text = skip_blanks(text);
	for (size_t i = 0; i < length; i++)
		if (fold(text[i]) != fold(word[i]))
			return false;
	return !*skip_blanks(text + length);
}
