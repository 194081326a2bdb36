/* The .ini files of a snapshot. Names of sections and keys have no letter case. */
#pragma once

#include "decode/input/recording.h"

struct ini_entry {
	const char *key, *value;
	int line;
};

struct ini_section {
	const char *name;
	const char *file; /* for messages */
	ARRAY(struct ini_entry) entries;
};

/* A zeroed one is empty. */
struct ini {
	const char *file;
	ARRAY(struct ini_section) sections;
};

/* Lines that mean nothing are skipped, with a note. `budget` is how many bytes may yet be read. */
MUST_CHECK struct error *ini_read(const char *path, uint64_t *budget, struct recording *recording,
				  struct ini *ini);
void ini_free(struct ini *ini);

/* The first section of that name, or an empty one. */
const struct ini_section *ini_section(const struct ini *ini, const char *name);

/* The last entry with that key and a value, or NULL. */
const struct ini_entry *ini_entry(const struct ini_section *section, const char *key);
const char *ini_value(const struct ini_section *section, const char *key);

/* Decimal, or hexadecimal after 0x. The error names the file and the line. */
MUST_CHECK struct error *ini_number(const struct ini_section *section,
				    const struct ini_entry *entry, uint64_t *number);

/* Copies the next item of a list with commas, and moves on. False at the end. */
bool ini_next_item(const char **list, char *item, size_t size);
