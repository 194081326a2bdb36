/*
 * Where an export goes. It is written under a hidden name beside its place, and takes its real
 * name only when it is whole, so a failure leaves nothing behind and harms no older file.
 */
#pragma once

#include "common/error.h"

/* Zeroed, it is closed. */
struct destination {
	const char *path; /* as the user gave it */
	FILE *stream;     /* of a file */
	char *draft;      /* the hidden file or folder; NULL for a pipe or a device */
	char *final_path; /* with links followed */
};

/* Of a file. Standard output, a pipe and a device are written directly. */
bool destination_needs_draft(const char *path);

/* "-" is standard output. An existing file will be replaced. */
MUST_CHECK struct error *destination_open_file(struct destination *destination, const char *path);

/* The folder must be new or empty. Write into `draft`. */
MUST_CHECK struct error *destination_open_folder(struct destination *destination, const char *path);

/* Checks that all was written, and gives it its name. */
MUST_CHECK struct error *destination_keep(struct destination *destination);

/* Removes the draft, if it was not kept. */
void destination_close(struct destination *destination);

/* Removes a draft, file or folder, from any thread. */
void remove_draft(const char *draft);
