/*
 * Who holds the trace hardware, and how to put back what they changed.
 *
 * A claim is a file in /run/cstrace, locked for as long as its holder lives. It names the holder
 * and its devices, and has a line for each change, written before the change is made. So if the
 * holder is killed, the next cstrace command can undo them all.
 */
#pragma once

#include "capture/claim/journal.h"
#include "common/notes.h"

#define CLAIM_FOLDER "run/cstrace"

struct claim;

struct claim_holders {
	struct claim_holder *items; /* as in array.h */
	size_t count, capacity;
};

/* Appends them. Changes nothing, and needs no privilege. */
MUST_CHECK struct error *claims_list(const char *root, struct claim_holders *holders);

/* Undoes what dead holders left, with a note for each. Without the right to, it only says so. */
MUST_CHECK struct error *claims_restore_leftovers(const char *root, struct notes *notes);

/* `devices` are names and end with NULL. If one is held, the error (EBUSY) says by whom. */
MUST_CHECK struct error *claims_check_free(const char *root, const char *const *devices);

/* Checks the same, and holds them in the name of `command`. */
MUST_CHECK struct error *claim_take(const char *root, const char *command,
				    const char *const *devices, struct claim **claim);

/* What these three note is done at the release, the last noted first. */

/* Write `value` to the attribute. */
MUST_CHECK struct error *claim_undo_by_writing(struct claim *claim, const char *folder,
					       const char *name, const char *value);

/* Give the attribute the value that it has now. A missing one is passed over. */
MUST_CHECK struct error *claim_keep_value(struct claim *claim, const char *folder,
					  const char *name);

/* Open and close a sink's device, so that the driver frees its buffer. */
MUST_CHECK struct error *claim_undo_by_emptying(struct claim *claim, const char *device);

/* Undoes all that it can, and gives the first failure. Accepts NULL. */
MUST_CHECK struct error *claim_release(struct claim *claim);
