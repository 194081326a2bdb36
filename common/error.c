/* Making, extending and freeing errors. */
#include "common/error.h"

#include <errno.h>
#include <string.h>

#include "common/text.h"

static const struct error no_memory = { ERROR_FAILED, ENOMEM, "out of memory" };

struct error *error_no_memory(void)
{
	return (struct error *)&no_memory;
}

static struct error *make(enum error_kind kind, int number, char *message)
{
	struct error *error = message ? malloc(sizeof *error) : NULL;

	if (!error) {
		free(message);
		return error_no_memory();
	}
	*error = (struct error){ kind, number, message };
	return error;
}

static char *join(const char *first, const char *between, const char *second)
{
	char *text;

	return first && second && asprintf(&text, "%s%s%s", first, between, second) >= 0 ? text
											 : NULL;
}

static struct error *reword(struct error *error, char *message)
{
	if (!message || error == &no_memory) {
		free(message);
		return error;
	}
	free(error->message);
	error->message = message;
	return error;
}

struct error *error_new(const char *format, ...)
{
	return make(ERROR_FAILED, 0, MESSAGE_OF_ARGUMENTS(format));
}

struct error *error_usage(const char *format, ...)
{
	return make(ERROR_USAGE, 0, MESSAGE_OF_ARGUMENTS(format));
}

struct error *error_damaged(const char *format, ...)
{
	return make(ERROR_DAMAGED, 0, MESSAGE_OF_ARGUMENTS(format));
}

struct error *error_errno(const char *format, ...)
{
	int number = errno;
	AUTO_FREE char *text = MESSAGE_OF_ARGUMENTS(format);
	char buffer[128];

	return make(ERROR_FAILED, number,
		    join(text, ": ", strerror_r(number, buffer, sizeof buffer)));
}

struct error *error_hint(struct error *error, const char *format, ...)
{
	AUTO_FREE char *text = MESSAGE_OF_ARGUMENTS(format);

	return reword(error, join(error->message, "\n  ", text));
}

struct error *error_context(struct error *error, const char *format, ...)
{
	AUTO_FREE char *text = MESSAGE_OF_ARGUMENTS(format);

	return reword(error, join(text, ": ", error->message));
}

void error_free(struct error *error)
{
	if (error && error != &no_memory) {
		free(error->message);
		free(error);
	}
}
