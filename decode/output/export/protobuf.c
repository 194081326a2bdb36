/* A field's length stands before it, so its bytes are moved once the length is known. */
#include "decode/output/export/protobuf.h"

#include "common/text.h"

#define WIRE_TYPE_BITS 3
#define WIRE_VARINT 0
#define WIRE_WITH_LENGTH 2
#define VARINT_BITS 7
#define VARINT_GOES_ON 0x80
#define MAX_VARINT_SIZE 10
#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

static void insert(struct protobuf *out, size_t at, const void *bytes, size_t size)
{
	out->has_failed = out->has_failed || !array_reserve(out, out->count + size);
	if (out->has_failed)
		return;
	memmove(out->items + at + size, out->items + at, out->count - at);
	memcpy(out->items + at, bytes, size);
	out->count += size;
}

static void insert_varint(struct protobuf *out, size_t at, uint64_t value)
{
	uint8_t bytes[MAX_VARINT_SIZE];
	size_t size = 0;

	for (; value >= VARINT_GOES_ON; value >>= VARINT_BITS)
		bytes[size++] = (uint8_t)(value | VARINT_GOES_ON);
	bytes[size++] = (uint8_t)value;
	insert(out, at, bytes, size);
}

void protobuf_varint(struct protobuf *out, uint64_t value)
{
	insert_varint(out, out->count, value);
}

void protobuf_number(struct protobuf *out, uint32_t field, uint64_t value)
{
	protobuf_varint(out, field << WIRE_TYPE_BITS | WIRE_VARINT);
	protobuf_varint(out, value);
}

void protobuf_bytes(struct protobuf *out, uint32_t field, const void *bytes, size_t size)
{
	size_t begun = protobuf_begin(out, field);

	insert(out, begun, bytes, size);
	protobuf_end(out, begun);
}

void protobuf_string(struct protobuf *out, uint32_t field, const char *text)
{
	size_t begun = protobuf_begin(out, field);

	for (size_t length; *text; text += MAX(length, 1)) {
		length = utf8_length(text);
		insert(out, out->count, length ? text : REPLACEMENT_CHARACTER,
		       length ?: strlen(REPLACEMENT_CHARACTER));
	}
	protobuf_end(out, begun);
}

size_t protobuf_begin(struct protobuf *out, uint32_t field)
{
	protobuf_varint(out, field << WIRE_TYPE_BITS | WIRE_WITH_LENGTH);
	return out->count;
}

void protobuf_end(struct protobuf *out, size_t begun)
{
	insert_varint(out, begun, out->count - begun);
}
