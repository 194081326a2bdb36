/* A short list of distinct lines. */
#include "common/notes.h"

#include "common/text.h"

#define MAX_NOTES 200

static struct error *add_line(struct notes *notes, char *owned)
{
	AUTO_FREE char *line = owned;

	TRY_ALLOC(line);
	array_for_each (known, &notes->lines)
		if (strcmp(*known, line) == 0)
			return NULL;
	if (notes->lines.count == MAX_NOTES)
		notes->omitted++;
	else
		TRY_ALLOC(array_push(&notes->lines, TAKE(line)));
	return NULL;
}

struct error *notes_add(struct notes *notes, const char *format, ...)
{
	return add_line(notes, MESSAGE_OF_ARGUMENTS(format));
}

struct error *notes_add_error(struct notes *notes, const struct error *error)
{
	return add_line(notes, strdup(error->message));
}

void notes_free(struct notes *notes)
{
	array_for_each (line, &notes->lines)
		free(*line);
	array_free(&notes->lines);
	notes->omitted = 0;
}
