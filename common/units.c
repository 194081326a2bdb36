/* Parsing and printing quantities, in integers so that nanoseconds stay exact. */
#include "common/units.h"

#include <ctype.h>
#include <inttypes.h>

#include "common/text.h"

#define MOST_DIGITS 24 /* more could overflow once scaled */
#define GROUP_DIGITS 3
#define DIGITS "0123456789"

struct unit {
	const char *name; /* for parsing, all its spellings, with a space between them */
	uint64_t scale;
};

struct fraction {
	unsigned __int128 numerator, denominator;
};

static bool is_digit(char letter, unsigned base)
{
	return base == 16 ? isxdigit((unsigned char)letter) : isdigit((unsigned char)letter);
}

/* Appends them to `*value`, which stops growing when it is too large. Returns how many. */
static int read_digits(const char **at, unsigned base, unsigned __int128 *value)
{
	int count = 0;

	for (; is_digit(**at, base); count++) {
		int digit = tolower((unsigned char)*(*at)++);

		if (!(*value >> 96))
			*value = *value * base + (isdigit(digit) ? digit - '0' : digit - 'a' + 10);
		*at += **at == '_' && is_digit((*at)[1], base);
	}
	return count;
}

static unsigned read_base(const char **at)
{
	bool is_hexadecimal = strncasecmp(*at, "0x", 2) == 0;

	*at += is_hexadecimal ? 2 : 0;
	return is_hexadecimal ? 16 : 10;
}

static struct error *too_large(const char *text, uint64_t most)
{
	return error_usage("%s is too large: the most is %" PRIu64, text, most);
}

struct error *parse_number(const char *text, uint64_t most, uint64_t *number)
{
	const char *at = skip_blanks(text);
	unsigned base = read_base(&at);
	unsigned __int128 value = 0;
	bool is_number = read_digits(&at, base, &value) && !*skip_blanks(at);

	*number = MIN(value, UINT64_MAX);
	if (!is_number)
		return error_usage("'%s' is not a number", text);
	return value > most ? too_large(text, most) : NULL;
}

static bool is_group(const char *at)
{
	return *at == ',' && strspn(at + 1, DIGITS) == GROUP_DIGITS;
}

/* A comma is a decimal point, unless three digits follow it. Only a `whole` number has groups. */
static bool read_fraction(const char **at, bool whole, struct fraction *number)
{
	unsigned base = read_base(at);

	*number = (struct fraction){ 0, 1 };
	int count = read_digits(at, base, &number->numerator), places = 0;

	if (base == 16)
		return count && count <= 16;
	bool grouped = whole && number->numerator && count <= GROUP_DIGITS && is_group(*at);

	for (; grouped && is_group(*at); count += read_digits(at, 10, &number->numerator))
		++*at;
	if (grouped) /* with a unit, 1,500 could well be one and a half */
		return count <= MOST_DIGITS && !*skip_blanks(*at);
	if (**at == '.' || (**at == ',' && count && is_digit((*at)[1], 10) && !is_group(*at))) {
		++*at;
		count += places = read_digits(at, 10, &number->numerator);
	}
	long exponent = 0;

	if (tolower((unsigned char)**at) == 'e') {
		char *end;

		exponent = strtol(*at + 1, &end, 10);
		*at = end == *at + 1 ? *at : end;
	}
	if (!count || exponent < -MOST_DIGITS || exponent > MOST_DIGITS ||
	    count + labs(exponent) > MOST_DIGITS)
		return false;
	for (exponent -= places; exponent; exponent += exponent < 0 ? 1 : -1)
		*(exponent < 0 ? &number->denominator : &number->numerator) *= 10;
	return true;
}

/* The first of `units` needs no name. NULL for a name that none has. */
static const struct unit *read_unit(const char **at, const struct unit *units)
{
	const char *name = *at = skip_blanks(*at);

	while (**at && !isdigit((unsigned char)**at) && skip_blanks(*at) == *at)
		++*at;
	size_t length = *at - name;

	for (const struct unit *unit = units; length && unit->name; unit++) {
		for (const char *known = unit->name; *known; known += strspn(known, " ")) {
			if (strcspn(known, " ") == length && !strncasecmp(known, name, length))
				return unit;
			known += strcspn(known, " ");
		}
	}
	return length ? NULL : units;
}

/* A number and its unit. With `in_parts`, smaller units may follow, as in 1m30s. */
static bool parse_scaled(const char *text, const struct unit *units, bool in_parts,
			 uint64_t *result)
{
	unsigned __int128 sum = 0;
	uint64_t larger = UINT64_MAX;

	for (const char *at = skip_blanks(text);; at = skip_blanks(at)) {
		struct fraction number;

		if (!read_fraction(&at, !in_parts, &number))
			return false;
		const char *name = skip_blanks(at);
		const struct unit *unit = read_unit(&at, units);
		bool is_named = at != name, is_last = !*skip_blanks(at);

		if (!unit || unit->scale >= larger || (!is_last && !in_parts) ||
		    (!is_named && (!is_last || larger != UINT64_MAX)))
			return false;
		larger = unit->scale;
		sum += number.numerator * unit->scale / number.denominator;
		*result = sum;
		if (is_last)
			return sum < UINT64_MAX;
	}
}

static struct error *refuse(const char *text, const char *what, const char *examples)
{
	struct error *error = error_usage("'%s' is not %s, such as %s", text, what, examples);

	if (!strchr(text, ','))
		return error;
	return error_hint(error, "its comma could mean two things: write 1500 or 1.5, not 1,500");
}

struct error *parse_count(const char *text, uint64_t most, uint64_t *count)
{
	static const struct unit units[] = {
		{ "", 1 }, { "k", 1000 }, { "M", 1000000 }, { "G", 1000000000 }, { NULL, 0 },
	};
	struct error *error = parse_number(text, most, count);
	bool has_scale = strpbrk(text, "kKmMgGeE"), has_groups = is_group(strchrnul(text, ','));

	if (!error || (!has_scale && !has_groups))
		return error;
	error_free(error);
	if (!parse_scaled(text, units, false, count))
		return refuse(text, "a number", "5000 or 5k");
	return *count > most ? too_large(text, most) : NULL;
}

struct error *parse_size(const char *text, uint64_t *bytes)
{
	static const struct unit units[] = {
		{ "B byte bytes", 1 },
		{ "K KB Ki KiB kbyte kbytes kilobyte kilobytes", KIB },
		{ "M MB Mi MiB mbyte mbytes megabyte megabytes", MIB },
		{ "G GB Gi GiB gbyte gbytes gigabyte gigabytes", GIB },
		{ "T TB Ti TiB", 1024 * GIB },
		{ NULL, 0 },
	};

	if (!parse_scaled(text, units, false, bytes))
		return refuse(text, "a size", "4096, 64K or 16M");
	return NULL;
}

struct error *parse_duration(const char *text, uint64_t *ns)
{
	static const struct unit units[] = {
		{ "s sec secs second seconds", NS_PER_SECOND },
		{ "ns nsec nsecs nanosecond nanoseconds", 1 },
		/* The micro sign, and the Greek letter. */
		{ "us usec usecs microsecond microseconds \u00b5s \u00b5sec \u03bcs \u03bcsec",
		  NS_PER_US },
		{ "ms msec msecs millisecond milliseconds", NS_PER_MS },
		{ "m min mins minute minutes", 60 * NS_PER_SECOND },
		{ "h hr hrs hour hours", 3600 * NS_PER_SECOND },
		{ "d day days", 24 * 3600 * NS_PER_SECOND },
		{ NULL, 0 },
	};

	if (!parse_scaled(text, units, true, ns))
		return refuse(text, "a time", "2, 1.5s, 20ms or 5us");
	return NULL;
}

struct unit_text format_count(uint64_t count)
{
	struct unit_text result = { "" };
	char digits[24];
	int length = snprintf(digits, sizeof digits, "%" PRIu64, count);

	for (int from = 0, to = 0; from < length; from++) {
		if (from && (length - from) % 3 == 0)
			result.text[to++] = ',';
		result.text[to++] = digits[from];
	}
	return result;
}

/* `units` go from the largest down to the one whose scale is 1. */
static struct unit_text format_scaled(uint64_t value, const struct unit *units)
{
	struct unit_text result;

	/* What would round up to a whole larger unit is shown in that one. */
	while (units->scale > 1 && value < units->scale - units[1].scale / 20)
		units++;
	snprintf(result.text, sizeof result.text, "%.*f %s", units->scale > 1,
		 (double)value / (double)units->scale, units->name);
	return result;
}

struct unit_text format_size(uint64_t bytes)
{
	static const struct unit units[] = {
		{ "GiB", GIB }, { "MiB", MIB }, { "KiB", KIB }, { "B", 1 }
	};

	return format_scaled(bytes, units);
}

struct unit_text format_duration(uint64_t ns)
{
	static const struct unit units[] = {
		{ "s", NS_PER_SECOND }, { "ms", NS_PER_MS }, { "us", NS_PER_US }, { "ns", 1 }
	};

	return format_scaled(ns, units);
}
