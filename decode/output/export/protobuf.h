/* Writes messages in the wire format of Protocol Buffers. */
#pragma once

#include "common/array.h"
#include "common/error.h"

/* A zeroed one is empty. Free it with array_free(). */
struct protobuf {
	ARRAY(uint8_t);
	bool has_failed; /* memory was short, and what is there means nothing */
};

/* Without a tag: an element of a packed field. */
void protobuf_varint(struct protobuf *out, uint64_t value);

/* Any integer, bool or enum but the sint and fixed kinds. A negative one is sign-extended. */
void protobuf_number(struct protobuf *out, uint32_t field, uint64_t value);

void protobuf_bytes(struct protobuf *out, uint32_t field, const void *bytes, size_t size);

/* A string must be UTF-8, so an invalid byte becomes U+FFFD. */
void protobuf_string(struct protobuf *out, uint32_t field, const char *text);

/* What is written between the two is a message or a packed field. They nest. */
size_t protobuf_begin(struct protobuf *out, uint32_t field);
void protobuf_end(struct protobuf *out, size_t begun);
