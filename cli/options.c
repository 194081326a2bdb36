/* Parses a command line against tables of options. */
#include "cli/options.h"

#include <limits.h>

#include "common/cpu_list.h"
#include "common/text.h"
#include "common/units.h"

struct found {
	const struct option_spec *spec;
	void *field;
};

/* By name, or by letter if `name` is NULL. */
static struct found find(const struct option_group *groups, void *settings, const char *name,
			 size_t length, char letter)
{
	for (const struct option_group *group = groups; group && group->options; group++)
		for (const struct option_spec *spec = group->options; spec->name; spec++)
			if (name ? strlen(spec->name) == length && !memcmp(spec->name, name, length)
				 : spec->letter == letter)
				return (struct found){ spec, (char *)settings + group->offset +
								     spec->offset };
	return (struct found){ 0 };
}

static struct error *parse_choice(const char *text, const char *words, int *index)
{
	*index = 0;
	for (const char *word = words; word && *word; ++*index) {
		size_t length = strcspn(word, "|");

		if (is_typed_as(text, word, length))
			return NULL;
		word += length + (word[length] == '|');
	}
	return error_usage("'%s' is not one of %s", text, words ?: "the choices");
}

/* Only a count may have commas: --pid 1,234 would mean two processes. */
static struct error *parse_integer(const struct option_spec *spec, const char *text, uint64_t most,
				   uint64_t *number)
{
	/* NOLINTNEXTLINE(*.NonNullParamChecker): a number has a name. */
	return (strcmp(spec->value, "N") == 0 ? parse_count : parse_number)(text, most, number);
}

static struct error *parse_value(struct found option, const char *text)
{
	uint64_t number;
	int index = 1;

	switch (option.spec->type) {
	case OPTION_FLAG:
		if (text)
			TRY(parse_choice(text, "no|yes|false|true|off|on|0|1|n|y|disabled|enabled",
					 &index));
		*(bool *)option.field = index % 2;
		return NULL;
	case OPTION_STRING:
		*(const char **)option.field = text;
		return NULL;
	case OPTION_STRINGS:
		TRY_ALLOC(array_push((struct string_list *)option.field, text));
		return NULL;
	case OPTION_INT:
		TRY(parse_integer(option.spec, text, INT_MAX, &number));
		*(int *)option.field = (int)number;
		return NULL;
	case OPTION_NUMBER:
		return parse_integer(option.spec, text, UINT64_MAX, option.field);
	case OPTION_SIZE:
		return parse_size(text, option.field);
	case OPTION_DURATION:
		return parse_duration(text, option.field);
	case OPTION_CPUS:
		TRY(cpu_list_parse(text, option.field));
		return cpu_list_count(option.field) ? NULL : error_usage("the list is empty");
	case OPTION_CHOICE:
		return parse_choice(text, option.spec->value, option.field);
	case OPTION_CUSTOM:
		break;
	}
	return option.spec->parse(text, option.field);
}

struct error *options_set(const struct option_group *groups, const char *name, const char *value,
			  void *settings)
{
	struct found option = find(groups, settings, name, strlen(name), 0);

	if (!option.spec)
		return error_usage("unknown setting '%s'", name);
	struct error *error = parse_value(option, value);

	return error ? error_context(error, "%s", name) : NULL;
}

/* Takes the option at `*next`, and its value. */
static struct error *take_option(const struct option_group *groups, void *settings, char ***next)
{
	const char *word = *(*next)++, *value = NULL;
	size_t length = 2;
	struct found option;

	if (word[1] == '-') {
		length = strcspn(word, "=");
		option = find(groups, settings, word + 2, length - 2, 0);
		value = word[length] ? word + length + 1 : NULL;
	} else {
		option = find(groups, settings, NULL, 0, word[1]);
		value = word[2] ? word + 2 : NULL;
	}
	if (!option.spec)
		return error_usage("unknown option '%.*s'", (int)length, word);
	if (value && !option.spec->value)
		return error_usage("--%s takes no value", option.spec->name);
	if (!value && option.spec->value) {
		if (!**next)
			return error_usage("--%s needs a value: %s", option.spec->name,
					   option.spec->value);
		value = *(*next)++;
	}
	struct error *error = parse_value(option, value);

	return error ? error_context(error, "--%s", option.spec->name) : NULL;
}

struct error *options_parse(const struct option_group *groups, bool operand_ends_options,
			    char **arguments, void *settings, bool *wants_help)
{
	char **operand = arguments;
	bool ended = false;

	for (char **next = arguments; *next;) {
		const char *word = *next;

		if (ended || word[0] != '-' || !word[1]) {
			*operand++ = *next++;
			ended |= operand_ends_options;
		} else if (strcmp(word, "--") == 0) {
			ended = true;
			next++;
		} else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
			*wants_help = true;
			break;
		} else {
			TRY(take_option(groups, settings, &next));
		}
	}
	*operand = NULL;
	return NULL;
}
