/* The bounds-checked cursor. */
#include "common/reader.h"

#include <inttypes.h>
#include <string.h>

#define LEB_MORE 0x80
#define LEB_BITS 7

struct reader reader_of(const void *bytes, size_t size, const char *name, uint64_t offset)
{
	const uint8_t *start = bytes ? bytes : (const void *)"";

	return (struct reader){ start, start + (bytes ? size : 0), name, offset, false };
}

const void *read_bytes(struct reader *reader, uint64_t size)
{
	if (reader->overrun || size > reader_left(reader)) {
		reader->overrun = true;
		reader->next = reader->end; /* so that a loop on reader_left() ends */
		return NULL;
	}
	reader->next += size;
	reader->offset += size;
	return reader->next - size;
}

static inline uint64_t read_number(struct reader *reader, size_t size)
{
	const uint8_t *bytes = read_bytes(reader, size);
	uint64_t value = 0;

	if (bytes)
		memcpy(&value, bytes, size);
	return le64toh(value);
}

uint8_t read_u8(struct reader *reader)
{
	return read_number(reader, 1);
}

uint16_t read_u16(struct reader *reader)
{
	return read_number(reader, 2);
}

uint32_t read_u32(struct reader *reader)
{
	return read_number(reader, 4);
}

uint64_t read_u64(struct reader *reader)
{
	return read_number(reader, 8);
}

uint64_t read_uleb(struct reader *reader)
{
	uint64_t value = 0;

	for (unsigned shift = 0;; shift += LEB_BITS) {
		uint8_t byte = read_u8(reader);

		value |= shift < 64 ? (uint64_t)(byte & ~LEB_MORE) << shift : 0;
		if (!(byte & LEB_MORE))
			return value;
	}
}

const char *read_string(struct reader *reader)
{
	size_t length = strnlen((const char *)reader->next, reader_left(reader));
	const char *text = read_bytes(reader, length + 1);

	return text ? text : "";
}

struct reader read_part(struct reader *reader, uint64_t size)
{
	uint64_t offset = reader->offset;
	struct reader part = reader_of(read_bytes(reader, size), size, reader->name, offset);

	part.overrun = reader->overrun;
	return part;
}

struct error *reader_check(const struct reader *reader, const char *what)
{
	if (!reader->overrun)
		return NULL;
	return error_damaged("%s: %s is cut short at offset %#" PRIx64, reader->name, what,
			     reader->offset);
}
