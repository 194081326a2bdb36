/* For commands with a --config option: a file's keys are the command's long options. */
#pragma once

#include "capture/config/config.h"
#include "cli/command.h"

/*
 * Does what command_parse() does. Then, if --config FILE was given, it fills in what the command
 * line left out from the file's [record] section and from the section named after the command.
 *
 * `rivals` is NULL, or ends with NULL and names options that answer one question, such as which
 * CPUs: one of them on the command line silences all of them in the file.
 * Strings in `settings` point into `config`; free it after them, also after an error.
 */
MUST_CHECK struct error *command_configure(const struct command *command, char **arguments,
					   void *settings, const char *const *rivals,
					   struct config *config);

/* Strings that the list owns. Once it has one, a NULL follows the last. */
struct words {
	ARRAY(char *);
};

MUST_CHECK struct error *words_add(struct words *words, const char *format, ...) PRINTF_LIKE(2, 3);

#define AUTO_WORDS CLEANUP(words_free)
void words_free(struct words *words);

/*
 * Adds the words that give a cstrace elsewhere the same settings with no configuration file, but
 * for the options named in `left_out`, which ends with NULL. `command_line` is command_line_of()'s,
 * and the rest is as command_configure() took and left it.
 */
MUST_CHECK struct error *command_spell_out(const struct command *command, char *const *command_line,
					   const void *settings, const char *const *rivals,
					   const struct config *config, const char *const *left_out,
					   struct words *words);

/*
 * The command's name and then its arguments, which the parser would reorder. The caller frees the
 * list. NULL when memory is short.
 */
MUST_CHECK char **command_line_of(const struct command *command, char *const *arguments);
