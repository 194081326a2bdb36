/* The packets of gdb's remote protocol: their framing, checksums and acknowledgements. */
#pragma once

#include "common/packer.h"

#define LONGEST_PACKET (64 * KIB)

/* Set the descriptors, and zero the rest. */
struct wire {
	int in, out;
	bool has_no_acks;
	uint8_t buffer[4 * KIB];
	size_t next, end;
	struct packer request; /* ends with a NUL */
	struct packer sent;    /* the last packet, in case it is asked for again */
};

/* Sets `*request` to NULL at the end of the input. One that is too long is answered here. */
MUST_CHECK struct error *wire_receive(struct wire *wire, const char **request);

/* Sends `reply`, escaped where needed, and empties it. */
MUST_CHECK struct error *wire_send(struct wire *wire, struct packer *reply);

/* Whether a Ctrl-C, or the end of the input, has come. It does not wait. */
bool wire_is_interrupted(struct wire *wire);

void wire_free(struct wire *wire);

/* For building a reply. */
void put_text(struct packer *reply, const char *format, ...) PRINTF_LIKE(2, 3);
void put_hex(struct packer *reply, const void *bytes, size_t size);

/* Each moves `*text` on, and is false if that does not come next. */
bool take_word(const char **text, const char *word);
bool take_number(const char **text, uint64_t *number); /* in hex */
