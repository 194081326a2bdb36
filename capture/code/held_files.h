/* Keeps mapped files open, so that their code can be read after they and their process are gone. */
#pragma once

#include "capture/code/mapped_file.h"
#include "common/map.h"

struct held_file {
	uint64_t key;
	int fd;
	size_t users;
};

/* `files` is by key. NULL if the record has no file, or it cannot be held. */
struct held_file *held_file_take(struct map *files, const struct record *record);

/* Accepts NULL. */
void held_file_release(struct map *files, struct held_file *held);

/* Changes when the file is written to. */
uint64_t file_version(int fd);
