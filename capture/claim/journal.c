/* Writing, reading and undoing a claim's lines. */
#include "capture/claim/journal.h"

#include <errno.h>
#include <fcntl.h>

#include "capture/failure.h"
#include "common/file.h"
#include "common/text.h"

#define MOST_JOURNAL_SIZE (16 * MIB)

void journal_free(struct journal *journal)
{
	free(TAKE(journal->text));
	array_free(&journal->lines);
}

struct error *journal_append(int fd, const char *path, struct journal_line line)
{
	AUTO_FREE char *text =
		text_format("%s\t%s\t%s\n", line.verb, line.subject, line.value ? line.value : "");

	TRY_ALLOC(text);
	return file_write(fd, path, text, strlen(text));
}

struct error *journal_read(const char *path, struct journal *journal)
{
	TRY(file_read_all(path, MOST_JOURNAL_SIZE, &journal->text, NULL));
	for (char *rest = journal->text; strchr(rest, '\n');) {
		char *fields = strsep(&rest, "\n");
		struct journal_line line = { .verb = strsep(&fields, "\t") };

		line.subject = strsep(&fields, "\t");
		line.value = fields;
		if (line.value)
			TRY_ALLOC(array_push(&journal->lines, line));
	}
	return NULL;
}

struct claim_holder journal_holder(const struct journal *journal)
{
	struct claim_holder holder = { .command = "cstrace" };

	array_for_each (line, &journal->lines) {
		size_t used = strlen(holder.devices);

		if (strcmp(line->verb, VERB_HOLDER) == 0) {
			holder.pid = (int)strtol(line->subject, NULL, 10);
			snprintf(holder.command, sizeof holder.command, "%s", line->value);
		} else if (strcmp(line->verb, VERB_DEVICE) == 0) {
			snprintf(holder.devices + used, sizeof holder.devices - used, "%s ",
				 line->subject);
		}
	}
	return holder;
}

bool journal_has_device(const struct journal *journal, const char *name)
{
	array_for_each (line, &journal->lines)
		if (strcmp(line->verb, VERB_DEVICE) == 0 && strcmp(line->subject, name) == 0)
			return true;
	return false;
}

void empty_sink_device(const char *device)
{
	/* The driver refuses to open a sink that holds nothing. */
	int fd = open(device, O_RDONLY | O_CLOEXEC);

	close_descriptor(&fd);
}

static struct error *undo_line(const struct journal_line *line)
{
	if (strcmp(line->verb, VERB_EMPTY) == 0)
		empty_sink_device(line->subject);
	if (strcmp(line->verb, VERB_WRITE) != 0)
		return NULL;

	struct error *error =
		sysfs_write_when_free("", line->subject + (*line->subject == '/'), line->value);

	/*
	 * Drivers start with values that they refuse to be given, modules can be unloaded, and the
	 * newest kernels refuse all access to the unit of a CPU that is offline.
	 */
	return error_unless(error_unless(error_unless(error, EINVAL), ENOENT), ENODEV);
}

struct error *journal_undo(const struct journal *journal)
{
	struct error *first = NULL;

	for (size_t i = journal->lines.count; i--;)
		first = error_first(first, undo_line(&journal->lines.items[i]));
	return first;
}
