/*
 * What ssh runs on the board: a line of shell that greets, takes the static cstrace from its input
 * if the board lacks it, and runs it. One connection does all, so a password is asked for once.
 */
#pragma once

#include "common/error.h"

/* Zero it. */
struct bootstrap {
	char *program; /* the static cstrace */
	size_t program_size;
	char *command; /* for the login shell */
};

struct greeting {
	char machine[32]; /* as uname has it */
	bool is_root, wants_program;
};

/* `arguments`, which end with NULL, reach that cstrace unchanged. Free it also after an error. */
MUST_CHECK struct error *bootstrap_make(char *const *arguments, bool sudo,
					struct bootstrap *bootstrap);

/* False for any other line, such as a login script may print. */
bool greeting_parse(const char *line, struct greeting *greeting);

void bootstrap_free(struct bootstrap *bootstrap);
