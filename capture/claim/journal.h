/* A claim's file: lines of fields with tabs between, of which the first is a verb. */
#pragma once

#include "capture/topology/sysfs.h"

#define VERB_HOLDER "holder" /* pid, command */
#define VERB_DEVICE "device" /* name */
#define VERB_WRITE "write"   /* path, value */
#define VERB_EMPTY "empty"   /* path */

struct claim_holder {
	int pid;
	char command[64];  /* "cstrace record" */
	char devices[256]; /* their names, each followed by a space; a long list is cut */
	bool alive;        /* if not, it has left changes behind */
};

struct journal_line {
	const char *verb, *subject, *value;
};

/* A zeroed one is empty. */
struct journal {
	char *text;
	ARRAY(struct journal_line) lines;
};

#define AUTO_JOURNAL CLEANUP(journal_free)
void journal_free(struct journal *journal);

MUST_CHECK struct error *journal_append(int fd, const char *path, struct journal_line line);

/* A last line that was cut is left out. */
MUST_CHECK struct error *journal_read(const char *path, struct journal *journal);

struct claim_holder journal_holder(const struct journal *journal);
bool journal_has_device(const struct journal *journal, const char *name);

/* Undoes all that it can, and gives the first failure. */
MUST_CHECK struct error *journal_undo(const struct journal *journal);

/* Drops what a stopped sink still holds. */
void empty_sink_device(const char *device);
