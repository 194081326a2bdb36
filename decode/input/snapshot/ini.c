/* Hands .ini text to inih, in any of the encodings and line endings that editors use. */
#include "decode/input/snapshot/ini.h"

#include <iconv.h>
#include <strings.h>

#include "common/file.h"
#include "common/ini.h"
#include "common/units.h"
#include "decode/input/limits.h"

#define UTF8_BOM "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define DOS_END_OF_FILE "\x1a"
#define BLANKS " \t\v\f" DOS_END_OF_FILE

/* inih ends a key at a colon too, as in "TRCIDR0(id:0x78)=1". This stands in for one meanwhile. */
#define COLON_MASK '\x1f'

struct parser {
	struct ini *ini;
	struct recording *recording;
	char *next; /* the text that inih has not had */
	int line;
	bool is_short_of_memory;
};

/* NULL for UTF-8 and other 8-bit text. These files start with a mark or an ASCII character. */
static const char *wide_encoding(const uint8_t *bytes, size_t size)
{
	if (size < 2)
		return NULL;
	if ((bytes[0] == 0xff && bytes[1] == 0xfe) || (bytes[0] && !bytes[1]))
		return "UTF-16LE";
	if ((bytes[0] == 0xfe && bytes[1] == 0xff) || (!bytes[0] && bytes[1]))
		return "UTF-16BE";
	return NULL;
}

static struct error *convert_to_utf8(const char *file, char **text, size_t size)
{
	const char *encoding = wide_encoding((const uint8_t *)*text, size);

	if (!encoding)
		return NULL;
	size_t room = 2 * size;
	AUTO_FREE char *wide = TAKE(*text);
	char *in = wide, *out = *text = calloc(room + 1, 1);

	TRY_ALLOC(out);
	iconv_t converter = iconv_open("UTF-8", encoding);

	if ((intptr_t)converter == -1)
		return error_errno("cannot read %s as %s", file, encoding);
	bool failed = iconv(converter, &in, &size, &out, &room) == (size_t)-1;

	iconv_close(converter);
	return failed ? error_new("%s is not a text file", file) : NULL;
}

static char *trim(char *text)
{
	text += strspn(text, BLANKS);
	char *end = text + strlen(text);

	while (end > text && strchr(BLANKS, end[-1]))
		end--;
	*end = '\0';
	return text;
}

static char *unquote(char *text)
{
	size_t length = strlen(text);

	if (length < 2 || !strchr("\"'", *text) || strchr(text + 1, *text) != text + length - 1)
		return text;
	text[length - 1] = '\0';
	return text + 1;
}

/* A comment starts a line or follows a blank, so that a file's name may hold these signs. */
static void cut_comment(char *line)
{
	bool quoted = false;

	for (char *at = line; *at; at++) {
		quoted ^= *at == '"';
		if (!quoted && (*at == ';' || *at == '#' || strncmp(at, "//", 2) == 0) &&
		    (at == line || strchr(BLANKS, at[-1]))) {
			*at = '\0';
			return;
		}
	}
}

static void replace_all(char *text, char from, char to)
{
	while ((text = strchr(text, from)))
		*text++ = to;
}

static const char *keep(struct parser *parser, char *text)
{
	replace_all(text, COLON_MASK, ':');
	const char *kept = storage_string(parser->recording->storage, text, SIZE_MAX);

	parser->is_short_of_memory |= !kept;
	return kept;
}

/* Sections are noted here: inih cuts their names at 49 bytes, and runs two of one name together. */
static void note_section(struct parser *parser, char *line)
{
	char *close = strchr(line, ']');

	if (*line != '[' || !close)
		return;
	*close = '\0';
	struct ini_section section = { keep(parser, trim(line + 1)), parser->ini->file, { 0 } };

	parser->is_short_of_memory |= !array_push(&parser->ini->sections, section);
}

static char *next_line(char *buffer, int size, void *context)
{
	struct parser *parser = context;
	char *line = parser->next, *end = line + strcspn(line, "\r\n");

	if (!*line || parser->is_short_of_memory || ++parser->line > MAX_INI_LINES)
		return NULL;
	parser->next = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
	*end = '\0';
	for (char *at = line; (at = strstr(at, NO_BREAK_SPACE));)
		memset(at, ' ', strlen(NO_BREAK_SPACE));
	cut_comment(line);
	line = trim(line);
	replace_all(line, ':', COLON_MASK);
	snprintf(buffer, size, "%s", line);
	note_section(parser, line);
	return buffer;
}

static int take_entry(void *context, const char *section, const char *key, const char *value)
{
	struct parser *parser = context;
	AUTO_FREE char *key_copy = strdup(key);
	AUTO_FREE char *value_copy = strdup(value);

	(void)section;
	if (!parser->ini->sections.count)
		return false;
	parser->is_short_of_memory |=
		!key_copy || !value_copy ||
		!array_push(&array_last(&parser->ini->sections)->entries,
			    (struct ini_entry){ keep(parser, unquote(key_copy)),
						keep(parser, unquote(value_copy)), parser->line });
	return true;
}

/* By its size and not to its end, which some files in /proc never reach. */
static struct error *load_text(const char *path, uint64_t *budget, char **text)
{
	AUTO_STORAGE struct recording_storage *brief = storage_new();
	struct input_file file;

	TRY_ALLOC(brief);
	TRY(storage_open(brief, path, &file));
	if (file.size > *budget)
		return error_certain(
			error_new("%s makes the snapshot's .ini files larger than the limit of %s",
				  path, format_size(MAX_INI_BYTES).text));
	*budget -= file.size;
	TRY_ALLOC(*text = calloc(file.size + 1, 1));
	TRY(file_read_at(file.fd, file.name, 0, *text, file.size));
	return convert_to_utf8(path, text, file.size);
}

struct error *ini_read(const char *path, uint64_t *budget, struct recording *recording,
		       struct ini *ini)
{
	AUTO_FREE char *text = NULL;
	int bad_line;

	TRY_ALLOC(ini->file = storage_string(recording->storage, path, SIZE_MAX));
	TRY(load_text(path, budget, &text));
	struct parser parser = { ini, recording, .next = text };
	size_t size = strlen(text);

	if (strncmp(text, UTF8_BOM, strlen(UTF8_BOM)) == 0)
		parser.next += strlen(UTF8_BOM);
	while ((bad_line = ini_parse_lines(next_line, &parser, size, take_entry, &parser)) > 0)
		TRY(notes_add(&recording->notes,
			      "%s:%d: skipped a line that is no KEY=VALUE in a [section]", path,
			      parser.line));
	TRY_ALLOC(bad_line == 0 && !parser.is_short_of_memory);
	if (parser.line > MAX_INI_LINES)
		return error_new("%s has more lines than the limit of %d", path, MAX_INI_LINES);
	return NULL;
}

void ini_free(struct ini *ini)
{
	array_for_each (section, &ini->sections)
		array_free(&section->entries);
	array_free(&ini->sections);
}

const struct ini_section *ini_section(const struct ini *ini, const char *name)
{
	static const struct ini_section empty;

	array_for_each (section, &ini->sections)
		if (strcasecmp(section->name, name) == 0)
			return section;
	return &empty;
}

const struct ini_entry *ini_entry(const struct ini_section *section, const char *key)
{
	const struct ini_entry *found = NULL;

	array_for_each (entry, &section->entries)
		if (strcasecmp(entry->key, key) == 0 && *entry->value)
			found = entry;
	return found;
}

const char *ini_value(const struct ini_section *section, const char *key)
{
	const struct ini_entry *entry = ini_entry(section, key);

	return entry ? entry->value : NULL;
}

struct error *ini_number(const struct ini_section *section, const struct ini_entry *entry,
			 uint64_t *number)
{
	char digits[sizeof "0x" + 32];
	size_t length = 0;

	/* Debuggers group digits, and a comment may follow with no blank before it. */
	for (const char *at = entry->value; *at && !strchr(";#", *at) && length < sizeof digits;
	     at++)
		if (*at != '_')
			digits[length++] = (char)(*at == 'X' ? 'x' : *at);
	bool fits = length < sizeof digits;

	digits[fits ? length : 0] = '\0';
	/* Other tools take "010" as octal, and its writer probably meant hexadecimal. */
	bool is_ambiguous =
		digits[0] == '0' && digits[1] != 'x' && strlen(digits + strspn(digits, "0")) > 1;
	struct error *error = parse_number(digits, UINT64_MAX, number);

	if (!error && !is_ambiguous)
		return NULL;
	error_free(error);
	return error_hint(error_new("%s:%d: the value of %s, '%s', is not a clear number",
				    section->file, entry->line, entry->key, entry->value),
			  "write it in hexadecimal after 0x, or in decimal with no leading 0");
}

bool ini_next_item(const char **list, char *item, size_t size)
{
	*list += strspn(*list, "," BLANKS);
	size_t length = strcspn(*list, ",");

	if (!length)
		return false;
	snprintf(item, size, "%.*s", (int)MIN(length, size), *list);
	const char *bare = unquote(trim(item));

	memmove(item, bare, strlen(bare) + 1);
	*list += length;
	return true;
}
