/* Searches trace for the self-test's loop, its thread and its timestamps. */
#include "capture/doctor/evidence.h"

#include "common/frames.h"

static void add_packet(struct evidence *evidence, const struct expectation *expected,
		       enum etm4_kind kind, const struct etm4_packet *packet)
{
	if (kind == ETM4_IS_ADDRESS && packet->value == expected->address)
		evidence->has_loop = true;
	if (kind == ETM4_IS_ADDRESS && expected->is_own_code && !(packet->value >> 63))
		evidence->has_stranger |= !expected->is_own_code(packet->value);
	if ((kind == ETM4_IS_ADDRESS || kind == ETM4_IS_CONTEXT) && packet->has_context) {
		uint32_t tid = expected->tid;

		/* A kernel at EL2 keeps the thread's ID where the trace unit finds its VMID. */
		evidence->has_thread |=
			(packet->context & ETM4_CONTEXT_HAS_ID && packet->context_id == tid) ||
			(packet->context & ETM4_CONTEXT_HAS_VMID && packet->vmid == tid);
		if (expected->is_other_process && packet->context & ETM4_CONTEXT_HAS_ID)
			evidence->has_stranger |= expected->is_other_process(packet->context_id);
	}
	if (kind == ETM4_IS_TIMESTAMP) {
		if (!evidence->timestamps++)
			evidence->first_time = packet->value;
		evidence->last_time = packet->value;
	}
}

static void add_stream(struct evidence *evidence, const struct expectation *expected,
		       const uint8_t *bytes, size_t size)
{
	struct etm4_parser parser = { .end = bytes + size, .format = expected->format };
	struct etm4_packet packet;

	evidence->own_bytes += size;
	parser.next = etm4_find_sync(bytes, parser.end);
	for (enum etm4_kind kind;
	     parser.next && (kind = etm4_parse(&parser, &packet)) != ETM4_IS_END;) {
		if (kind == ETM4_IS_INVALID)
			parser.next = etm4_find_sync(parser.next + 1, parser.end);
		else
			add_packet(evidence, expected, kind, &packet);
	}
}

struct error *evidence_add(struct evidence *evidence, const struct expectation *expected,
			   const uint8_t *bytes, size_t size, bool is_raw)
{
	evidence->bytes += size;
	if (is_raw) {
		add_stream(evidence, expected, bytes, size);
		return NULL;
	}
	AUTO_FREE uint8_t *stream = malloc(size + FRAME_SLACK);
	struct frame_splitter splitter = { .id = TRACE_ID_UNSEEN };

	TRY_ALLOC(stream);
	splitter.next[expected->trace_id] = stream;
	TRY(frames_split(&splitter, bytes, size, size, NULL, NULL));
	add_stream(evidence, expected, stream, splitter.next[expected->trace_id] - stream);
	for (int id = TRACE_ID_NULL + 1; id <= TRACE_ID_LAST; id++)
		if (splitter.dropped[id])
			evidence->other_id = id;
	return NULL;
}

enum shortfall evidence_shortfall(const struct evidence *evidence)
{
	if (!evidence->bytes)
		return SHORTFALL_NO_BYTES;
	if (!evidence->own_bytes && evidence->other_id)
		return SHORTFALL_WRONG_ID;
	if (!evidence->has_loop)
		return SHORTFALL_NO_LOOP;
	if (evidence->timestamps < 2)
		return SHORTFALL_NO_TIMESTAMPS;
	return evidence->last_time > evidence->first_time ? SHORTFALL_NONE
							  : SHORTFALL_TIME_STANDS_STILL;
}
