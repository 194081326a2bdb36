/* Reads a configuration file with inih, forgiving what editors and typists do to one. */
#include "capture/config/config.h"

#include <ctype.h>

#include "common/file.h"
#include "common/ini.h"

#define LARGEST_FILE MIB
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define COMMENT_SIGNS "#;"
#define QUOTES "\"'"
#define NO_BREAK_SPACE "\xc2\xa0"

static const char *const sections[] = { "record", "daemon" };

struct parser {
	struct config *config;
	const char *next; /* line */
	int line;
	struct error *error; /* the first, which is at `line` */
};

/* inih's source of lines: it neither tells its handler their numbers, nor ends them at a CR. */
static char *next_line(char *buffer, int size, void *context)
{
	struct parser *parser = context;
	int length = (int)strcspn(parser->next, "\r\n");
	char after;

	if (parser->error || !*parser->next)
		return NULL;
	snprintf(buffer, size, "%.*s", length, parser->next);
	parser->line++;
	parser->next += length;
	parser->next += *parser->next == '\r';
	parser->next += *parser->next == '\n';
	/* inih would drop the rest of the line without a word. */
	if (sscanf(buffer + strspn(buffer, BYTE_ORDER_MARK), " [%*[^]]] %c", &after) == 1 &&
	    !strchr(COMMENT_SIGNS, after))
		parser->error = error_usage("a section's name must stand alone on its line");
	return parser->error ? NULL : buffer;
}

static struct error *find_section(const char *text, const char *key, const char **section)
{
	char name[16], more;
	bool is_word = sscanf(text, "%15s %c", name, &more) == 1;

	for (size_t i = 0; is_word && i < COUNT_OF(sections); i++) {
		if (strcasecmp(name, sections[i]) == 0) {
			*section = sections[i];
			return NULL;
		}
	}
	if (!text[0])
		return error_usage("'%s' is in no section; put a line [record] above it", key);
	return error_usage("'%s' is in [%s], but the sections are [record] and [daemon]", key,
			   text);
}

/* "--Buffer_Size" is "buffer-size". */
static char *spell_key(const char *text)
{
	char *key = strdup(text + strspn(text, "-"));

	for (char *letter = key; letter && *letter; letter++)
		*letter = *letter == '_' ? '-' : (char)tolower((unsigned char)*letter);
	return key;
}

/* inih knows no quotes, so it leaves comments to us. `text` points into the line, after its key. */
static size_t length_before_comment(const char *text)
{
	const char *end = *text && strchr(QUOTES, *text) ? strchr(text + 1, *text) ?: text : text;

	while (*end && !(strchr(COMMENT_SIGNS, *end) && isblank((unsigned char)end[-1])))
		end++;
	while (end > text && isblank((unsigned char)end[-1]))
		end--;
	return end - text;
}

static struct error *unquote(const char *key, const char *text, char **value)
{
	size_t length = length_before_comment(text);

	if (length && strchr(QUOTES, text[0])) {
		if (length < 2 || text[length - 1] != text[0])
			return error_usage("%s: the closing quote is missing", key);
		text++;
		length -= 2;
	}
	if (!length)
		return error_usage("%s has no value; give one, or remove the line", key);
	TRY_ALLOC(*value = strndup(text, length));
	return NULL;
}

static struct error *add_entry(struct parser *parser, const char *section, const char *key,
			       const char *value)
{
	struct config *config = parser->config;

	TRY_ALLOC(array_extend(&config->entries, config->entries.count + 1));
	struct config_entry *entry = array_last(&config->entries);

	entry->line = parser->line;
	TRY(find_section(section, key, &entry->section));
	TRY_ALLOC(entry->key = spell_key(key));
	TRY(unquote(entry->key, value, &entry->value));
	for (const struct config_entry *other = config->entries.items; other < entry; other++)
		if (other->section == entry->section && strcmp(other->key, entry->key) == 0)
			entry->earlier_line = other->line;
	return NULL;
}

static int on_entry(void *context, const char *section, const char *key, const char *value)
{
	struct parser *parser = context;

	parser->error = add_entry(parser, section, key, value);
	return !parser->error;
}

/* Text copied from a web page has them. */
static void replace_no_break_spaces(char *text)
{
	char *to = text;

	for (const char *from = text; *from;) {
		bool is_space = strncmp(from, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) == 0;

		*to++ = is_space ? ' ' : *from;
		from += is_space ? strlen(NO_BREAK_SPACE) : 1;
	}
	*to = '\0';
}

struct error *config_read(const char *path, struct config *config)
{
	AUTO_FREE char *text = NULL;
	size_t size;

	TRY_ALLOC(config->path = strdup(path));
	TRY(file_read_all(path, LARGEST_FILE, &text, &size));
	if (strlen(text) != size)
		return error_usage("%s is UTF-16, or no text at all; save it as UTF-8", path);
	replace_no_break_spaces(text);
	struct parser parser = { .config = config, .next = text };

	int bad_line = ini_parse_lines(next_line, &parser, size, on_entry, &parser);

	if (parser.error && (bad_line <= 0 || bad_line == parser.line))
		return error_context(parser.error, "%s:%d", path, parser.line);
	error_free(parser.error);
	TRY_ALLOC(bad_line >= 0);
	if (bad_line)
		return error_hint(
			error_usage("%s:%d: this is neither 'key = value' nor '[section]'", path,
				    bad_line),
			"a switch is written 'kernel = yes', and a comment starts with #");
	return NULL;
}

struct error *config_visit(const struct config *config, const char *section, config_visitor *visit,
			   void *context)
{
	array_for_each (entry, &config->entries) {
		struct error *error =
			strcmp(entry->section, section) ? NULL : visit(entry, context);

		if (error)
			return error_context(error, "%s:%d", config->path, entry->line);
	}
	return NULL;
}

void config_free(struct config *config)
{
	array_for_each (entry, &config->entries) {
		free(entry->key);
		free(entry->value);
	}
	array_free(&config->entries);
	free(TAKE(config->path));
}
