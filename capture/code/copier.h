/* Embeds files on a thread of its own, so that a slow disk never keeps a full sink waiting. */
#pragma once

#include "capture/code/embed.h"
#include "common/notes.h"

struct copier;

MUST_CHECK struct error *copier_start(struct writer *writer, uint64_t limit,
				      struct copier **copier);

/* Takes the descriptor, also when it fails. */
MUST_CHECK struct error *copier_add(struct copier *copier, int fd, const struct mapped_file *file);

/* Waits for the copies, adds a warning for each file that is not whole, and frees. Accepts NULL. */
MUST_CHECK struct error *copier_finish(struct copier *copier, struct notes *warnings);

/* As lend_priority(), to its thread. */
void copier_lend_priority(struct copier *copier, bool is_lent);
