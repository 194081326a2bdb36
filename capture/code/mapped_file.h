/* Finding the very file that a process has mapped, also in a container or after its deletion. */
#pragma once

#include "capture/sideband/records.h"
#include "common/notes.h"

/* As an MMAP2 record names it. */
struct mapped_file {
	uint32_t major, minor;
	uint64_t inode;
	const char *path; /* as that process sees it */
};

/* False for data, and for code that no file holds. `file` points into the record. */
bool mapped_file_of(const struct record *record, struct mapped_file *file);

/* The same for each mapping of one file. */
uint64_t mapped_file_key(const struct mapped_file *file);

/*
 * Opens the file of an MMAP2 record for reading. -1 if it has none, or no way leads to that inode
 * any more. `relative` is a process that is likely to have the same root and to live longer; or 0.
 */
int open_file_of(const struct record *record, int relative);

MUST_CHECK struct error *warn_of_unreadable(struct notes *warnings, const char *path);
