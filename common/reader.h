/*
 * The bounds-checked cursor through which all little-endian file bytes are parsed.
 * A read past the end gives zeros and is remembered, so a parser reads a whole structure and then
 * calls reader_check() once, before it trusts any field.
 */
#pragma once

#include "common/error.h"

struct reader {
	const uint8_t *next, *end;
	const char *name; /* of the file, for messages */
	uint64_t offset;  /* of `next` in that file */
	bool overrun;
};

struct reader reader_of(const void *bytes, size_t size, const char *name, uint64_t offset);

static inline size_t reader_left(const struct reader *reader)
{
	return reader->end - reader->next;
}

/* The next `size` bytes, or NULL past the end. */
const void *read_bytes(struct reader *reader, uint64_t size);

uint8_t read_u8(struct reader *reader);
uint16_t read_u16(struct reader *reader);
uint32_t read_u32(struct reader *reader);
uint64_t read_u64(struct reader *reader);
uint64_t read_uleb(struct reader *reader); /* LEB128 */

/* A string up to and including its NUL; "" if there is none before the end. */
const char *read_string(struct reader *reader);

/* A reader for the next `size` bytes. Past the end it is empty, and both are overrun. */
struct reader read_part(struct reader *reader, uint64_t size);

/* An ERROR_DAMAGED naming the file, the offset and `what` was being read, if any read overran. */
MUST_CHECK struct error *reader_check(const struct reader *reader, const char *what);
