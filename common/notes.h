/* Things that the user should be told, kept for the caller to print. A zeroed list is empty. */
#pragma once

#include "common/array.h"
#include "common/error.h"

struct notes {
	ARRAY(char *) lines;
	size_t omitted; /* damaged input can give any number; only the first are kept */
};

/* Adds a line, unless it is there already. */
MUST_CHECK struct error *notes_add(struct notes *notes, const char *format, ...) PRINTF_LIKE(2, 3);

/* The same for an error's message, whose hints keep their lines. */
MUST_CHECK struct error *notes_add_error(struct notes *notes, const struct error *error);

void notes_free(struct notes *notes);
