/* Parses the start of a chunk. */
#include "capture/backend/context_ids.h"

#include "common/etm4.h"
#include "common/frames.h"

#define START_SIZE 512 /* a TRBE may begin with 256 bytes of padding */

static bool stream_lacks_them(const struct trace_unit *unit, const uint8_t *bytes, size_t size)
{
	const uint32_t *id = unit->trcidr;
	struct etm4_parser parser = {
		.next = etm4_find_sync(bytes, bytes + size),
		.end = bytes + size,
		.format = etm4_format_of(id[0], id[1], id[2], id[8], unit->trcdevarch),
	};
	struct etm4_packet packet;

	while (parser.next) {
		enum etm4_kind kind = etm4_parse(&parser, &packet);

		if (kind == ETM4_IS_END || kind == ETM4_IS_INVALID)
			return false;
		if ((kind == ETM4_IS_ADDRESS || kind == ETM4_IS_CONTEXT) && packet.has_context)
			return !(packet.context & (ETM4_CONTEXT_HAS_ID | ETM4_CONTEXT_HAS_VMID));
	}
	return false;
}

bool chunk_lacks_context_ids(const struct trace_unit *unit, const uint8_t *bytes, size_t size,
			     bool is_raw)
{
	struct frame_splitter counter = { .id = TRACE_ID_UNSEEN };
	uint8_t stream[START_SIZE + FRAME_SLACK];

	size = MIN(size, START_SIZE);
	if (is_raw)
		return stream_lacks_them(unit, bytes, size);
	error_free(frames_split(&counter, bytes, size, size, NULL, NULL));
	for (int id = TRACE_ID_NULL + 1; id <= TRACE_ID_LAST; id++) {
		if (!counter.dropped[id])
			continue;
		struct frame_splitter splitter = { .id = TRACE_ID_UNSEEN };

		splitter.next[id] = stream;
		error_free(frames_split(&splitter, bytes, size, size, NULL, NULL));
		if (stream_lacks_them(unit, stream, splitter.next[id] - stream))
			return true;
	}
	return false;
}
