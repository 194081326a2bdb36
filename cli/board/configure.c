/* Merges a configuration file into a command's settings, below the command line. */
#include "cli/board/configure.h"

#include "common/text.h"

#define CONFIG_OPTION "config"

/* What the command line has, learnt by parsing it with a twin of the options that only takes notes.
 */
struct survey {
	ARRAY(struct option_spec) twins;
	ARRAY(const char *) given; /* by twin: the last value, "" for a flag, or NULL */
};

static void survey_free(struct survey *survey)
{
	array_free(&survey->twins);
	array_free(&survey->given);
}

char **command_line_of(const struct command *command, char *const *arguments)
{
	size_t count = 0;

	while (arguments[count])
		count++;

	char **copy = calloc(count + 2, sizeof *copy);

	if (copy) {
		copy[0] = (char *)command->name;
		memcpy(copy + 1, arguments, count * sizeof *copy);
	}
	return copy;
}

static struct error *take_note(const char *text, void *field)
{
	*(const char **)field = text ? text : "";
	return NULL;
}

static struct error *make_twins(const struct command *command, struct survey *survey)
{
	for (const struct option_group *group = command->options; group->options; group++) {
		for (const struct option_spec *spec = group->options; spec->name; spec++) {
			struct option_spec twin = *spec;

			twin.type = OPTION_CUSTOM;
			twin.parse = take_note;
			twin.offset = survey->twins.count * sizeof *survey->given.items;
			TRY_ALLOC(array_push(&survey->twins, twin));
		}
	}
	TRY_ALLOC(array_push(&survey->twins, (struct option_spec){ 0 }));
	TRY_ALLOC(array_extend(&survey->given, survey->twins.count));
	return NULL;
}

static struct error *take_survey(const struct command *command, char *const *arguments,
				 struct survey *survey)
{
	AUTO_FREE char **copy = command_line_of(command, arguments);
	bool wants_help;

	TRY_ALLOC(copy);
	TRY(make_twins(command, survey));
	const struct option_group groups[] = { { .options = survey->twins.items }, { 0 } };

	/* The real parse meets any mistake again, and reports it. */
	error_free(options_parse(groups, command->operand_ends_options, copy + 1,
				 survey->given.items, &wants_help));
	return NULL;
}

static const char *given(const struct survey *survey, const char *name)
{
	for (size_t i = 0; i + 1 < survey->twins.count; i++)
		if (strcmp(survey->twins.items[i].name, name) == 0)
			return survey->given.items[i];
	return NULL;
}

static const struct option_spec *find_option(const struct command *command, const char *name)
{
	for (const struct option_group *group = command->options; group->options; group++)
		for (const struct option_spec *spec = group->options; spec->name; spec++)
			if (strcmp(spec->name, name) == 0)
				return spec;
	return NULL;
}

struct merge {
	const struct command *command;
	const struct survey *survey;
	const char *const *rivals;
	void *settings;
};

static bool is_listed(const char *const *names, const char *name)
{
	while (names && *names && strcmp(*names, name) != 0)
		names++;
	return names && *names;
}

static bool is_overridden(const struct merge *merge, const char *key)
{
	bool rival_given = false;

	for (const char *const *rival = merge->rivals; rival && *rival; rival++)
		rival_given |= given(merge->survey, *rival) != NULL;
	return given(merge->survey, key) || (is_listed(merge->rivals, key) && rival_given);
}

static struct error *apply_entry(const struct config_entry *entry, void *context)
{
	const struct merge *merge = context;
	const struct option_spec *spec = find_option(merge->command, entry->key);

	if (!spec)
		return error_hint(error_usage("unknown setting '%s'", entry->key),
				  "the settings are the long options of: cstrace %s --help",
				  merge->command->name);
	if (strcmp(entry->key, CONFIG_OPTION) == 0)
		return error_usage("one configuration file cannot name another");
	if (entry->earlier_line && spec->type != OPTION_STRINGS)
		return error_usage("%s is already set on line %d; keep one of the two", entry->key,
				   entry->earlier_line);
	if (is_overridden(merge, entry->key))
		return NULL;
	return options_set(merge->command->options, entry->key, entry->value, merge->settings);
}

struct error *command_configure(const struct command *command, char **arguments, void *settings,
				const char *const *rivals, struct config *config)
{
	CLEANUP(survey_free) struct survey survey = { 0 };
	struct merge merge = { command, &survey, rivals, settings };

	TRY(take_survey(command, arguments, &survey));
	command_parse(command, arguments, settings);
	const char *path = given(&survey, CONFIG_OPTION);

	if (!path)
		return NULL;
	TRY(config_read(path, config));
	TRY(config_visit(config, "record", apply_entry, &merge));
	if (strcmp(command->name, "record") == 0)
		return NULL;
	return config_visit(config, command->name, apply_entry, &merge);
}

struct error *words_add(struct words *words, const char *format, ...)
{
	TRY_ALLOC(array_reserve(words, words->count + 2));
	TRY_ALLOC(words->items[words->count] = TEXT_OF_ARGUMENTS(format));
	words->items[++words->count] = NULL;
	return NULL;
}

void words_free(struct words *words)
{
	array_for_each (word, words)
		free(*word);
	array_free(words);
}

struct search {
	const char *key, *value;
};

static struct error *match_entry(const struct config_entry *entry, void *context)
{
	struct search *search = context;

	if (strcmp(entry->key, search->key) == 0)
		search->value = entry->value;
	return NULL;
}

static struct error *spell_out(const struct merge *merge, const struct config *config,
			       const struct option_spec *spec, const void *field,
			       struct words *words)
{
	struct search search = { spec->name, given(merge->survey, spec->name) };

	if (spec->type == OPTION_FLAG)
		return *(const bool *)field ? words_add(words, "--%s", spec->name) : NULL;
	if (spec->type == OPTION_STRINGS) {
		array_for_each (value, (const struct string_list *)field)
			TRY(words_add(words, "--%s=%s", spec->name, *value));
		return NULL;
	}
	if (given(merge->survey, CONFIG_OPTION) && !is_overridden(merge, spec->name))
		TRY(config_visit(config, merge->command->name, match_entry, &search));
	return search.value ? words_add(words, "--%s=%s", spec->name, search.value) : NULL;
}

struct error *command_spell_out(const struct command *command, char *const *command_line,
				const void *settings, const char *const *rivals,
				const struct config *config, const char *const *left_out,
				struct words *words)
{
	CLEANUP(survey_free) struct survey survey = { 0 };
	struct merge merge = { command, &survey, rivals, NULL };

	TRY(take_survey(command, command_line + 1, &survey));
	TRY(words_add(words, "%s", command->name));
	for (const struct option_group *group = command->options; group->options; group++)
		for (const struct option_spec *spec = group->options; spec->name; spec++)
			if (!is_listed(left_out, spec->name) &&
			    strcmp(spec->name, CONFIG_OPTION) != 0)
				TRY(spell_out(&merge, config, spec,
					      (const char *)settings + group->offset + spec->offset,
					      words));
	return NULL;
}
