/*
 * Options as tables, from which come the parser and the help.
 * getopt_long is not used because it accepts abbreviations, which a new option would break.
 */
#pragma once

#include "common/array.h"
#include "common/error.h"

/* The type of the field that an option fills. */
enum option_type {
	OPTION_FLAG,     /* bool */
	OPTION_STRING,   /* const char * */
	OPTION_STRINGS,  /* struct string_list: may be repeated; the caller frees the array */
	OPTION_INT,      /* int, not negative; if `value` is "N", also 5k or 5,000 */
	OPTION_NUMBER,   /* uint64_t, likewise */
	OPTION_SIZE,     /* uint64_t, bytes */
	OPTION_DURATION, /* uint64_t, nanoseconds */
	OPTION_CPUS,     /* struct cpu_list, not empty */
	OPTION_CHOICE,   /* int or an enum: the index among the words of `value`, "a|b|c" */
	OPTION_CUSTOM,   /* whatever `parse` takes */
};

struct string_list {
	const char **items; /* as in array.h */
	size_t count, capacity;
};

struct option_spec {
	const char *name; /* without the dashes */
	char letter;      /* or 0 */
	enum option_type type;
	size_t offset;     /* of the field, in the group's structure */
	const char *value; /* its name in the help: "FILE"; NULL if it takes none */
	const char *help;
	struct error *(*parse)(const char *text, void *field);
};

struct option_group {
	const char *title;
	const struct option_spec *options; /* ends with a zeroed one */
	size_t offset;                     /* of the group's structure, in the settings */
};

/* Leaves the operands in `arguments`, ending with NULL. */
MUST_CHECK struct error *options_parse(const struct option_group *groups, bool operand_ends_options,
				       char **arguments, void *settings, bool *wants_help);

/* Sets the option called `name`, as a configuration file does. A flag takes yes or no. */
MUST_CHECK struct error *options_set(const struct option_group *groups, const char *name,
				     const char *value, void *settings);
