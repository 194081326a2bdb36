/* An address with its function and file, as the views show it. */
#pragma once

#include "common/json.h"
#include "decode/image/symbols.h"

struct place {
	uint64_t address;
	const struct image *image;   /* or NULL */
	const struct symbol *symbol; /* or NULL */
	uint64_t file_address;       /* as the image counts addresses; 0 unless it was found */
};

/* `mapping` may be NULL. */
MUST_CHECK struct error *place_find(struct code *code, const struct mapping *mapping,
				    uint64_t address, struct place *place);

/* "main+0x20", or without a symbol "libfoo.so+0x1234", or nothing. Returns the columns used. */
size_t place_print_name(const struct place *place, FILE *out);

/* " (libfoo.so)", unless the name has said it. */
void place_print_file(const struct place *place, FILE *out);

/* The members PREFIXsymbol, PREFIXoffset and PREFIXfile. */
void place_json(const struct place *place, struct json *json, const char *prefix);
