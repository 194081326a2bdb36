/* The JSON writer. One thread writes to a stream, so stdio's locks are skipped. */
#include "common/json.h"

#include <math.h>

#include "common/text.h"

static void put_string(FILE *out, const char *text)
{
	putc_unlocked('"', out);
	while (*text) {
		const char *start = text;

		for (size_t length; *text != '"' && *text != '\\' && *text != '<' &&
				    (length = printable_length(text));)
			text += length;
		fwrite_unlocked(start, 1, text - start, out);
		if (!*text)
			break;
		size_t length = utf8_length(text);

		/* All that is left has a code of 16 bits. */
		if (*text == '"' || *text == '\\')
			fprintf(out, "\\%c", *text);
		else
			fprintf(out, "\\u%04x", length ? utf8_code(text, length) : 0xfffd);
		text += MAX(length, 1);
	}
	putc_unlocked('"', out);
}

static void put_digits(FILE *out, uint64_t value, unsigned base)
{
	char digits[20], *end = digits + sizeof digits, *at = end;

	do
		*--at = "0123456789abcdef"[value % base];
	while (value /= base);
	fwrite_unlocked(at, 1, end - at, out);
}

static FILE *begin_value(struct json *json, const char *key)
{
	if (json->needs_comma)
		putc_unlocked(',', json->out);
	json->needs_comma = true;
	if (key) {
		put_string(json->out, key);
		putc_unlocked(':', json->out);
	}
	return json->out;
}

static void begin(struct json *json, const char *key, char bracket)
{
	putc_unlocked(bracket, begin_value(json, key));
	json->depth++;
	json->needs_comma = false;
}

static void end(struct json *json, char bracket)
{
	putc_unlocked(bracket, json->out);
	json->needs_comma = --json->depth > 0;
	if (!json->depth)
		putc_unlocked('\n', json->out);
}

void json_begin_object(struct json *json, const char *key)
{
	begin(json, key, '{');
}

void json_end_object(struct json *json)
{
	end(json, '}');
}

void json_begin_array(struct json *json, const char *key)
{
	begin(json, key, '[');
}

void json_end_array(struct json *json)
{
	end(json, ']');
}

void json_null(struct json *json, const char *key)
{
	fputs_unlocked("null", begin_value(json, key));
}

void json_string(struct json *json, const char *key, const char *value)
{
	if (value)
		put_string(begin_value(json, key), value);
	else
		json_null(json, key);
}

void json_bool(struct json *json, const char *key, bool value)
{
	fputs_unlocked(value ? "true" : "false", begin_value(json, key));
}

void json_int(struct json *json, const char *key, int64_t value)
{
	FILE *out = begin_value(json, key);

	if (value < 0)
		putc_unlocked('-', out);
	put_digits(out, value < 0 ? -(uint64_t)value : (uint64_t)value, 10);
}

void json_uint(struct json *json, const char *key, uint64_t value)
{
	put_digits(begin_value(json, key), value, 10);
}

void json_double(struct json *json, const char *key, double value)
{
	if (isfinite(value))
		fprintf(begin_value(json, key), "%.15g", value);
	else
		json_null(json, key);
}

void json_address(struct json *json, const char *key, uint64_t address)
{
	FILE *out = begin_value(json, key);

	fputs_unlocked("\"0x", out);
	put_digits(out, address, 16);
	putc_unlocked('"', out);
}

void json_id(struct json *json, const char *key, int id)
{
	if (id == UNKNOWN_ID)
		json_null(json, key);
	else
		json_int(json, key, id);
}

void json_time(struct json *json, const char *key, uint64_t ns)
{
	if (ns == UNKNOWN_TIME)
		json_null(json, key);
	else
		json_uint(json, key, ns);
}
