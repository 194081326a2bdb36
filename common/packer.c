/* Appending numbers and strings to a growing buffer. */
#include "common/packer.h"

#include "common/array.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "recordings are little-endian");

void packer_free(struct packer *packer)
{
	free(packer->bytes);
	*packer = (struct packer){ 0 };
}

void *pack_room(struct packer *packer, size_t size)
{
	size_t wanted = MAX(packer->size + size, 1);

	if (wanted > packer->capacity && !array_grow(&packer->bytes, &packer->capacity, wanted, 1))
		packer->failed = true;
	if (packer->failed)
		return NULL;
	packer->size += size;
	return packer->bytes + packer->size - size;
}

void pack_bytes(struct packer *packer, const void *bytes, size_t size)
{
	void *room = pack_room(packer, size);

	if (room && size)
		memcpy(room, bytes, size);
}

void pack_zeros(struct packer *packer, size_t size)
{
	void *room = pack_room(packer, size);

	if (room)
		memset(room, 0, size);
}

void pack_u8(struct packer *packer, uint8_t value)
{
	pack_bytes(packer, &value, sizeof value);
}

void pack_u16(struct packer *packer, uint16_t value)
{
	pack_bytes(packer, &value, sizeof value);
}

void pack_u32(struct packer *packer, uint32_t value)
{
	pack_bytes(packer, &value, sizeof value);
}

void pack_u64(struct packer *packer, uint64_t value)
{
	pack_bytes(packer, &value, sizeof value);
}

void pack_string(struct packer *packer, const char *text)
{
	pack_bytes(packer, text, strlen(text) + 1);
}

void pack_padding(struct packer *packer, size_t alignment)
{
	pack_zeros(packer, roundup(packer->size, alignment) - packer->size);
}

struct error *packer_check(const struct packer *packer)
{
	return packer->failed ? error_no_memory() : NULL;
}
