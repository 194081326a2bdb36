/* A packet is "$DATA#" and two hex digits of the sum of DATA. */
#include "decode/debug/wire.h"

#include <errno.h>
#include <poll.h>

#include "common/file.h"
#include "common/text.h"

#define CONTROL_C 3
#define ESCAPE '}'
#define ESCAPED_BIT 0x20
#define MOST_DIGITS 16
#define PEER "the connection to gdb"

static int next_byte(struct wire *wire)
{
	if (wire->next == wire->end) {
		ssize_t size =
			TEMP_FAILURE_RETRY(read(wire->in, wire->buffer, sizeof wire->buffer));

		if (size <= 0)
			return EOF;
		wire->next = 0;
		wire->end = size;
	}
	return wire->buffer[wire->next++];
}

/* Reads on from just after a '$'. False unless the sum is right. */
static bool read_packet(struct wire *wire)
{
	char digits[3] = "";
	const char *rest = digits;
	uint8_t sum = 0;
	uint64_t given;

	wire->request.size = 0;
	for (int byte; (byte = next_byte(wire)) != '#'; sum += byte) {
		if (byte == EOF)
			return false;
		if (wire->request.size <= LONGEST_PACKET)
			pack_u8(&wire->request, byte);
	}
	pack_u8(&wire->request, '\0');
	digits[0] = (char)next_byte(wire);
	digits[1] = (char)next_byte(wire);
	return take_number(&rest, &given) && !*rest && given == sum;
}

struct error *wire_receive(struct wire *wire, const char **request)
{
	*request = NULL;
	for (int byte; (byte = next_byte(wire)) != EOF;) {
		if (byte == '-' && !wire->has_no_acks)
			TRY(file_write(wire->out, PEER, wire->sent.bytes, wire->sent.size));
		if (byte != '$')
			continue;
		bool is_sound = read_packet(wire);
		AUTO_PACKER struct packer refusal = { 0 };

		TRY(packer_check(&wire->request));
		if (!wire->has_no_acks)
			TRY(file_write(wire->out, PEER, is_sound ? "+" : "-", 1));
		if (is_sound && wire->request.size <= LONGEST_PACKET + 1) {
			*request = (const char *)wire->request.bytes;
			break;
		}
		put_text(&refusal, "E01");
		if (is_sound || wire->has_no_acks)
			TRY(wire_send(wire, &refusal));
	}
	return NULL;
}

struct error *wire_send(struct wire *wire, struct packer *reply)
{
	struct packer *sent = &wire->sent;
	uint8_t sum = 0;

	TRY(packer_check(reply));
	sent->size = 0;
	uint8_t *start = pack_room(sent, 2 * reply->size + 1), *at = start;

	TRY_ALLOC(start);
	*at++ = '$';
	for (const uint8_t *byte = reply->bytes; byte && byte < reply->bytes + reply->size;
	     byte++) {
		bool is_special = *byte == '$' || *byte == '#' || *byte == '*' || *byte == ESCAPE;

		if (is_special)
			sum += *at++ = ESCAPE;
		sum += *at++ = is_special ? *byte ^ ESCAPED_BIT : *byte;
	}
	sent->size = at - start;
	put_text(sent, "#%02x", sum);
	reply->size = 0;
	TRY(packer_check(sent));
	return file_write(wire->out, PEER, sent->bytes, sent->size);
}

bool wire_is_interrupted(struct wire *wire)
{
	struct pollfd input = { wire->in, POLLIN, 0 };

	while (wire->next < wire->end || poll(&input, 1, 0) > 0) {
		int byte = next_byte(wire);

		if (byte == CONTROL_C || byte == EOF)
			return true;
		if (byte == '$') {
			wire->next--;
			break;
		}
	}
	return false;
}

void wire_free(struct wire *wire)
{
	packer_free(&wire->request);
	packer_free(&wire->sent);
}

void put_text(struct packer *reply, const char *format, ...)
{
	AUTO_FREE char *text = TEXT_OF_ARGUMENTS(format);

	reply->failed |= !text;
	if (text)
		pack_bytes(reply, text, strlen(text));
}

void put_hex(struct packer *reply, const void *bytes, size_t size)
{
	static const char digits[] = "0123456789abcdef";

	for (const uint8_t *byte = bytes; size--; byte++) {
		pack_u8(reply, digits[*byte >> 4]);
		pack_u8(reply, digits[*byte & 0xf]);
	}
}

bool take_word(const char **text, const char *word)
{
	bool is_next = strncmp(*text, word, strlen(word)) == 0;

	*text += is_next ? strlen(word) : 0;
	return is_next;
}

bool take_number(const char **text, uint64_t *number)
{
	size_t length = strspn(*text, "0123456789abcdefABCDEF");
	char digits[MOST_DIGITS + 1] = "";

	if (!length || length > MOST_DIGITS)
		return false;
	*number = strtoull(memcpy(digits, *text, length), NULL, 16);
	*text += length;
	return true;
}
