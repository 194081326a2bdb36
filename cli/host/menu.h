/* A table of outputs as a command offers it: its choices, their help, and the options they take. */
#pragma once

#include "decode/output/table.h"

struct menu {
	const struct output *const *outputs;
	const char *option;     /* that chooses: "--view" */
	char names[256];        /* "calls|branches|..." */
	char description[2048]; /* the command's, with a line for each output */
};

/* Fills `variable` before main(), since a command's tables point into it. */
#define DEFINE_MENU(variable, outputs, option, introduction)                                       \
	static struct menu variable;                                                               \
	__attribute__((constructor)) static void fill_##variable(void)                             \
	{                                                                                          \
		menu_fill(&(variable), outputs, option, introduction);                             \
	}

void menu_fill(struct menu *menu, const struct output *const *outputs, const char *option,
	       const char *introduction);

/*
 * An option that an output would ignore is refused, lest its result be taken for what was asked.
 * `subject` begins the error: "--last goes".
 */
MUST_CHECK struct error *menu_check(const struct menu *menu, int chosen, bool is_given,
				    enum takes option, const char *subject);
