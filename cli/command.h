/* A command of the command line, and what all commands share. */
#pragma once

#include "cli/options.h"
#include "common/notes.h"

enum exit_status {
	STATUS_DONE = 0,
	STATUS_FAILED = 1,
	STATUS_USAGE = 2,
	STATUS_GAPS = 3,      /* with --strict */
	STATUS_REGRESSED = 4, /* with diff --threshold */
};

struct command {
	const char *name;
	int place;               /* in the list of commands: the board's below FIRST_HOST_PLACE */
	const char *synopsis;    /* what follows the name */
	const char *summary;     /* one line */
	const char *description; /* paragraphs, wrapped at 80 columns */
	const char *examples;    /* lines of commands, each after a "# comment" line */
	const struct option_group *options; /* ends with a zeroed group */
	bool operand_ends_options;          /* all from the first operand on is a command to run */
	/* `arguments` follow the command's name and end with NULL. Returns the exit status. */
	int (*run)(const struct command *command, char **arguments);
};

#define FIRST_HOST_PLACE 100

/* A program has the commands whose files are linked into it: the board's has no decoder. */
#define REGISTER_COMMAND(variable)                                                                 \
	static const struct command *const registered_##variable                                   \
		__attribute__((used, section("cstrace_commands"))) = &(variable)

/* The command with the lowest place above that of `command` (NULL for the first), or NULL. */
const struct command *command_next(const struct command *command);

/* NULL if there is none. */
const struct command *command_named(const char *name);

/* The help, made from the commands' own tables. */
void print_overview(FILE *out);
void print_command_help(FILE *out, const struct command *command);

/*
 * Fills `settings` from the options, and leaves the operands in `arguments`, ending with NULL.
 * After --help or a mistake it prints the help or the error, and exits.
 */
void command_parse(const struct command *command, char **arguments, void *settings);

/* Prints and frees an error, and returns the exit status for it. NULL gives STATUS_DONE. */
int report_error(struct error *error);

/* Prints each note to standard error, and empties the list. */
void report_notes(struct notes *notes);

/* Flushes standard output: an error if any write to it failed. */
MUST_CHECK struct error *finish_output(void);
